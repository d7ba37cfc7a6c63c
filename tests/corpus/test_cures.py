"""Each remedy on a job that it cures, on that job once it is cured, and on near misses."""

import re
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest

import gpuscale
from gpuscale.remedies.order import Tier
from gpuscale.remedies.table import table
from gpuscale.report.compare import compare
from gpuscale.report.point import diagnosed
from gpuscale.report.predict import predict_series
from gpuscale.report.results import Point
from gpuscale.report.selection import measure
from tests.corpus.reading import folder, stored, with_series
from tests.corpus.results import cure_of, stored_result

# The job, its remedy, and a piece of the line that the remedy must name.
CURES = """
text_files            convert_to_parquet              read_csv
read_on_client        load_data_on_workers            from_pandas
one_gzip              split_the_compressed_file       all.csv.gz
all_columns           read_fewer_columns              read_parquet
one_year              filter_while_reading            read_parquet
many_netcdf           open_datasets_faster            open_mfdataset
compares_grids        open_datasets_faster            open_mfdataset
same_table            load_once_for_each_worker       delayed(look_up)
fused_again           persist_shared_work             da.sin
index_join            join_on_known_divisions         read_parquet
few_items             filter_while_reading            read_parquet
scatters_items        scatter_in_batches              scatter
finds_quantiles       avoid_the_extra_pass            set_index
finds_categories      avoid_the_extra_pass            categorize
seeks_in_gzip         read_compressed_files_whole     delayed(checksum)
same_first_step       share_the_common_step           delayed(candidate)
every_window          roll_with_a_running_total       sliding_window_view
key_by_key            group_instead_of_filtering      table.key
cell_by_cell          work_inside_the_chunks          groupby
selects_last          select_before_computing         vindex
out_of_order          index_in_order                  values[order]
top_rows              take_the_top_rows               sort_values
emptied               repartition_after_filtering     table.key
searches_all          look_up_on_known_divisions      read_parquet
isin_a_list           pass_isin_an_array              isin
few_totals            keep_a_small_result_whole       agg
grows_each_round      persist_each_round              float(state
stacked_again         persist_shared_work             delayed(slow_block)
logs_progress         persist_shared_work             table.x
adds_in_a_chain       combine_in_one_task             total
made_and_joined       join_on_known_divisions         from_map
skips_gaps            do_not_skip_missing_values      quantile
window_by_window      use_a_built_in_window           rolling
computes_in_tasks     avoid_nested_computations       delayed(total_of)
finds_columns         declare_the_columns             from_delayed
finds_sizes           persist_shared_work             np.sin
same_task             make_the_task_once              delayed(embed)(0)
long_list             skip_traversing                 delayed(count_above)
there_and_back        pass_results_on                 client.gather
python_parser         use_the_c_parser                read_csv
one_text_file         use_more_partitions             read_text
loads_for_each_row    load_once_for_each_worker       apply(weigh
numpy_computes        keep_the_array_lazy             np.asarray
iterates_rows         compute_in_tasks                iterrows
point_by_point        select_at_once                  da.stack
by_day_of_month       group_within_each_chunk         groups.mean()
cut_coordinate        store_coordinates_whole         open_zarr
checks_shape          ask_the_lazy_collection         values.values.shape
scatters_each_round   scatter_once                    client.scatter
works_on_one_result   split_serial_stage              groupby
index_object          group_by_the_index_name         table.index
text_keys             group_by_categories             groupby
shuffles_by_tasks     shuffle_peer_to_peer            set_index
many_folders          write_fewer_files               partition_on
one_point             read_only_the_selection         from_zarr
file_by_file          open_files_at_once              read_parquet
finds_divisions       skip_parquet_statistics         calculate_divisions
across_chunks         match_the_stored_chunks         open_zarr
slow_codec            use_a_lighter_codec             bz2.open
loads_each_time       load_once_for_each_worker       delayed(score)
model_reload          keep_setup_between_runs         delayed(embed)
writes_text           write_a_file_for_each_partition single_file
writes_many_texts     write_parquet                   to_csv
netcdf_lock           avoid_the_file_lock             to_netcdf
weights_in_graph      scatter_large_argument          submit(predict
data_in_graph         load_data_on_workers            from_array
hashes                skip_hashing                    pure=True
guesses_types         give_the_meta                   map_blocks(smooth)
no_persist            persist_shared_work             delayed(standardise)
three_answers         persist_shared_work             map_partitions(clean
one_by_one            compute_once                    .result()
slice_by_slice        compute_once                    .compute()
built_in_a_loop       build_fewer_operations          table[f"d{n}"]
tiny_chunks           batch_tasks                     chunks=50
called_not_delayed    delay_the_function              simulate(seed)
collection_to_delayed map_over_partitions             delayed(slow_total)
anomaly_spill         compute_the_reduction_first     months.mean()
persists_for_one_use  persist_less                    persist()
gathers_everything    keep_data_on_workers            .compute()
result_by_result      gather_at_once                  future.result()
one_partition         use_more_partitions             npartitions=1
row_by_row            vectorize_rows                  axis=1
group_by_group        aggregate_instead_of_apply      groups.apply
guesses_dates         give_the_date_format            to_datetime
small_join            broadcast_the_small_table       merge
sorts_to_aggregate    drop_the_sort                   set_index
few_groups            keep_a_small_result_whole       unique()
bag_groups            fold_instead_of_group           groupby
rechunks              start_with_the_right_chunks     rechunk
boost_skew            even_out_training_rows          boosting.train
boost_wide            train_on_fewer_workers          boosting.train
"""
ROWS = [row.split() for row in CURES.strip().splitlines()]
# These cures move slow code into tasks, where it is still slow.
SECOND_MISTAKES = {"read_on_client": ["use_the_c_parser"], "iterates_rows": ["vectorize_rows"]}
TIERS = {rule.code: rule.tier for rule in table().values()}
each_cure = pytest.mark.parametrize(("name", "code", "text"), ROWS, ids=[row[0] for row in ROWS])


