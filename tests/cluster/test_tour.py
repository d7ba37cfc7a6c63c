"""`gpuscale sweep tour`, at its smallest and largest size."""

import pytest

import gpuscale

pytestmark = pytest.mark.alone


def test_the_tour_shows_three_classes_and_each_cure_wins(shared_drivers):
    run = gpuscale.sweep(config="tour", workers=[1, 8], repeats=1)
    points = [series.points[-1] for series in run.series]
    assert [point.verdict for point in points] == ["io", "communication", "scheduling"]
    text = run.render()
    for point, call in zip(points, ("load(", "score(", "bill("), strict=True):
        assert call in point.lines[0].code and f"tour.py:{point.lines[0].line}" in text
        assert point.advice.cause == point.causes[0].cause
    assert all(step.name != "other" for point in points for step in point.steps)
    assert text.count("Next:") == 3 and "simulated" in text
    cured = gpuscale.sweep(config="tour", workers=8, repeats=1, params={"cured": True})
    for before, series in zip(points, cured.series, strict=True):
        assert before.seconds - series.points[0].seconds > before.advice.low
