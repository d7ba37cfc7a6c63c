"""`pytest -m gpu`: for a machine with one GPU or eight. The CuPy half needs no cuDF."""

import time
from importlib.util import find_spec

import pytest

import gpuscale
from gpuscale.run.preflight import machine
from gpuscale.run.preflight.devices import transport_skip_reason, usable_devices
from gpuscale.run.snapshots.files import paths_of
from gpuscale.run.snapshots.generate import make
from gpuscale.run.store.runs import open_run
from gpuscale.run.workloads.catalogue import BUILTINS
from gpuscale.run.workloads.jobs import find_job, load_job
from gpuscale.run.workloads.source import Source
from tests.helpers import JOBS, codes
from tests.references import RECIPES, assert_right

pytestmark = pytest.mark.gpu
FALSE_LABELS = {"shared_gpu", "gpu_unused", "gpu_unproven", "transport_fallback"}


@pytest.fixture(autouse=True)
def gpus():
    devices = usable_devices(machine.hardware(), ())
    if not (devices and find_spec("dask_cuda") and find_spec("cupy")):
        pytest.skip("needs an NVIDIA GPU, dask-cuda and CuPy")
    return len(devices)


def on_gpus(job, **settings):
    protocol = {
        "device": "gpu",
        "repeats": 2,
        "rounds": 1,
        "ignore_checks": True,
        "progress": False,
    }
    run = gpuscale.sweep(job, **protocol | settings)
    assert run.passed, run
    return run


@pytest.mark.parametrize("name", BUILTINS)
def test_builtins_are_right_and_use_each_gpu(name, gpus, tmp_path):
    recipe = RECIPES[BUILTINS[name].shape]
    if recipe.shape == "table" and not find_spec("dask_cudf"):
        pytest.skip("needs dask-cudf")
    paths = tuple(paths_of(make(recipe)))
    (tmp_path / "r.yaml").write_text(recipe.model_dump_json())

    def checked():  # In the driver process, so that pytest's own holds no CUDA context.
        import dask

        with dask.config.set({"dataframe.backend": "cudf", "array.backend": "cupy"}):
            result = load_job(find_job(name))(Source(paths, "gpu", recipe))
        assert_right(name, result, paths, recipe)

    run = on_gpus([name, checked], dataset="r.yaml", workers=[1, gpus])
    point = run.series[0].points[-1]
    workers = open_run(run.path).trace(point.trial).info.workers
    assert len({worker.gpu_uuid for worker in workers} - {None}) == gpus
    assert not codes(point) & FALSE_LABELS


def test_kernel_time_stays_in_the_task_that_launched_it():
    def launch():
        import cupy

        matrix = cupy.ones((6000, 6000))
        began = time.perf_counter()
        for _ in range(30):
            product = matrix @ matrix
        return product, time.perf_counter() - began

    def job(client):
        return client.submit(len, client.submit(launch, pure=False))

    run = on_gpus(job, workers=1, time_unsynced=True)
    (point,) = run.series[0].points
    assert point.gpu_time.source == "cupti" and point.gpu_time.kernel > 0.5, point.warnings
    assert point.gpu_time.kernels[0].count == 30
    trace = open_run(run.path).trace(point.trial)
    longest = trace["device"].loc[trace["device"]["seconds"].idxmax()]
    assert trace["tasks"]["group"][longest["task"]] == "launch" and not trace["tasks"]["sync"].any()
    assert point.bottleneck == "kernel" and 5e8 < point.gpu.peak_memory_bytes < 2e9
    assert point.gpu.reserved_memory_bytes > point.gpu.peak_memory_bytes
    assert point.unsynced_seconds > 0.5 * point.seconds


def test_a_job_that_never_touches_the_gpu_is_flagged():
    assert "gpu_unused" in codes(on_gpus(f"{JOBS}:even", workers=1).series[0].points[0])


def test_device_spilling_is_memory():
    def job(client):
        import cupy

        parts = [client.submit(cupy.ones, 2**25, pure=False) for _ in range(8)]
        return client.submit(lambda *arrays: len(arrays), *parts)

    (point,) = on_gpus(job, workers=1, gpu={"device_memory_limit": "300MB"}).series[0].points
    assert point.account["memory"] > 0.9 * point.seconds
    assert (point.gpu.peak_memory_bytes or 2**31) >= 2**31  # The last task holds all eight.
    assert point.advice.setting == "gpu.device_memory_limit"


@pytest.mark.parametrize(("transport", "used"), [("ucx", "ucx:tcp"), ("nvlink", "nvlink")])
def test_the_transport_is_what_it_claims(gpus, transport, used):
    if gpus < 2 or transport_skip_reason(transport, "gpu", machine.hardware()):
        pytest.skip(f"needs two GPUs that can talk over {transport}")
    (point,) = on_gpus("transpose-sum", workers=2, transport=transport).series[0].points
    assert point.transport_used == used


@pytest.mark.parametrize("name", ["groupby", "matmul"])
def test_the_default_data_takes_seconds_and_fits(name):
    if name == "groupby" and not find_spec("dask_cudf"):
        pytest.skip("needs dask-cudf")
    (point,) = on_gpus(name, workers=1).series[0].points
    assert 1 < point.seconds < 30, "the estimates in preflight/speeds.py are off for this card"
    assert point.account["memory"] < 0.05 * point.seconds


def test_doctor_and_calibrate(cli, gpus):
    doctor = cli("doctor", "--format", "json").json()
    assert doctor["hardware"]["driver"] and doctor["hardware"]["gpus"][0]["memory_bytes"] > 2**30
    ceilings = cli("calibrate", "--transport", "tcp", "--ignore-checks", "--format", "json").json()
    assert (
        len(ceilings["links"]) == gpus * (gpus - 1) and len(ceilings["copy_bytes_per_second"]) == 4
    )
    assert (
        ceilings["memory_bytes_per_second"]
        > ceilings["copy_bytes_per_second"]["host_to_device_pinned"]
        > 0
    )
