"""Results that are passed on: names stay text, private ones go, and pages stay small."""

import csv
import io

import pytest

from gpuscale.analysis.evidence import Evidence
from gpuscale.render.pages import explanation_page
from gpuscale.report.charting import timeline_of
from gpuscale.report.explain import explain
from tests.paper import in_turn


def test_names_stay_text(hostile_run):
    assert "\x1b" not in hostile_run.render() and "[red]" in hostile_run.render()
    assert "<img" not in hostile_run.render("markdown") + hostile_run._repr_html_()
    assert next(csv.DictReader(io.StringIO(hostile_run.render("csv"))))["workload"].startswith("'=")


@pytest.mark.parametrize("form", ["html", "json", "text"])
def test_anonymize_strips_hosts_and_paths(hostile_run, form):
    private = ("private-folder", "fixture-host", "/jobs/")
    assert all(word in hostile_run.render("json") for word in private)
    shared = hostile_run.render(form, anonymize=True)
    assert not any(word in shared for word in private) and "scheduling" in shared


def test_a_page_holds_only_the_longest_of_very_many_tasks():
    evidence = Evidence(in_turn([0.01] * 400 + [0.5], 8).trace)
    timeline = timeline_of(evidence, most_tasks=50)
    assert (timeline.tasks["stop"] - timeline.tasks["start"]).max() == pytest.approx(0.5)
    assert "the 50 longest of 401" in explanation_page(explain(evidence), timeline)
