"""Advice is given only where the evidence shows that it will work, and that it fits in memory."""

import re
from dataclasses import replace

import pandas as pd
import pytest

import gpuscale
from gpuscale.analysis.account import account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.joins import joined_tables
from gpuscale.analysis.evidence.source import Place, Source
from gpuscale.analysis.results import CauseShare
from gpuscale.core.hardware import Gpu, GpuMemory, Hardware
from gpuscale.core.trace import Trace, table
from gpuscale.remedies import RunContext
from gpuscale.remedies import table as rows
from gpuscale.remedies.backends import CUDF, CUPY
from gpuscale.remedies.problem import Problem
from gpuscale.remedies.results import Advice
from gpuscale.report.changes import remedy_outcomes
from gpuscale.report.explain import explain
from gpuscale.report.results import Point
from tests.corpus.reading import folder
from tests.corpus.results import analysed
from tests.paper import Paper
from tests.remedy_rows import variants

MIB, GIB = 2**20, 2**30


def advised(name, code, *edits, memory=None, context=None, **tables):
    """That remedy for a recording, with (old, new) edits of its source and other worker limits."""
    found = analysed(name)
    trace = found.evidence.trace
    if not (edits or memory or context or tables):
        return next((each for each in found.largest.remedies if each.code == code), None)
    for old, new in edits:
        text = trace["files"]["text"]
        assert text.str.contains(old, regex=False).any()
        trace = trace.with_table("files", trace["files"].assign(text=text.str.replace(old, new)))
    for each, (column, old, new) in tables.items():
        values = trace[each][column].astype(str)
        assert (values == old).any()
        trace = trace.with_table(
            each, table(each, dict(trace[each]) | {column: values.replace(old, new)})
        )
    if memory:
        workers = [each.model_copy(update={"memory_limit": memory}) for each in trace.info.workers]
        trace = Trace(trace.info.model_copy(update={"workers": tuple(workers)}), trace.tables)
    remedies = explain(trace, replace(found.context, **context or {})).remedies
    return next((each for each in remedies if each.code == code), None)


def holding(text):
    return Paper(1, 1).trace.with_table("files", table("files", [("job.py", text)]))


LARGE, SMALL = "sales(250_000, 1000)", "prices(8)"


@pytest.mark.parametrize(
    ("how", "join", "expected"),
    [
        ("left", f"{LARGE}.merge({SMALL}, ", "Give the small table"),
        ("right", f"{LARGE}.merge({SMALL}, ", None),
        ("outer", f"{LARGE}.merge({SMALL}, ", None),
        ("left", f"{SMALL}.merge({LARGE}, ", None),
        ("left", f"dd.merge({SMALL}, {LARGE}, ", None),
        ("right", f"{SMALL}.merge({LARGE}, ", "Give the small table"),
        ("left", "first.merge(second, ", "If the small table is the right one"),
    ],
)
def test_the_side_that_a_join_keeps_is_not_broadcast(how, join, expected):
    edit, arguments = (f"{LARGE}.merge({SMALL}, ", join), ("value", "inner", how)
    found = advised("small_join", "broadcast_the_small_table", edit, arguments=arguments)
    assert expected in found.text if expected else found is None


def test_the_sides_of_a_join_are_followed_through_variables():
    source = Source(holding("a = read(1)\nb = read(2)\nc = b[b.x > 0]\nd = a.join(c, 'k')"))
    sides = joined_tables(source, Place("job.py", 4))
    assert [{each.line for each in sides[side]} for side in ("left", "right")] == [{1}, {2, 3}]


@pytest.mark.parametrize(
    ("options", "drops_the_engine"),
    [
        ("", True),
        (', sep=";"', True),
        (", skipfooter=1", False),
        (', sep="::"', False),
        (", sep=None", False),
        (", **options", False),
    ],
)
def test_no_option_that_decides_the_rows_is_dropped(options, drops_the_engine):
    edit = ('engine="python"', f'engine="python"{options}')
    text = advised("python_parser", "use_the_c_parser", edit).text
    assert ("Leave out" in text, "to_parquet" in text) == (drops_the_engine, not drops_the_engine)


@pytest.mark.parametrize(("name", "test"), [("one_year", "eq"), ("few_items", "isin")])
@pytest.mark.parametrize("negated", ["ne", "invert"])
def test_a_negated_condition_is_not_moved_into_filters(name, test, negated):
    assert advised(name, "filter_while_reading")
    assert not advised(name, "filter_while_reading", parts=("name", test, negated))


def test_a_sort_that_places_its_missing_values_is_left_alone():
    edit = ('sort_values("x")', 'sort_values("x", na_position="first")')
    assert advised("top_rows", "take_the_top_rows")
    assert not advised("top_rows", "take_the_top_rows", edit)