@cache
def largest(name) -> Point:
    points = measure(stored(name), 0)
    return diagnosed(stored(name), 0, points[-1], points[0])


def remedies_of(name):
    """As stored. test_recordings.py holds the analysis to the stored results."""
    return [SimpleNamespace(**each) for each in stored_result(name)["largest"]["remedies"]]


def line_of(name, remedy):
    run = stored(name)
    timed = max(number for number, trial in run.trials.items() if trial.series == 0)
    files = dict(run.trace(timed)["files"].itertuples(index=False))
    return files[remedy.file].split("\n")[remedy.line - 1]


@each_cure
def test_the_first_remedy_is_the_cure_on_its_line(name, code, text):
    first, gains = remedies_of(name)[0], [each.gain_seconds for each in remedies_of(name)]
    assert (first.code, gains) == (code, sorted(gains, reverse=True))
    assert text in line_of(name, first)
    assert first.text.startswith(f"{first.file}:{first.line}: ")


def test_the_advice_is_the_first_remedy_and_begins_with_its_line_and_evidence():
    first = largest("row_by_row").remedies[0]
    assert largest("row_by_row").advice == first
    assert first.text.startswith(f"{first.file}:{first.line}: {first.evidence} ")


@each_cure
def test_the_promise_is_kept_and_the_cured_job_is_left_alone(name, code, text):
    seconds, cured = stored_result(name)["largest"]["seconds"], stored_result(name)["cured"]
    won = seconds - cured["seconds"]
    assert abs(remedies_of(name)[0].gain_seconds - won) < 0.35 * seconds and won > 0
    left = [each for each in cured["remedies"] if each == code or TIERS[each] == Tier.MISTAKE]
    assert left == SECOND_MISTAKES.get(name, [])


