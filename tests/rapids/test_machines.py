"""Sweeps on the real LocalCUDACluster, on each kind of made-up machine."""

import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client

import gpuscale
from gpuscale.core.progress import Progress
from gpuscale.core.spec import Spec
from gpuscale.run.driver.process import Drivers
from gpuscale.run.sweep.plan import make_plan
from tests.fake_driver.fake_nvidia.machines import GIB, handle_of, mig_uuid
from tests.helpers import GPUSCALE, codes, execute, fake_driver_environment
from tests.references import RECIPES

pytestmark = [pytest.mark.rapids, pytest.mark.slow]
JOBS = Path(__file__).with_name("jobs.py")
SQUARE = "--workload transpose-sum --dataset square.yaml"


def test_only_chosen_gpus_are_touched_and_one_client_at_a_time(on_stand_ins):
    swept = on_stand_ins("mixed", f"{SQUARE} --workers 2 --transport tcp,ucx --set gpu.devices=1,2")
    contexts = swept.logged("contexts")
    assert {each["handle"] for each in contexts} == {handle_of("1"), handle_of("2")}
    assert max(len(each["beside"]) for each in contexts) == 1
    pools = [each["bytes"] for each in swept.logged("pools")]
    assert pools == [pytest.approx(0.85 * 13.75 * GIB, abs=256)] * 4
    assert "1 x Stand-in Tesla T4 and 1 x Stand-in NVIDIA L4;" in swept.out


def test_a_mig_instance_in_a_container_and_the_jobs_own_peak_memory(on_stand_ins):
    instance = mig_uuid(0, 0)
    swept = on_stand_ins("mig", f"--workload {JOBS}:wants_torch", CUDA_VISIBLE_DEVICES=instance)
    (pool,) = swept.logged("pools")
    assert pool["handle"] == handle_of(instance) and 7 * GIB < pool["bytes"] < 8 * GIB
    (point,) = swept.run.series[0].measured
    assert point.gpu.peak_memory_bytes == pytest.approx(200e6, rel=0.001)
    assert point.gpu.reserved_memory_bytes > pool["bytes"] and point.gpu.utilization is None
    assert "1 x MIG instance (10 GiB) of Stand-in NVIDIA A100" in swept.out
    assert "pool_in_the_way" in codes(swept.run)
    assert swept.err.index("imports PyTorch") < swept.err.index("Run folder")


def test_in_exclusive_mode_the_client_has_a_gpu_of_its_own_and_a_pool_can_be_off(on_stand_ins):
    flags = f"{SQUARE} --workload {JOBS}:wants_torch --workers 1,3 --set gpu.rmm_pool_size=off"
    swept = on_stand_ins("exclusive", flags)
    assert [point.status for point in swept.run.series[0].points] == ["ok", "skipped"]
    assert {each["handle"] for each in swept.logged("contexts")} == {handle_of("0"), handle_of("2")}
    assert not swept.logged("pools") and "pool_in_the_way" not in codes(swept.run)


def test_with_cupy_alone_a_bare_sweep_skips_groupby_and_sizes_matmul_to_the_card(
    cli, nvml, monkeypatch
):
    nvml("nvlink-small")
    monkeypatch.setattr(
        "gpuscale.run.preflight.devices.find_spec", lambda name: name != "dask_cudf"
    )
    with Drivers() as drivers:
        groupby, matmul = make_plan(Spec(), drivers, Progress()).info.series
    assert all("needs dask-cudf" in point.skipped for point in groupby.points)
    assert [point.data.rows for point in matmul.points] == [4096**2] * 4
    alone = cli("sweep", "--workload", "groupby")
    assert alone.status == 2 and "needs dask-cudf" in alone.err


def test_plain_dask_workers_are_gpu_workers_if_the_user_says_so(tmp_path):
    env, dask = fake_driver_environment(), [sys.executable, "-m", "dask"]
    file, here = (
        ["--scheduler-file", "s.json"],
        ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
    )
    commands = (["scheduler", "--port", "0"], ["worker", "--no-nanny", "--nthreads", "1"])
    servers = [subprocess.Popen([*dask, *each, *file, *here], env=env) for each in commands]
    (tmp_path / "square.yaml").write_text(RECIPES["square"].model_dump_json())
    sweep = [*GPUSCALE, "sweep", *SQUARE.split(), *file, "--workers", "1", "--repeats", "1"]
    sweep += ["--warmup", "0"]
    try:
        with Client(scheduler_file="s.json") as client:
            client.wait_for_workers(1, timeout=60)
        execute([*sweep, "--out", "auto"], env=env)
        execute([*sweep, "--out", "told", "--device", "gpu"], env=env)
        login_node = execute([*sweep, "--device", "gpu"])
    finally:
        for server in servers:
            server.kill()
            server.wait()
    auto, told = gpuscale.load("auto"), gpuscale.load("told")
    assert auto.series[0].device == "cpu" and "maybe_gpu_workers" in codes(auto)
    (point,) = told.series[0].points
    assert told.series[0].stand_in and point.gpu.peak_memory_bytes > 64 * 64 * 8
    assert not codes(point) & {"gpu_unused", "gpu_unproven"}
    assert login_node.returncode == 2 and "not on a login node" in login_node.stderr


def test_calibrate_runs_on_cupy():
    flags = "calibrate --transport tcp --size 2MiB --workers 2 -o ceilings.txt"
    # NumPy has no fast float16 product, so the benchmark's matrices are made small.
    small = "import gpuscale.studies.calibrate as c, gpuscale.cli.main as m; "
    small += "c.loads_for = lambda *_: c.CalibrationLoads(matmul_side=64); m.main()"
    result = execute([sys.executable, "-c", small, *flags.split()], env=fake_driver_environment())
    assert result.returncode == 0, result.stderr
    text = Path("ceilings.txt").read_text()
    assert "Measured on stand-in GPU workers" in text and "device to host pinned" in text