def test_a_remedy_names_only_the_changes_that_the_job_is_open_to():
    plain, drawn = analysed("one_point").largest.advice, analysed("rechunks").largest.advice
    assert (plain.keeps_answer, plain.answer_change) == (True, None)
    assert drawn.keeps_answer is False and "random draws" in drawn.answer_change
    assert drawn.text.endswith(f"It can change the answer. {drawn.answer_change}")
    assert analysed("tiny_tasks").largest.advice.keeps_answer is False  # It has no source.


def test_the_short_report_does_not_cut_off_what_would_change():
    advice = analysed("index_join").largest.advice
    assert len(advice.text) > 500 and not advice.keeps_answer
    assert advice.text in " ".join(gpuscale.load(folder("index_join")).render().split())


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("np.random.default_rng(0).random(3)", False),
        ("da.random.random(3); time.sleep(1); t.sample(random_state=1)", False),
        ("np.random.default_rng().random(3)", True),
        ("np.random.normal(size=3)", True),
        ("random.choice(items)", True),
        ("t.sample(3)", True),
        ("datetime.now()", True),
    ],
)
def test_whether_a_step_gives_other_values_each_time(code, expected):
    assert Source(holding(code)).unrepeatable is expected


HOLDS_MORE = re.compile(
    r"(?<!no )(?<!out )(?<!apply or )\b[Pp]ersist\b|broadcast|replicate|npartitions=1\)|[Ll]arger"
    r"|[Ss]tart \S* ?workers|whole in one task|Shuffle by tasks|Give each \{|files_per_partition"
)


def test_advice_that_holds_more_memory_is_said_only_if_that_fits():
    found = set()
    for row in rows.table().values():
        for when, text in variants(row.advice):
            if HOLDS_MORE.search(text):
                found.add(row.code)
                assert row.holds and re.search(r"(?<!not )fits", f"{row.when} {when}"), row.code
        assert not row.holds or "fits" in f"{row.when} {row.advice}", row.code
    assert {"persist_shared_work", "batch_tasks", "use_more_threads", "use_processes"} < found


@pytest.mark.parametrize(
    ("name", "code", "memory", "instead"),
    [
        ("no_persist", "persist_shared_work", 2**10, "write it once"),
        ("grows_each_round", "persist_each_round", 2**10, "write it in every round"),
        ("finds_quantiles", "avoid_the_extra_pass", 2**10, "pass divisions="),
        ("adds_in_a_chain", "combine_in_one_task", 2**10, "in a tree"),
        ("stays_with_its_data", "spread_the_inputs", MIB, "in pieces"),
        ("small_join", "broadcast_the_small_table", 2**16, None),
        ("boost_wide", "train_on_fewer_workers", 2**10, None),
        ("fetches", "use_more_threads", 2**6, None),
        ("threads_on_the_gil", "use_processes", 256 * MIB, None),
        ("repacks", "shuffle_by_tasks", MIB, None),
        ("tiny_chunks", "batch_tasks", 40 * MIB, "at most 6.00 MiB"),
        ("small_files_own_job", "merge_files", 2**10, None),
    ],
)
def test_what_does_not_fit_is_not_advised(name, code, memory, instead):
    usual, found = advised(name, code), advised(name, code, memory=memory)
    assert usual and not (instead and instead in usual.text)
    assert instead in found.text if instead else found is None
    assert not re.search(
        "[Pp]ersist|sorted=True", found.text.split(found.evidence)[1] if found else ""
    )


