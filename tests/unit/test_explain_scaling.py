"""`explain` on Dask's reports of one job at several sizes."""

from pathlib import Path

import pytest

import gpuscale
from tests.unit.test_explain import bokeh_2, columns


def report(name, durations, workers, group="work"):
    ends, rows = [0.0] * workers, []
    for index, seconds in enumerate(durations):
        worker = index % workers
        rows.append((group, f"w{worker}", ends[worker], ends[worker] + seconds))
        ends[worker] += seconds
    Path(name).write_text(bokeh_2(columns(rows)))
    return name


UNEVEN = [5.0] + [1.0] * 7


def test_the_table_and_the_loss_do_not_depend_on_the_order_of_the_files(cli):
    files = [report(f"{n}.html", UNEVEN, n) for n in (4, 1, 2)]
    points = cli("explain", *files, "--format", "json").json()["series"][0]["points"]
    assert [p["workers"] for p in points] == [1, 2, 4]
    assert [p["seconds"] for p in points] == pytest.approx([12, 8, 6])
    last = points[-1]
    assert (last["verdict"], last["loss"]["io"], last["loss"]["contention"]) == (
        "scheduling",
        None,
        None,
    )
    assert last["lost_seconds"] == pytest.approx(3) == last["loss"]["scheduling"]
    text = cli("explain", *files).out
    assert "4.html" in text and "unknown device" in text and text.count("One report for") == 1
    assert cli("explain", *files, "--format", "csv").out.count("\n") == 4
    assert "4.html" not in gpuscale.explain(*files).render("html", anonymize=True)


def test_tasks_that_only_take_longer_get_no_class_and_no_cure():
    files = report("a.html", [1.0] * 8, 1), report("b.html", [3.0] * 8, 4)
    last = gpuscale.explain(*files).series[0].points[-1]
    assert (last.verdict, last.remedies) == ("unknown", ())
    assert (
        last.loss["unexplained"] == pytest.approx(4) and "I/O from contention" in last.evidence[0]
    )


def test_reports_of_one_size_are_repeats():
    files = [
        report(f"{n}-{slower}.html", [s * slower for s in UNEVEN], n)
        for n in (1, 4)
        for slower in (1, 1.02)
    ]
    last = gpuscale.explain(*files).series[0].points[-1]
    assert len(last.trial_seconds) == 2 and last.speedup_low < 2 < last.speedup_high


def test_more_tasks_at_a_larger_size_may_be_more_data():
    result = gpuscale.explain(report("a.html", [1.0] * 4, 1), report("b.html", [1.0] * 16, 4))
    assert "same data" in result.warnings[-1]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (("b.html", UNEVEN, 1), "All 2 reports are of 1 worker"),
        (("b.html", UNEVEN, 2, "other"), "not of one job"),
        (("a.html", UNEVEN, 1), "given twice"),
    ],
)
def test_reports_that_show_no_scaling_are_refused(cli, second, message):
    said = cli("explain", report("a.html", UNEVEN, 1), report(*second))
    assert said.status == 2 and message in said.err
