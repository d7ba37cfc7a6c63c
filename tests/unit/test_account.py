"""The account, on traces solved on paper."""

from dataclasses import replace

import numpy as np
import pytest

from gpuscale.analysis.account import account
from gpuscale.analysis.account.cluster_rules import CLUSTER_RULES
from gpuscale.analysis.evidence.frames import client_activity, task_activity
from gpuscale.analysis.evidence.symptoms import symptoms
from gpuscale.core.trace import table
from gpuscale.report.explain import explain
from gpuscale.report.loss import karp_flatt, loss, pop_factors
from tests.helpers import codes
from tests.paper import Paper, in_turn


def booked(paper, baseline=None):
    causes = account(paper.trace, baseline and account(baseline.trace)).causes
    return {cause: round(seconds, 6) for cause, seconds in causes.items() if abs(seconds) > 1e-6}


def test_a_straggler_idles_the_others():
    paper = in_turn([5, 1, 1, 1], 4)
    assert booked(paper) == {"compute": 8, "straggler": 12}


def test_overlapping_transfers_are_not_summed_and_hidden_ones_cost_nothing():
    paper = Paper(6, 2)
    source = paper.task(0, 0, 1)
    paper.task(1, 0, 3)
    paper.task(0, 1, 6)
    needy = paper.task(1, 5, 6, "merge", after=[source])
    paper.transfer(needy, 1, 0, 1, 5)
    paper.transfer(needy, 1, 0, 2, 4.5)
    assert booked(paper) == {"compute": 10, "transfer": 2}
    assert account(paper.trace).groups.loc["merge", "transfer"] == pytest.approx(2)


def test_one_transfer_holds_up_one_thread_while_the_others_have_work():
    paper = Paper(4, 1, threads=3)
    paper.task(0, 0, 4)
    paper.task(0, 0, 4)
    paper.transfer(paper.task(0, 3, 4), 0, -1, 0, 3)
    assert booked(paper) == {"compute": 9, "transfer": 3}


def test_slots_with_nothing_ready_inherit_a_wait_for_the_network():
    paper = Paper(4, 4)
    paper.task(0, 0, 4, "barrier", doing={"shuffle": 10})
    assert booked(paper) == {"shuffle": 16}
    assert booked(paper, in_turn([4], 1, group="barrier", doing={"shuffle": 10})) == {"shuffle": 16}


def test_a_long_gap_behind_slow_p2p_messages_is_the_shuffle():
    paper = Paper(4, 2)
    sent = [paper.task(worker, 0, 1) for worker in (0, 1)]
    paper.task(0, 3.5, 4, "barrier", after=sent)
    paper.stall(1, "p2p-send", 0.5, 3)
    assert booked(paper) == {"compute": 2.5, "shuffle": 4, "dispatch": 1, "serial": 0.5}


def test_one_big_file_is_too_few_partitions_not_io():
    assert booked(in_turn([4], 4, doing={"io": 10}), in_turn([4], 1, doing={"io": 10})) == {
        "storage": 4,
        "few_partitions": 12,
    }


def test_only_the_slowing_of_an_awaited_read_is_passed_on():
    now, before = in_turn([4], 2, doing={"io": 10}), in_turn([1], 1, doing={"io": 10})
    assert booked(now, before) == {"storage": 4 + 3, "few_partitions": 1}


def test_waiting_for_a_core_comes_before_the_stack():
    paper = in_turn([10], 1, doing={"io": 5, "compute": 5}, cpu=2.0, core_wait=4.0)
    assert booked(paper) == {"core_wait": 4, "compute": 3, "decode": 1, "storage": 2}


def test_a_read_that_waits_for_arrows_starved_threads_is_not_storage():
    trace = in_turn([10], 1, doing={"io": 10}).trace
    load = table("load", [(0, 0, 0, 0, 0, 0), (0, 10, 0, 0, 2, 7)])
    causes = account(replace(trace, tables={**trace.tables, "load": load})).causes
    assert [causes[c] for c in ("decode", "core_wait", "storage")] == pytest.approx([2, 7, 1])