def test_files_are_put_together_only_as_far_as_a_worker_has_room():
    usual, tight = (
        advised("small_files", "read_more_files_per_partition", memory=each)
        for each in (None, MIB // 2)
    )
    assert 1 < tight.value < usual.value


def test_a_size_that_was_not_recorded_is_not_said_to_fit():
    fused, whole = (advised(each, "persist_shared_work") for each in ("fused_again", "no_persist"))
    assert "was not recorded, so check that it fits in 7.0" in fused.text
    assert "check that" not in whole.text


def machine(gib=24, host="here", gpus=()):
    return Hardware(host=host, cpu="", cores=2, memory_bytes=gib * GIB, gpus=gpus)


@pytest.mark.parametrize(
    ("limit", "hardware", "code", "value"),
    [
        (4, machine(), "raise_the_memory_limit", 8 * GIB),
        (8, machine(), "raise_the_memory_limit", 12 * GIB),
        (11, machine(), "use_smaller_partitions", None),
        (12, machine(), "use_smaller_partitions", None),
        (4, machine(host="the client"), "raise_the_memory_limit", None),
        (4, None, "raise_the_memory_limit", None),
    ],
)
def test_a_memory_limit_stays_within_the_machine(limit, hardware, code, value):
    paper = Paper(4, 2, each={"memory_limit": limit * GIB, "host": "here"})
    for worker in range(2):
        paper.stall(worker, "spill-disk", 0, 3)
        paper.task(worker, 3, 4)
    advice = explain(paper.trace, RunContext(hardware=hardware)).advice
    assert (advice.code, advice.value, bool(advice.setting)) == (code, value, bool(value))
    assert ("not known" in advice.text) == (limit == 4 and not value)


def room(context, **each):
    """Of two workers, each of which has held 2 GiB at once."""
    paper = Paper(3, 2, each={"memory_limit": 100 * GIB, "host": "here"} | each)
    for worker in range(2):
        first = paper.task(worker, 0, 1, nbytes=GIB)
        paper.task(worker, 2, 3, after=[paper.task(worker, 1, 2, after=[first], nbytes=GIB)])
    evidence = Evidence(paper.trace)
    share = CauseShare(cause="compute", kind="useful", seconds=1, groups={})
    found = Problem(share, evidence, account(evidence), context).memory.room()
    return found and round(found / GIB, 3)


def test_the_room_is_that_of_the_host_or_of_the_gpu_whichever_holds_the_results():
    on_card = {"result_types": ("cudf.core.dataframe.DataFrame",), "gpu_uuid": "GPU-1"}
    card = machine(400, gpus=[Gpu(index=0, uuid="GPU-1", memory_bytes=80 * GIB)])
    limits = GpuMemory(usable_bytes=16 * GIB, pool_bytes=None, spill_limit_bytes=10 * GIB)
    assert room(RunContext()) == 0.6 * 100 - 2
    assert room(RunContext(hardware=machine(20))) == 0.6 * 10 - 2
    assert room(RunContext("gpu", gpu_memory=limits), **on_card) == 10 - 2
    assert room(RunContext("gpu", hardware=card), **on_card) == 0.7 * 80 / 2 - 2
    assert room(RunContext("gpu"), **on_card) is None


def test_a_result_that_outgrows_the_gpu_is_not_persisted():
    found = analysed("no_persist")
    types = {"result_types": ("cupy.ndarray",)}
    workers = tuple(each.model_copy(update=types) for each in found.evidence.trace.info.workers)
    info = found.evidence.trace.info.model_copy(update={"workers": workers})
    for nbytes, fits in ((80 * GIB, True), (2**10, False)):
        limits = GpuMemory(usable_bytes=nbytes, pool_bytes=None, spill_limit_bytes=nbytes)
        context = replace(found.context, device="gpu", gpu_memory=limits)
        advice = explain(Trace(info, found.evidence.trace.tables), context).advice
        assert advice.code == "persist_shared_work" and ("x.persist()" in advice.text) == fits


def test_a_gpu_gets_no_further_worker_process():
    assert advised("threads_on_the_gil", "use_processes")
    assert not advised("threads_on_the_gil", "use_processes", context={"device": "gpu"})


def test_advice_on_gpus_names_no_library_of_the_host_and_no_old_argument():
    words = CUDF.words | CUPY.words
    for row in rows.table().values():
        for when, text in variants(row.advice):
            said = re.sub(r"\{(\w+)\}", lambda found: words.get(found[1], ""), text)
            old = r"NumPy|pandas|\b(np|pd)\.|bottleneck|split_row_groups|aggregate_files=True"
            assert "not on_gpus" in when or not re.search(old, said), row.code


def test_a_read_by_cudf_is_told_of_blocksize_though_no_task_returns_a_frame():
    found = analysed("one_year")
    trace, share = found.evidence.trace, found.largest.causes[0]
    by_cudf = pd.Categorical(["CudfReadParquetFSSpec"] * len(trace["arguments"]))
    evidence = Evidence(trace.with_table("arguments", trace["arguments"].assign(operation=by_cudf)))
    problem = Problem(share, evidence, found.account, found.context)
    assert "blocksize=" in problem.dataframes.words["smaller_parquet"] and problem.memory.on_gpu


@pytest.mark.parametrize("name", ["gpu_p2p", "gpu_starved", "gpu_waits_for_cuda"])
def test_no_saving_exceeds_the_idle_time_that_it_quotes(name):
    found = analysed(name)
    assert found.largest.remedies
    for remedy in (*found.largest.remedies, *found.alone.remedies):
        for idle in re.findall(r"idle for ([\d.]+) s", remedy.evidence):
            assert remedy.gain_seconds <= remedy.high <= float(idle) + 0.005


@pytest.mark.parametrize(
    ("edited", "now_at", "result"),
    [
        ("fast(1)\nslow(2)", 2, "kept"),
        ("slower(1)\nslow(2)", 1, "still advised"),
        ("import x\nslow(1)\nslow(2)", 2, "still advised"),
        ("slow(2)", 1, "kept"),
    ],
)
def test_a_remedy_is_still_advised_only_for_its_own_line(edited, now_at, result):
    def point(seconds, line):
        remedy = Advice(
            cause="compute", text="", gain_seconds=4, code="a", file="job.py", line=line
        )
        return Point(workers=2, status="ok", seconds=seconds, remedies=(remedy,))

    traces = holding("slow(1)\nslow(2)"), holding(edited)
    (outcome,) = remedy_outcomes(point(9, 1), point(5, now_at), traces)
    assert outcome.result == result
