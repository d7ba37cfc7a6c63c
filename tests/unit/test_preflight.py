"""doctor, topologies and device choice, on made-up machines."""

from types import SimpleNamespace as Fields

import dask
import pynvml
import pytest

from gpuscale import InputError
from gpuscale.core.hardware import Gpu, Hardware
from gpuscale.run.preflight.checks import run_checks
from gpuscale.run.preflight.devices import usable_devices
from gpuscale.run.preflight.topology import best_connected, parse_topology
from tests.fake_driver import fake_nvidia

TOPO = """\t\x1b[4mGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tCPU Affinity\tNUMA Affinity\x1b[0m
GPU0\t X \tSYS\tNV1\tPHB\tPIX\t0-7\t\t0
GPU1\tSYS\t X \tSYS\tNV12\tSYS\t0-7\t\t0
GPU2\tNV1\tSYS\t X \tPIX\tSYS\t8-15\t\t1
GPU3\tPHB\tNV12\tPIX\t X \tSYS\t8-15\t\t1
NIC0\tPIX\tSYS\tSYS\tSYS\t X

Legend:
  NV#  = bonded NVLinks
"""
VERSIONS = {
    "dask": dask.__version__,
    "distributed": dask.__version__,
    "dask-cuda": "26.10.0",
    "cudf-cu13": "26.10.2",
}


@pytest.mark.parametrize(
    "text",
    [
        TOPO,
        TOPO.expandtabs(),
        TOPO.replace("\n", "\r\n"),
        f"me@GPU0:~$ nvidia-smi topo -m\n{TOPO}$ ",
    ],
)
def test_doctor_reads_a_saved_topology(cli, tmp_path, text):
    (tmp_path / "topo.txt").write_text(text, newline="")
    topology = cli("doctor", "--topo", "topo.txt", "--format", "json").json()["topology"]
    assert (topology["gpus"], topology["pairs_without_nvlink"]) == (
        4,
        [[0, 1], [0, 3], [1, 2], [2, 3]],
    )


@pytest.mark.parametrize(
    "text", ["", TOPO[: TOPO.index("GPU3\tPHB")], TOPO.replace("NV1\tPHB", "SYS\tPHB")]
)
def test_a_cut_off_or_contradictory_topology_is_refused(text):
    with pytest.raises(InputError, match="nvidia-smi topo -m"):
        parse_topology(text, "t")


def test_the_best_joined_gpus_are_picked():
    topology = parse_topology(TOPO, "t")
    assert best_connected(topology, "0123", 2) == ("1", "3")
    assert best_connected(topology, "012", 2) == ("0", "2")


def stranger(gpu):
    return [Fields(pid=-1)]


def statuses(hardware, versions=VERSIONS, **options):
    checks = run_checks(hardware, versions, hardware.gpus, **options)
    assert all(check.fix for check in checks if check.status in ("failed", "warning"))
    return {check.name: check.status for check in checks if check.status != "ok"}


@pytest.mark.parametrize(
    ("answers", "name", "status"),
    [
        ({"Temperature": lambda gpu, sensor: 83 + gpu}, "temperature", "failed"),
        ({"TotalEccErrors": lambda *_: 1}, "uncorrectable ECC errors", "failed"),
        ({"TotalEccErrors": fake_nvidia.unsupported}, "uncorrectable ECC errors", "unknown"),
        ({"NvLinkErrorCounter": lambda *_: 3}, "NVLink errors", "warning"),
        ({"CurrentClocksEventReasons": lambda gpu: 64}, "throttling", "failed"),
        (
            {"ComputeRunningProcesses": stranger, "UtilizationRates": lambda gpu: Fields(gpu=50)},
            "other processes",
            "failed",
        ),
        ({"ComputeRunningProcesses": stranger}, "other processes", "warning"),
        ({"MemoryInfo": lambda gpu: Fields(total=2**34, free=2**30)}, "free memory", "failed"),
        ({"CurrPcieLinkWidth": lambda gpu: 8}, "PCIe link", "warning"),
        (
            {"CurrPcieLinkWidth": lambda gpu: 4, "UtilizationRates": lambda gpu: Fields(gpu=50)},
            "PCIe link",
            "failed",
        ),
        ({"RemappedRows": lambda gpu: (0, 1, 1, 0)}, "memory repair", "failed"),
        ({"ComputeMode": lambda gpu: 2}, "compute mode", "failed"),
        ({"P2PStatus": fake_nvidia.unsupported}, "NVLink", "unknown"),
        ({"Name": lambda gpu: f"Kind {gpu % 2}"}, "GPUs", "warning"),
    ],
)
def test_each_fault_trips_its_own_check(nvml, answers, name, status):
    assert statuses(nvml(**answers)) == {"NVLink": "warning"} | {name: status}


def test_versions_and_data_must_fit(nvml):
    hardware = nvml()
    assert hardware.topology.pairs_without_nvlink == [(0, 1), (0, 3), (1, 2), (2, 3)]
    assert statuses(hardware.model_copy(update={"driver": "550.1"}))["driver"] == "failed"
    assert statuses(hardware, VERSIONS | {"cupy-cuda12x": "14"})["GPU libraries"] == "failed"
    assert statuses(hardware, data_bytes=10 * 2**30)["data fit"] == "warning"
    assert "data fit" not in statuses(hardware, data_bytes=10 * 2**30, workers=2)


def test_a_failed_check_stops_a_sweep(nvml, cli, monkeypatch):
    nvml(TotalEccErrors=lambda *_: 2)
    monkeypatch.setattr("gpuscale.run.preflight.devices.find_spec", lambda name: True)
    result = cli("sweep")
    assert (
        result.status == 1
        and "ECC errors: expected 0" in result.err
        and "--ignore-checks" in result.err
    )
    assert cli("doctor").status == 1


def test_doctor_without_a_gpu_says_so(cli, monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", fake_nvidia.unsupported)
    result = cli("doctor")
    assert result.status == 0 and "No GPU was found" in result.out


def test_device_lists(monkeypatch):
    gpus = [Gpu(index=0, uuid="GPU-aa"), Gpu(index=1, mig_devices={"MIG-x": 1, "MIG-y": 1})]
    hardware = Hardware(host="h", cpu="c", cores=1, memory_bytes=1, gpus=gpus)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,7,0")
    assert usable_devices(hardware, ()) == ("MIG-x", "MIG-y")
    assert usable_devices(hardware, ("MIG-y", "GPU-a")) == ("MIG-y", "0")
    for asked in (("0", "GPU-aa"), ("5",)):
        with pytest.raises(InputError):
            usable_devices(hardware, asked)