@pytest.mark.parametrize(
    ("name", "silent"),
    [
        ("point_first", "read_only_the_selection"),
        ("few_totals", "aggregate_instead_of_apply"),  # agg is built in.
        ("few_totals", "repartition_after_filtering"),  # It selects a column, and no rows.
        ("key_by_key", "look_up_on_known_divisions"),
        ("tiny_chunks", "repartition_after_filtering"),
        ("long_list", "pass_isin_an_array"),
        ("stacked_again", "persist_each_round"),  # Its rounds are all of one size.
        ("steps_in_a_chain", "combine_in_one_task"),
        ("skips_gaps", "vectorize_rows"),
        ("fills_gaps", "vectorize_rows"),  # The loop is xarray's own.
        ("fills_gaps", "do_not_skip_missing_values"),
        ("row_by_row", "use_a_built_in_window"),
        ("tiny_tasks", "avoid_nested_computations"),
        ("few_by_formula", "filter_while_reading"),  # `filters=` cannot multiply columns.
        ("marks_each_key", "group_instead_of_filtering"),  # It compares, and keeps every row.
        ("slice_by_slice", "work_inside_the_chunks"),
        ("low_frequencies", "select_before_computing"),  # Each frequency needs the whole series.
        ("point_first", "select_before_computing"),
        ("by_day_of_month", "index_in_order"),
        ("bag_groups", "index_in_order"),
        ("sorts_to_aggregate", "take_the_top_rows"),
        ("random_draws", "make_the_task_once"),
        ("finds_quantiles", "declare_the_columns"),
        ("gathers_everything", "keep_the_array_lazy"),
        ("tiny_tasks", "skip_traversing"),
        ("data_in_graph", "pass_results_on"),
        ("text_files", "use_the_c_parser"),
        ("loads_for_each_row", "vectorize_rows"),
        ("own_first_step", "share_the_common_step"),
        ("scatters_new_data", "scatter_once"),
        ("scatters_new_data", "return_arrays"),
        ("by_day_of_month", "start_with_the_right_chunks"),
        ("tiny_chunks", "select_at_once"),
        ("anomaly_spill", "group_within_each_chunk"),
        ("across_chunks", "store_coordinates_whole"),
        ("three_answers", "ask_the_lazy_collection"),
        ("large_join", "join_on_known_divisions"),
        ("three_answers", "avoid_the_extra_pass"),
        ("slow_codec", "read_compressed_files_whole"),
        ("every_window", "start_with_the_right_chunks"),
        ("rechunks", "roll_with_a_running_total"),
        ("scatters_items", "reduce_before_sending"),
        ("weights_in_graph", "scatter_in_batches"),
        ("shuffles_by_tasks", "drop_the_sort"),  # Its function needs each key in one partition.
        ("many_groups", "group_by_categories"),
        ("repacks", "shuffle_peer_to_peer"),
        ("large_join", "broadcast_the_small_table"),
        ("many_groups", "split_the_output"),
        ("many_groups", "keep_a_small_result_whole"),
        ("threads_share_a_core", "use_processes"),
        ("slice_by_slice", "persist_shared_work"),  # Each round reads other chunks.
        ("no_persist", "compute_once"),  # Each round needs the one before.
        ("straggler", "keep_setup_between_runs"),
        ("slow_codec", "load_once_for_each_worker"),
        ("own_rows", "load_once_for_each_worker"),
        ("compares_grids", "keep_data_on_workers"),  # Many small results are no large one.
        ("group_by_group", "group_by_the_index_name"),
        ("one_volume", "use_more_threads"),  # Its reads queue already.
        ("across_chunks", "merge_files"),  # A Zarr store's files are chunks.
        ("data_in_graph", "scatter_large_argument"),
        ("boost_skew", "fix_the_partition_count"),
        ("boost_wide", "fix_the_partition_count"),
    ],
)
def test_a_near_miss(name, silent):
    assert silent in TIERS and silent not in [each.code for each in remedies_of(name)]


@pytest.mark.parametrize(
    ("name", "verdict", "cause"),
    [
        ("model_reload", "scheduling", "setup"),
        ("boost_wide", "communication", "collective"),
        ("boost_skew", "scheduling", "imbalance"),
    ],
)
def test_waits_inside_tasks_have_their_own_causes(name, verdict, cause):
    assert (largest(name).verdict, largest(name).causes[0].cause) == (verdict, cause)


def test_a_sort_does_not_repeat_the_pass_that_found_its_divisions():
    operations = measure(stored("sorts_to_aggregate"), 0)[-1].evidence().operations
    assert operations.repeated[operations.only("^part$")].max() == 1
    assert operations.repeated[operations.named("sort_index|p2pshuffle")].max() == 0


