"""The rules, on recordings of real clusters."""

import json

import pytest

from gpuscale.report import build_report
from tests.corpus.reading import stored
from tests.corpus.recipes import RECIPES
from tests.corpus.results import NAMES, result_of, stored_result

# What each job was written to show: its verdict, the cause that is advised on, and the remedy.
# No command writes this table, so storing new results cannot change it.
PLANTED = """
even_on_8                   none
weak_scaling                none
gpu_kernels                 none
client_run                  unknown
gpu_shared_and_false_nvlink unknown
no_tasks                    unknown
begins_and_ends_mid_task    unknown
stray_tasks                 unknown
worker_dies                 unknown
result_is_lost              unknown
other_clock                 unknown
shared_cluster              contention    other_clients  use_a_cluster_of_its_own
one_volume                  io            storage        faster_storage
lasting_thread              io            storage        faster_storage
passing_threads             io            storage        faster_storage
decodes                     io            decode         convert_to_parquet
footers                     io            listing        read_in_tasks
small_files                 mixed         dispatch       read_more_files_per_partition
small_files_on_full_cores   contention    dispatch       read_more_files_per_partition
small_files_own_job         mixed         dispatch       merge_files
all_to_all                  communication transfer       reduce_before_sending
costly_messages             communication transfer       send_fewer_messages
stream_with_transfers       communication transfer       move_less_data
gpu_tcp_beside_nvlink       communication transfer       use_nvlink
gpu_tcp_without_nvlink      communication transfer       use_ucx
gpu_copy_behind_a_kernel    communication transfer       shorten_kernels
p2p_on_a_slow_link          communication shuffle        shuffle_less
gpu_p2p                     communication shuffle        shuffle_on_the_gpus
repacks                     communication serialization  shuffle_by_tasks
collects                    communication gather         keep_data_on_workers
straggler                   scheduling    straggler      split_straggler
straggler_on_small_files    scheduling    straggler      split_straggler
long_among_28               scheduling    few_partitions use_more_partitions
long_among_29               scheduling    few_partitions use_more_partitions
two_long_tasks_last         scheduling    few_partitions use_more_partitions
two_partitions              scheduling    few_partitions use_more_partitions
large_partitions            scheduling    few_partitions read_smaller_partitions
one_row_group               scheduling    few_partitions write_more_row_groups
loop_of_computes            scheduling    few_partitions submit_together
slow_graphs                 scheduling    graph          build_fewer_operations
stream_with_gaps            scheduling
serial_end                  scheduling    serial         split_serial_stage
serial_end_with_split_out   scheduling    serial         split_the_output
client_steps                scheduling    serial         compute_in_tasks
pinned                      scheduling    imbalance      unpin_tasks
stays_with_its_data         scheduling    imbalance      spread_the_inputs
graph_grows                 scheduling    graph_growth   fix_the_partition_count
spills                      memory        spill          raise_the_memory_limit
pauses                      memory        paused         raise_the_memory_limit
spills_with_no_limit        memory        spill          use_smaller_partitions
gpu_low_spill_limit         memory        spill          raise_the_spill_limit
gpu_cudf_spills             memory        spill          hold_less_on_the_gpus
more_workers_than_cores     contention    core_wait      a_core_for_each_worker
blas_threads                contention    core_wait      use_more_cores
busy_machine                contention    core_wait      stop_other_processes
shared_lock                 contention    slowdown       find_the_shared_resource
"""


@pytest.mark.parametrize("row", PLANTED.strip().splitlines(), ids=lambda row: row.split()[0])
def test_the_planted_fault_is_found(row):
    name, *expected = row.split()
    found = result_of(name).get("largest") or result_of(name)["alone"]
    advice = next(iter(found["remedies"]), None)
    assert [found["verdict"], *([advice["cause"], advice["code"]] if advice else [])] == expected


def test_a_cause_names_the_tasks_that_lost_the_time():
    point = build_report(stored("one_volume")).series[0].points[-1]
    assert (point.verdict, point.causes[0].cause, *point.causes[0].groups) == (
        "io",
        "storage",
        "load",
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_whole_result_is_as_stored(name):
    found, expected = (json.dumps(each(name), indent=1) for each in (result_of, stored_result))
    assert found == expected, f"If this is meant, run `python -m tests.corpus.results {name}`."


def test_every_recording_can_be_made_again():
    assert sorted(RECIPES) == NAMES
