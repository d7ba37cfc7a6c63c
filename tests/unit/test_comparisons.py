"""Comparisons, criteria and the ranking of layouts, on runs that are made on paper."""

from dataclasses import replace

import pytest

import gpuscale
from gpuscale.api.runs import Run
from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding
from gpuscale.core.snapshot import DataInfo, Layout
from gpuscale.core.spec import Criteria
from gpuscale.report.point import diagnosed
from gpuscale.report.selection import measure
from gpuscale.run.store.runs import open_run
from gpuscale.studies.layout.ranking import rank_layouts
from gpuscale.studies.layout.results import LayoutStudy
from gpuscale.studies.layout.view import layout_blocks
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


def layouts_of(**times):
    runs = {}
    for name, seconds in times.items():
        base, *_, last = measure(run := run_of(seconds), 0)
        data = DataInfo.model_construct(rows=1000, files=4, bytes=9)
        runs[name] = diagnosed(run, 0, last, base).model_copy(update={"data": data}), last
    return runs


def test_layouts_are_ranked_and_only_a_real_difference_gets_a_cause():
    ranked = rank_layouts("warm", layouts_of(slow=1.5, fast=0.5, alike=0.501))
    assert [(each.name, each.measurably_slower, each.cause) for each in ranked] == [
        ("fast", False, None),
        ("alike", False, None),
        ("slow", True, "compute"),
    ]
    assert ranked[-1].behind["useful"] == pytest.approx(1, abs=0.05)


def test_a_layout_that_a_busy_machine_leaves_in_doubt_is_not_said_to_be_as_fast():
    runs = layouts_of(fast=1.0, alike=1.001, disturbed=1.15)
    point, measured = runs["disturbed"]
    busy = Finding(code=Code.BUSY_MACHINE, message="The machine was busy.", fix="Wait.")
    runs["disturbed"] = point, replace(measured, disturbances=(busy,))
    ranked = rank_layouts("warm", runs)
    assert [each.inconclusive for each in ranked] == [False, False, True]
    layouts = dict.fromkeys(runs, Layout())
    facts = {"folder": ".", "workload": "scan", "device": "cpu", "workers": 2, "winner": "fast"}
    lead = next(layout_blocks(LayoutStudy(layouts=layouts, results=ranked, **facts)))
    assert lead.text == (
        "The fastest layout for scan in these trials was fast, with no measurable difference from "
        "alike. The trials are too few or too noisy to say whether it beats disturbed."
    )
