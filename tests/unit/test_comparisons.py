"""Comparisons, criteria and the ranking of layouts, on runs that are made on paper."""

from dataclasses import replace

import pytest

import gpuscale
from gpuscale.api.runs import Run
from gpuscale.core.snapshot import DataInfo
from gpuscale.core.spec import Criteria
from gpuscale.report.point import diagnosed
from gpuscale.report.selection import measure
from gpuscale.run.store.runs import open_run
from gpuscale.studies.layout.ranking import rank_layouts
from tests.corpus.reading import folder, with_series
from tests.helpers import STORED_RUN
from tests.paper import in_turn


def run_of(seconds):
    """The stored run, as if its job were eight tasks of about this length."""
    run = open_run(STORED_RUN)

    def trace(trial):
        return in_turn([seconds * (1 + trial / 1000)] * 8, run.trials[trial].workers).trace

    return replace(run, trace=trace)


def test_slower_tasks_are_named_as_the_change():
    comparison = gpuscale.compare(Run(run_of(0.5)), Run(run_of(1.5)))
    point = comparison.series[0].points[-1]
    assert (point.result, point.moved) == ("slower", "useful") and point.low > 1
    assert "Tasks computed for 1.0" in comparison.render()


def test_a_run_is_not_measurably_different_from_itself_and_another_job_needs_force(cli):
    assert gpuscale.compare(STORED_RUN, STORED_RUN).series[0].points[0].result in (
        "same",
        "inconclusive",
    )
    refused = cli("compare", folder("script"), STORED_RUN)
    assert refused.status == 2 and "--force" in refused.err
    assert cli("compare", folder("script"), STORED_RUN, "--force").status == 0


@pytest.mark.parametrize(("seconds", "passed"), [(0.55, True), (1.5, False)])
def test_a_slowdown_beyond_the_criterion_fails_the_run(seconds, passed):
    run, before = run_of(seconds), {each.workers: each for each in measure(run_of(0.5), 0)}
    points = tuple(
        plan.model_copy(update={"baseline_seconds": before[plan.workers].seconds})
        for plan in run.info.series[0].points
    )
    criteria = Criteria(max_slowdown=1.3, baseline="before", min_efficiency=0.5)
    spec = run.info.spec.model_copy(update={"criteria": criteria})
    run = replace(run, info=run.info.model_copy(update={"spec": spec}))
    judged = Run(with_series(run, points=points))
    outcomes = {(each.name, each.passed) for each in judged.criteria}
    assert outcomes == {("max_slowdown", passed), ("min_efficiency", True), ("same_answer", True)}
    assert judged.passed == passed


def test_layouts_are_ranked_and_only_a_real_difference_gets_a_cause():
    runs = {}
    for name, seconds in {"slow": 1.5, "fast": 0.5, "alike": 0.501}.items():
        base, *_, last = measure(run := run_of(seconds), 0)
        data = DataInfo.model_construct(rows=1000, files=4, bytes=9)
        runs[name] = diagnosed(run, 0, last, base).model_copy(update={"data": data}), last
    ranked = rank_layouts("warm", runs)
    assert [(each.name, each.measurably_slower, each.cause) for each in ranked] == [
        ("fast", False, None),
        ("alike", False, None),
        ("slow", True, "compute"),
    ]
    assert ranked[-1].behind["useful"] == pytest.approx(1, abs=0.05)