def test_without_run_queue_counters_thread_cpu_stands_in_and_says_so():
    paper = Paper(4, 4, cores=1)
    for worker in range(4):
        paper.task(worker, 0, 4, cpu=1.0, core_wait=np.nan)
    assert booked(paper) == {"compute": 4, "core_wait": 12}
    assert "no_run_queue" in {finding.code for finding in symptoms(paper.trace, "cpu")}


def test_a_marked_region_beats_the_stack_and_unsampled_tasks_follow_their_group():
    paper = Paper(12, 1)
    paper.rows["marks"].append((paper.task(0, 0, 10, doing={"compute": 10}), "I/O", 0, 3))
    paper.task(0, 10, 12)
    assert booked(paper) == {"storage": 3.6, "compute": 8.4}


def test_spills_pauses_and_gaps():
    paper = Paper(10, 1)
    for start in (0, 3, 6, 9):
        paper.task(0, start, start + 1)
    paper.stall(0, "spill-disk", 1, 3)
    paper.stall(0, "spill-host", 2, 3)
    paper.stall(0, "paused", 3.5, 6)
    assert booked(paper) == {"compute": 4, "spill": 2, "paused": 2, "dispatch": 2}


def test_a_queue_beside_an_idle_worker_is_imbalance():
    paper = Paper(2, 2)
    paper.task(0, 0, 1)
    paper.task(0, 1, 2)
    assert booked(paper) == {"compute": 2, "imbalance": 1, "few_partitions": 1}


def test_the_clients_time_goes_to_what_it_was_doing():
    paper = Paper(7, 2)
    paper.task(0, 3, 4, submitted=3.0)
    paper.task(1, 3, 4, submitted=3.0)
    paper.client(("io", 0, 2), ("graph", 2, 3), ("gather", 3, 7))
    assert booked(paper) == {"listing": 4, "graph": 2, "compute": 2, "gather": 6}


def test_time_without_evidence_stays_unexplained():
    paper = Paper(5, 1)
    paper.task(0, 0, 1)
    assert booked(paper) == {"compute": 1, "unexplained": 4}


def test_a_rule_that_loses_time_makes_the_verdict_unknown(monkeypatch):
    trace = in_turn([5, 1, 1, 1], 4).trace
    monkeypatch.setattr("gpuscale.analysis.account.trial.CLUSTER_RULES", CLUSTER_RULES[:-1])
    result = explain(trace)
    assert (result.verdict, codes(result)) == ("unknown", {"unbalanced_account"})
    assert "8 of the trial's 20 slot-seconds" in result.warnings[0]


@pytest.mark.parametrize(
    ("stack", "busy_until", "storage"),
    [("plain_io", 10, 10), ("io", 12, 10), ("io", 10, 0)],
    ids=["plain read", "busy with no task too", "Arrow's own"],
)
def test_only_a_helper_that_works_for_a_read_takes_time_from_storage(stack, busy_until, storage):
    paper = Paper(12, 1)
    paper.task(0, 0, 10, doing={stack: 20})
    for time in np.arange(0, 12.5, 0.5):
        busy = min(time, busy_until)
        paper.rows["load"].append((0, time, 0, 0, 0.3 * busy, 0.7 * busy))
    assert booked(paper).get("storage", 0) == storage


def test_loss_and_the_classic_figures():
    base = account(in_turn([5, 1, 1, 1], 1).trace)
    now = account(in_turn([5, 1, 1, 1], 4).trace, base)
    lost = loss(now, base)
    assert (lost.seconds, lost.efficiency, lost.speedup) == pytest.approx((3, 0.4, 1.6))
    assert lost.classes["scheduling"] == pytest.approx(3)
    assert karp_flatt(lost.speedup, 4) == pytest.approx(0.5)
    assert pop_factors(now, base, 1) == pytest.approx(
        {"load_balance": 0.4, "serialization": 1, "transfer": 1, "computation_scaling": 1}
    )


