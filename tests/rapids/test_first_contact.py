"""Every workload through Dask's CuPy and cuDF backends on the real LocalCUDACluster."""

import json

import pytest

import gpuscale
from gpuscale.run.store.runs import open_run
from gpuscale.run.workloads.catalogue import BUILTINS
from tests.helpers import JOBS, codes

pytestmark = [pytest.mark.rapids, pytest.mark.slow]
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
    (returned,) = info["series"][0]["points"][0]["reference_answer"]["outputs"]
    next(part for part in returned["parts"].values() if part["numbers"])["numbers"][0] += 100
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
