"""Lines and steps, on recordings of scripts."""

import pytest

import gpuscale
from tests.corpus.reading import folder


def test_the_lines_and_steps_of_a_script_add_up_to_its_loss():
    run = gpuscale.load(folder("script"))
    point = run.series[0].points[-1]
    assert "apply(score)" in point.lines[0].code
    assert [step.name for step in point.steps] == [
        "persist",
        "compute",
        "compute",
        "client",
        "to_parquet",
    ]
    assert [step.verdict for step in point.steps[2:4]] == ["communication", "scheduling"]
    for parts in (point.lines, point.steps):
        assert sum(each.seconds for each in parts) == pytest.approx(point.seconds)
        for kind, seconds in point.loss.items():
            assert sum(each.loss[kind] for each in parts) == pytest.approx(seconds, abs=1e-9)
    assert all("apply(score)" in run.render(form) for form in ("text", "markdown", "html"))
    assert not any("apply(score" in run.render(form, anonymize=True) for form in ("json", "html"))


def test_a_partial_trial_is_shown_but_gives_no_time():
    run = gpuscale.load(folder("script_times_out"))
    (point,) = run.series[0].points
    assert (point.status, point.partial, point.seconds) == ("timeout", True, None)
    assert {line.line for line in point.lines[:2]} == {7, 8}
    assert "threads_then_hangs.py:7 computes with a local scheduler" in " ".join(point.warnings)
    assert "Partial: at 2 workers" in run.render("html")
    with pytest.raises(gpuscale.InputError, match="timed out"):
        gpuscale.plan(run)