def test_longer_computing_is_contention_unless_the_graph_grew():
    base = account(in_turn([1] * 4, 1).trace)
    slower = loss(account(in_turn([2] * 4, 2).trace, base), base).classes
    larger = loss(account(in_turn([1] * 8, 2).trace, base), base).classes
    assert (slower["contention"], slower["scheduling"]) == pytest.approx((2, 0))
    assert (larger["contention"], larger["scheduling"]) == pytest.approx((0, 2))


def test_weak_scaling_measures_against_the_baselines_time():
    base = account(in_turn([1] * 2, 1).trace)
    lost = loss(account(in_turn([1.5] * 8, 4).trace, base, 4), base, 4)
    assert (lost.seconds, lost.classes["contention"], lost.speedup) == pytest.approx((1, 1, 8 / 3))


def test_a_baseline_that_spilled_gives_a_negative_loss():
    spilled = Paper(6, 1)
    spilled.task(0, 0, 1)
    spilled.task(0, 5, 6)
    spilled.stall(0, "spill-disk", 1, 5)
    lost = loss(account(in_turn([1, 1], 2).trace), account(spilled.trace))
    assert (lost.classes["memory"], lost.speedup) == pytest.approx((-2, 6))


@pytest.mark.parametrize(
    ("stack", "activity"),
    [
        ("dask.dataframe.io.io:__call__;job:udf;:sleep", "compute"),
        ("job:load;cudf.io.parquet:read_parquet;:read_parquet", "io"),
        ("job:load;kvikio.cufile:pread;:", "io"),
        ("job:load;:readinto", "io"),
        ("job:f;importlib._bootstrap:_find_and_load;zipfile:read;:read", "compute"),
        ("distributed.shuffle._core:get_output_partition;pathlib:open;:open", "serialization"),
        ("distributed.shuffle._merge:merge_unpack;pandas.core.frame:merge;:", "compute"),
        ("job:f;cudf.core.buffer.spill_manager:spill_device_memory;:", "spill"),
        ("job:f;cupy._creation.from_data:asarray;:array", "host_device"),
        ("read_parquet:read_parquet;:sleep", "compute"),
    ],
)
def test_frames(stack, activity):
    assert task_activity(stack) == activity


def test_a_client_blocked_on_something_else_is_unexplained():
    assert client_activity("distributed.client:run;distributed.utils:sync;:") == (
        "unexplained",
        False,
    )


def test_several_tasks_stolen_from_behind_a_straggler_are_no_imbalance():
    paper = Paper(10, 2)
    paper.task(0, 0, 10)
    for start in (0, 0.5, 8, 8.5):
        paper.task(1, start, start + 0.5)
    causes = account(paper.trace).causes
    assert (causes["imbalance"], causes["straggler"]) == pytest.approx((0, 8))


@pytest.mark.parametrize(("waited", "contention"), [(1.8, 0.9), (0.05, 0)])
def test_small_results_wait_for_event_loops_that_have_no_core(waited, contention):
    paper = Paper(3, 32, cores=2)
    for worker in range(32):
        paper.task(worker, 0.5, 2.5)
        paper.rows["load"] += [(worker, 0, 0, 0, 0, 0), (worker, 3, 0.2, waited, 0, 0)]
    paper.client(("gather", 0, 3))
    causes = account(paper.trace).causes
    assert causes["core_wait"] / 32 == pytest.approx(contention)
    assert [causes["gather"], causes["dispatch"]] == pytest.approx([16 * (1 - contention)] * 2)


def test_a_worker_has_slots_only_while_it_is_there():
    paper = Paper(10, 2)
    stays, visits = paper.info.workers
    visits = visits.model_copy(update={"joined": 2, "left": 6})
    paper.info = paper.info.model_copy(update={"workers": (stays, visits)})
    paper.task(0, 0, 10)
    paper.task(1, 2, 5, submitted=2)
    booked = account(paper.trace, bins=10)
    assert (booked.slots, booked.symptoms, paper.trace.slots) == (1.4, (), 2)
    assert (booked.classes["useful"], booked.classes["scheduling"]) == pytest.approx((13, 1))
    assert booked.timeline[1].sum(axis=1).tolist() == [0, 0, 1, 1, 1, 1, 0, 0, 0, 0]
