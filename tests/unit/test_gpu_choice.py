"""Which GPUs a sweep touches, how much of their memory it takes, and what doctor says of them."""

from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from gpuscale import InputError
from gpuscale.capture.probes.cuda import CudaDriver
from gpuscale.config.spec_files import load_spec
from gpuscale.run.preflight import machine
from gpuscale.run.sweep.resources import local_resources
from tests.fake_driver.fake_nvidia.machines import GIB, T4, Machine, gpu_uuid, mig_uuid

VERSIONS = {"dask": "2026.7.1", "distributed": "2026.7.1", "dask-cuda": "26.10.0"}


@pytest.fixture
def resources(nvml):
    return lambda name, **settings: local_resources(load_spec(None, settings), nvml(name))


@pytest.fixture
def doctor(cli, monkeypatch):
    """Returns the exit status, and the checks that failed or warned."""

    def run(*flags, **versions):
        monkeypatch.setattr(
            machine, "versions", lambda: VERSIONS | {"cudf-cu12": "26.10"} | versions
        )
        result = cli("doctor", "--format", "json", *flags)
        checks = result.json()["checks"]
        return result.status, {c["name"]: c for c in checks if c["status"] in ("failed", "warning")}

    return run


@pytest.mark.parametrize(
    ("name", "devices", "free_gib"),
    [
        ("t4", (), 14.75),
        ("mixed", (), 14.75),
        ("mixed", "0", 79.75),
        ("mixed", "2,3", 21.75),
        ("mig", (), 9.75),
        ("mig", mig_uuid(0, 1), 18.75),
    ],
)
def test_the_pool_is_bytes_of_what_is_free_on_the_smallest_device(
    resources, name, devices, free_gib
):
    memory = resources(name, gpu={"devices": devices}).request("tcp", 1).memory
    assert memory.pool_bytes == pytest.approx(0.85 * (free_gib - 1) * GIB, abs=256)
    assert memory.spill_limit_bytes == pytest.approx(0.7 * (free_gib - 1) * GIB, abs=256)


@pytest.mark.parametrize("typed", ["off", "Off", False, None, 0, "none"])
def test_the_pool_can_be_turned_off(resources, typed):
    assert resources("t4", gpu={"rmm_pool_size": typed}).memory.pool_bytes is None


def test_a_pool_that_cannot_fit_or_be_read_is_refused(nvml, doctor):
    nvml("t4")
    assert doctor("--set", "gpu.rmm_pool_size=14GiB") == (0, {})
    status, checks = doctor("--set", "gpu.rmm_pool_size=20GiB")
    assert status == 1 and "Lower gpu.rmm_pool_size" in checks["free memory"]["fix"]
    with pytest.raises(InputError, match=r"'big'.*or off"):
        load_spec(None, {"gpu": {"rmm_pool_size": "big"}})


def test_doctor_judges_only_the_gpus_that_the_sweep_will_use(nvml, doctor, monkeypatch):
    nvml("neighbour")
    status, checks = doctor()
    assert status == 1 and checks["other processes"]["observed"] == "GPU 0: 1"
    assert checks["free memory"]["observed"] == "GPU 0: 768.00 MiB"
    assert doctor("--set", "gpu.devices=1") == (0, {})
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert doctor() == (0, {})


def test_a_mistyped_device_is_named_with_the_choices(nvml, doctor, cli, monkeypatch):
    nvml("four-t4")
    assert "Choose from 0,1,2,3" in cli("doctor", "--set", "gpu.devices=0-2").err
    for visible in ("9", "1,9"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert repr(visible) in doctor()[1]["CUDA_VISIBLE_DEVICES"]["observed"]


def test_a_neighbour_on_another_mig_instance_is_no_fault(nvml, doctor, cli):
    nvml("mig")
    assert f"{mig_uuid(0, 1)} 21.5 GB 20.1 GB 1" in " ".join(cli("doctor").out.split())
    assert doctor("--set", f"gpu.devices={mig_uuid(0, 0)}") == (0, {})
    assert doctor()[1]["other processes"]["status"] == "failed"


def test_a_v100_needs_cuda_12(nvml, doctor, monkeypatch):
    nvml("mixed")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert doctor() == (0, {})
    status, checks = doctor(**{"cupy-cuda13x": "14"})
    assert status == 1 and "cu12" in checks["compute capability"]["fix"]


def test_in_a_container_our_own_context_is_no_stranger(nvml, monkeypatch):
    monkeypatch.setattr(CudaDriver, "devices_in_use", lambda self: [0])
    monkeypatch.setattr(CudaDriver, "uuid_of", lambda self, device: gpu_uuid(1))
    hardware = nvml(2, ComputeRunningProcesses=lambda gpu: [SimpleNamespace(pid=2**22 + 9)])
    assert [gpu.other_processes for gpu in hardware.gpus] == [1, 0]


def test_a_dask_that_rapids_does_not_pin_fails(nvml, doctor, monkeypatch):
    nvml("t4")
    pins = [Requirement("dask==2025.9.1"), Requirement("distributed==2025.9.1")]
    monkeypatch.setattr("gpuscale.run.preflight.library_checks._rapids_pins", lambda: pins)
    status, checks = doctor()
    assert status == 1 and "pip install 'dask==2025.9.1'" in checks["Dask"]["fix"]
    assert doctor(dask="2025.9.1", distributed="2025.9.1") == (0, {})


def test_the_client_takes_a_gpu_of_the_sweep_or_in_exclusive_mode_its_own(resources):
    assert resources("mixed", gpu={"devices": "2,3"}).client_device == "2"
    exclusive = resources("exclusive", workers=[1, 2, 3])
    assert (exclusive.worker_counts, exclusive.worker_devices, exclusive.client_device) == (
        (1, 2),
        ["0", "1"],
        "2",
    )
    assert "Exclusive Process" in exclusive.skip_reason(3)


def test_one_gpu_in_exclusive_mode_fails_with_the_cure(nvml, doctor):
    nvml("exclusive")
    assert doctor()[0] == 0
    nvml(Machine((T4,)), ComputeMode=lambda gpu: 3)
    status, checks = doctor()
    assert status == 1 and "nvidia-smi -c DEFAULT" in checks["compute mode"]["fix"]


def test_without_numba_cupy_cannot_be_sent(nvml, doctor, resources, monkeypatch):
    monkeypatch.setattr(
        "gpuscale.run.preflight.devices.find_spec", lambda name: None if name == "numba" else True
    )
    matmul = SimpleNamespace(builtin=SimpleNamespace(shape="square"))
    one, two = (resources("four-t4").job_skip_reason(matmul, workers) for workers in (1, 2))
    assert one is None and "pip install numba-cuda" in two
    assert (
        "numba.cuda is missing" in doctor(**{"cupy-cuda12x": "14"})[1]["CuPy transfers"]["observed"]
    )
