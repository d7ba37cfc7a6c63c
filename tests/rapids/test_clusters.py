"""The real LocalCUDACluster with only the driver stood in for, and real UCX."""

import os
import shutil

import pytest

import gpuscale
from gpuscale.run.store.runs import open_run
from tests.fake_driver.fake_nvidia import gpu_uuid
from tests.helpers import GPUSCALE, JOBS, codes, execute, fake_driver_environment, on_loopback_only

pytestmark = [pytest.mark.rapids, pytest.mark.slow]
KERNELS = """
import os
import cudf, dask, fake_nvidia

BOUND_AT_IMPORT = fake_nvidia.own_gpu()

def kernel():
    assert BOUND_AT_IMPORT == fake_nvidia.own_gpu()
    return bool(fake_nvidia.launch(0.3))

def run(device):
    assert device == "gpu"
    return [dask.delayed(kernel, pure=False)() for _ in range(4)]
"""


def swept(flags, env):
    command = [
        *GPUSCALE,
        "sweep",
        "--repeats",
        "1",
        "--warmup",
        "0",
        "--out",
        "run",
        *flags.split(),
    ]
    result = execute(on_loopback_only(command), env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    return gpuscale.load("run"), result.stderr


def test_a_gpu_sweep_gives_each_worker_its_own_well_joined_gpu_and_a_profiler_freezes_none(
    tmp_path,
):
    (tmp_path / "kernels.py").write_text(KERNELS)
    shutil.copy(JOBS, tmp_path)
    flags = "--workload kernels.py:run --workload jobs.py:profiles_everywhere --workers 2,8"
    flags += " --set share_clusters=true --time-unsynced"
    run, _ = swept(flags, fake_driver_environment(FAKE_GPUS="4"))
    assert [trial.status for trial in open_run("run").trials.values()] == ["ok"] * 4
    series = run.series[0]
    two, eight = series.points
    assert (series.device, series.shuffle, eight.status) == ("gpu", "tasks", "skipped")
    assert "4 can be used" in eight.reason and not codes(two) & {"shared_gpu", "gpu_unused"}
    workers = open_run("run").trace(two.trial).info.workers
    assert {worker.gpu_uuid for worker in workers} == {gpu_uuid(0), gpu_uuid(2)}
    assert two.account["useful"] > 1.15 and two.gpu.utilization > 0.5
    assert run.render("html").count('<div class="gpu"') >= 2


def test_a_shared_gpu_an_unused_gpu_and_a_false_nvlink_are_flagged_in_every_view():
    env = fake_driver_environment(FAKE_GPUS="4", FAKE_BOUND_TO="0", FAKE_TEMPERATURE="95")
    run, _ = swept(
        f"--workload {JOBS}:exchange --workers 2 --transport nvlink --ignore-checks", env
    )
    (point,) = run.series[0].points
    assert {"shared_gpu", "gpu_unused", "transport_fallback"} <= codes(point)
    assert (point.verdict, point.transport_used) == ("unknown", "ucx:tcp")
    views = [run.render(form) for form in ("text", "json", "csv", "markdown", "html")]
    for view in (*views, run._repr_html_(), gpuscale.compare(run, run).render()):
        for words in ("2 workers share a GPU", "never used a GPU", "NVLink was asked for"):
            assert words in " ".join(view.split())


@pytest.mark.parametrize(("handling", "used"), [("y", "ucx:shared-memory"), ("n", "ucx:tcp")])
def test_shared_memory_is_proven_or_its_silent_fallback_flagged(handling, used):
    flags = f"--workload {JOBS}:exchange --device cpu --workers 2 --transport ucx"
    env = os.environ | {"UCX_MM_ERROR_HANDLING": handling, "UCX_TLS": "tcp"}
    run, log = swept(f"{flags} --set ucx.shared_memory=true", env)
    (ucx,) = run.series[0].points
    assert ucx.transport_used == used
    assert ("transport_fallback" in codes(ucx)) == (handling == "n")
    assert "every network interface" not in log
