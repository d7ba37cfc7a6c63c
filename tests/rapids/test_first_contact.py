"""Every workload through Dask's CuPy and cuDF backends on the real LocalCUDACluster, and its pages."""

import json

import pytest

import gpuscale
from gpuscale.run.store.runs import open_run
from gpuscale.run.workloads.catalogue import BUILTINS
from tests.helpers import JOBS, codes

pytestmark = pytest.mark.rapids
SMALL = "first-contact --dataset table.yaml --dataset square.yaml --dataset tall.yaml"


def test_every_workload_gives_the_reference_answer_and_a_wrong_one_would_fail(on_stand_ins):
    swept = on_stand_ins("nvlink", f"{SMALL} --workers 2,16 --transport tcp,nvlink")
    assert "16 gave the same answer as pandas and NumPy, 0 failed and 16 were skipped" in swept.out
    stored = open_run(swept.run.path)
    assert {series.workload for series in swept.run.series} == set(BUILTINS)
    for series in swept.run.series:
        library = "cudf." if BUILTINS[series.workload].shape == "table" else "cupy."
        for point in series.measured:
            workers = stored.trace(point.trial).info.workers
            assert not codes(point) & {"shared_gpu", "gpu_unused", "gpu_unproven"}
            assert workers[0].speaks_ucx == (series.transport == "nvlink")
            made = {name for worker in workers for name in worker.result_types}
            assert not any(name.startswith("pandas.core.frame") for name in made)
            # A task of scan reads and reduces in one step, so only host numbers leave it.
            assert any(name.startswith(library) for name in made) or series.workload == "scan"
    assert sum(bool(trial.startup_seconds) for trial in stored.trials.values()) == 2

    path = swept.run.path / "run.json"
    info = json.loads(path.read_text())
    info["series"][0]["points"][0]["reference_answer"]["numbers"][0] += 1
    path.write_text(json.dumps(info | {"series": info["series"][:1]}))
    run = gpuscale.load(path)
    assert [point.status for point in run.series[0].points] == ["failed", "skipped"]
    assert "failed at 2: The answer differs" in " ".join(run.render().split())


def test_one_failure_stops_nothing_and_the_folder_holds_the_evidence(on_stand_ins):
    flags = f"--workload {JOBS}:kills_its_worker_at_one --workload {JOBS}:even --dataset table.yaml"
    swept = on_stand_ins(
        "t4", f"first-contact {flags} --workers 1 --transport ucx,nvlink", status=1
    )
    statuses = [series.points[0].status for series in swept.run.series]
    assert statuses == ["failed", "skipped", "ok", "skipped"]
    folder = swept.run.path
    assert "== jobs.py:kills_its_worker_at_one, ucx, 1" in (folder / "cluster.log").read_text()
    assert "UCX" in (folder / "ucx-logs/ucx-workers1.log").read_text()
    assert "numba-cuda==" in (folder / "packages.txt").read_text()


def opened(browser, result, path):
    result.save(path)
    browser.goto(path.as_uri())


def table_rows(browser, caption):
    rows = (
        browser.locator(".caption", has_text=caption).locator("xpath=following::table[1]//tr").all()
    )
    return [row.locator("th, td").all_inner_texts() for row in rows]


def test_the_gpu_parts_of_the_report_page(on_stand_ins, browser, tmp_path):
    jobs = JOBS.parent / "rapids/jobs.py"
    run = on_stand_ins("nvlink", f"--workload {jobs}:copy_behind_a_kernel --workers 1,2").run
    opened(browser, run.including(gpuscale.plan(run)), tmp_path / "page.html")

    head, one, two = table_rows(browser, "GPU use during")
    assert head[:4] == ["workers", "utilisation", "peak memory", "reserved"]
    assert one[:4] == ["1", "50%", "16 MB", "72.1 GB"] and two[:2] == ["2", "50%"]
    topology = table_rows(browser, "Links between GPUs")
    assert len(topology) == 9 and topology[1][:3] == ["GPU0", "X", "NV2"]
    browser.get_by_text("Workers 1 to 2 ran on GPU").wait_for()
    chart = browser.locator("figure.chart", has_text="GPU utilisation, %")
    low, high = (chart.get_by_text(tick, exact=True).first.bounding_box() for tick in ("40", "60"))
    tops = [line.bounding_box()["y"] for line in chart.locator("polyline").all()]
    assert len(tops) == 2 and all(high["y"] + 16 < top < low["y"] for top in tops)
    head, *prices = table_rows(browser, "Throughput is warm jobs")
    assert [(row[0], row[head.index("instance")], row[head.index("$/hour")]) for row in prices] == [
        ("1", "p5.4xlarge", "$6.88"),
        ("2", "p5.48xlarge", "$55.04"),
    ]
    text = browser.locator("body").inner_text()
    assert "no figure here is a GPU's" in text and "easured on GPU" not in text
    assert "no figure here is a GPU's. Rent p5" in text and "same device" not in text
    browser.set_viewport_size({"width": 380, "height": 800})
    browser.wait_for_function("document.documentElement.scrollWidth <= innerWidth")

    views = (run.predict(), gpuscale.compare(run, run), gpuscale.autoscale(run), gpuscale.plan(run))
    for shown in (
        *(view.render() for view in views),
        run.render("markdown"),
        run.render(anonymize=True),
    ):
        assert "stand-in" in shown.lower() and " on GPU workers" not in shown
    assert run.to_frame()["stand_in"].all()
