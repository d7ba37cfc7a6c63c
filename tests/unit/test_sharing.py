"""Results that are passed on: names stay text, private ones go, and pages stay small."""

import csv
import io

import pytest

import gpuscale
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


def test_a_page_does_not_grow_with_the_tasks():
    traces = [in_turn([0.01] * count, 8).trace for count in (400, 40_000)]
    small, large = (len(gpuscale.Recording(trace).render("html")) for trace in traces)
    assert large < 1.1 * small < 10e6