def test_a_compressed_file_that_is_quick_to_read_needs_only_a_repartition():
    assert "Follow the read with repartition" in largest("one_gzip").advice.text


def test_a_task_that_rejoins_its_pool_keeps_its_start():
    tasks = stored("computes_in_tasks").trace(largest("computes_in_tasks").trial)["tasks"]
    assert (tasks["stop"] > tasks["start"]).all()


def test_more_threads_win_what_was_promised_for_a_slow_store():
    before, after = largest("fetches"), largest("fetches_in_threads")
    advice = before.advice
    assert (advice.code, advice.setting, advice.value) == ("use_more_threads", "threads", 4)
    assert advice.low < before.seconds - after.seconds < advice.high
    assert [each.code for each in after.remedies] == ["faster_storage"]  # It still only waits.


def test_training_on_one_worker_is_not_told_to_split_again():
    assert cure_of(stored("boost_wide")).remedies == ()


def test_waste_is_reported_when_the_job_scales():
    for name, code in (("tiny_tasks", "batch_tasks"), ("threads_on_the_gil", "use_processes")):
        run = gpuscale.load(folder(name))
        point = run.series[0].points[-1]
        assert (point.verdict, point.advice.code) == ("none", code)
        assert f"Next: {point.advice.text}" in " ".join(run.render().split())


def test_the_script_is_told_of_its_line_on_the_client():
    assert "apply(score)" in line_of("script", largest("script").advice)


def test_with_no_remedy_the_report_says_so():
    assert (
        "No cure is known" in gpuscale.explain(folder("stream_with_gaps") / "stream.html").render()
    )


def test_a_shared_report_keeps_the_remedy_but_not_its_folders():
    run = gpuscale.load(folder("weights_in_graph"))
    shared = run.render("json", anonymize=True)
    assert '"scatter_large_argument"' in shared and re.search(r'"text": "\w+\.py:\d', shared)


def test_set_up_is_predicted_for_each_worker():
    run = stored("model_reload")
    *small, eight = measure(run, 0)
    (guess,) = predict_series(run, 0, small, [8]).points
    assert guess.seconds == pytest.approx(eight.account.seconds, rel=0.15)
    assert guess.low < eight.account.seconds < guess.high


def test_a_collective_is_predicted_with_a_wider_range():
    series = gpuscale.predict(folder("boost_wide"), [1, 2, 4]).series[0]
    one, two, four = series.points
    assert one.seconds < two.seconds < four.seconds and not two.widened
    assert any("collective" in reason for reason in four.widened)


def test_faster_kernels_leave_the_set_up(cli):
    run = folder("model_reload")
    plain, fast = (gpuscale.predict(run, 1, faster=each).series[0].points[0] for each in (None, 10))
    assert plain.seconds - fast.seconds == pytest.approx(0.9 * 40 * 0.04, rel=0.05)
    assert "what-if" in cli("predict", run, "--faster", "10").out
    refused = cli("predict", run, "--faster", "0")
    assert refused.status == 2 and "above 0" in refused.err


def as_two_runs(name):
    """The job and its cure, as if the file had been edited between two sweeps."""
    run = stored(name)
    for index, series in enumerate(run.info.series):
        trials = {
            number: trial.model_copy(update={"series": 0})
            for number, trial in run.trials.items()
            if trial.series == index
        }
        alone = replace(run, info=run.info.model_copy(update={"series": (series,)}), trials=trials)
        yield with_series(alone, workload="job", job_digest=str(index))


def test_compare_says_whether_the_promise_was_kept():
    before, after = as_two_runs("one_by_one")
    point = compare(before, after).series[0].points[-1]
    assert [(each.remedy.code, each.result) for each in point.promises] == [
        ("compute_once", "kept")
    ]
    assert ".result()" in point.lines[0].code and point.lines[0].after_seconds == 0
    edited = with_series(before, job_digest="other")
    assert compare(before, edited).series[0].points[-1].promises[0].result == "still advised"
    assert compare(before, before).series[0].points[-1].promises == ()
    assert "compute_once" in gpuscale.Result(compare(before, after)).render()
