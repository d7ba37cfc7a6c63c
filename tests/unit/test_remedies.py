"""The choice among remedies, on traces solved on paper."""

import pytest

import gpuscale
from gpuscale.api.results import Plain
from gpuscale.core.snapshot import DataInfo
from gpuscale.core.trace import Trace, table
from gpuscale.remedies import RunContext
from gpuscale.report.explain import explain
from gpuscale.studies.live.results import LiveState
from tests.corpus.reading import folder, stored
from tests.paper import Paper, in_turn


def scheduled(*groups, workers=8):
    """Each (name, count, seconds) in turn, every task on the worker that is free first."""
    ends, placed = [0.0] * workers, []
    for name, count, seconds in groups:
        for _ in range(count):
            worker = ends.index(min(ends))
            placed.append((worker, ends[worker], ends[worker] + seconds, name))
            ends[worker] += seconds
    paper = Paper(max(ends), workers)
    for each in placed:
        paper.task(*each)
    return explain(paper.trace).advice


@pytest.mark.parametrize("short", [20, 28, 29, 31, 32, 60])
def test_one_more_short_task_does_not_change_the_advice(short):
    stragglers = scheduled(("work", 3, 5), ("work", short, 0.1))
    assert stragglers.code == "split_straggler" and "took 5.00 s" in stragglers.text
    few = scheduled(("fit", 3, 5), ("load", short, 0.1))
    assert few.text.startswith("The 'fit' stage has 3 partitions for 8 workers.")


@pytest.mark.parametrize("group", ["work", "other"])
def test_the_two_long_tasks_limit_and_not_the_sixty_before_them(group):
    paper = Paper(5.8, 8)
    short = [paper.task(n % 8, n // 8 * 0.1, (n // 8 + 1) * 0.1) for n in range(60)]
    for worker in range(2):
        paper.task(worker, 0.8, 5.8, group, after=short)
    assert f"'{group}' stage has 2 partitions for 8 workers" in explain(paper.trace).advice.text


def test_small_files_do_not_displace_the_real_advice():
    sizes = {"files": 500, "row_groups": 500, "rows": 500, "bytes": 10**6}
    data = DataInfo(source="d", digest="0", uncompressed_bytes=10**6, **sizes)
    trace = in_turn([5] + [0.01] * 3, 4).trace
    assert explain(trace, RunContext(data=data)).advice == explain(trace).advice
    assert explain(trace).advice.code == "split_straggler"


def test_a_remedy_that_saves_nothing_is_not_given():
    result = explain(in_turn([0.004, 0.001, 0.001, 0.001], 4).trace)
    assert (result.verdict, result.advice) == ("scheduling", None)


def test_a_bottleneck_says_how_it_differs_from_the_verdict():
    run = gpuscale.load(folder("two_partitions"))
    point = run.series[0].points[-1]
    assert (point.verdict, point.bottleneck) == ("scheduling", "scheduler")
    for form in ("text", "html"):
        text = " ".join(run.render(form, details=True).split())
        assert (
            "largest part of the time goes to scheduling, such as threads with no task to run (scheduler)"
            in text
        )
        assert "The verdict covers only the time lost by adding workers" in text
    latest = explain(stored("two_partitions").trace(point.trial))
    state = LiveState(workload="w", device="cpu", rounds=1, settings={}, latest=latest, tried=())
    assert "The bottleneck counts useful work too" in Plain(state).render()


def with_cudf(stack):
    """The codes of the remedies for tasks that return cuDF frames, and spend their time there."""
    paper = Paper(4, 2, each={"result_types": ("cudf.core.dataframe.DataFrame",)})
    for n in range(8):
        paper.task(n % 2, n // 2, n // 2 + 1, doing={"compute": 10}, cpu=1.0)
    stacks = table("stacks", {"frames": [f"job:work;{stack};:"]})
    trace = Trace(paper.trace.info, paper.trace.tables | {"stacks": stacks})
    return [each.code for each in explain(trace).remedies]


def test_writing_text_with_cudf_is_not_taken_for_parsing_it():
    assert with_cudf("cudf.io.csv:read_csv") == ["convert_to_parquet"]
    assert with_cudf("cudf.io.csv:to_csv") == []


def test_cudfs_loop_over_groups_gets_the_remedy_and_its_compiled_apply_does_not():
    apply = "cudf.core.groupby.groupby:apply;cudf.core.groupby.groupby:"
    assert with_cudf(f"{apply}_iterative_groupby_apply;job:f") == ["aggregate_instead_of_apply"]
    assert with_cudf(f"{apply}_jit_groupby_apply") == []
