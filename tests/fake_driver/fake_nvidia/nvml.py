"""NVML's answers about a made-up machine."""

import itertools
import os
import time
from types import SimpleNamespace as Fields

import pynvml

from . import device
from .machines import (
    GIB,
    alike,
    card_of,
    gpu_uuid,
    handle_of,
    mig_uuid,
    neighbour_bytes,
    total_and_free,
)

NEIGHBOUR_PID = 2**22 + 1
"""Above any that Linux gives out."""


def unsupported(*arguments):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


def nvml_functions(machine):
    """For a Machine, or a count of alike cards."""
    machine = alike(machine) if isinstance(machine, int) else machine
    cards = range(len(machine.cards))
    faulty, errors = bool(os.environ.get("FAKE_FAULTY")), itertools.count()

    def card(gpu):
        return card_of(machine, gpu)

    def by_uuid(name):
        name = os.fsdecode(name)
        if name.startswith("MIG-") != (handle_of(name) >= 100):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return handle_of(name)

    def memory(gpu):
        if gpu < 100 and card(gpu).slices:  # As in a container that was given one instance.
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
        total, free = total_and_free(machine, gpu)
        free -= device.process.pool * (gpu == device.process.handle)
        return Fields(total=total, free=free, used=total - free)

    def processes(gpu):
        pids = device.holders(gpu) + [NEIGHBOUR_PID] * bool(neighbour_bytes(machine, gpu))
        return [Fields(pid=pid) for pid in pids]

    def utilization(gpu):
        if card(gpu).slices:
            unsupported()
        ours = round(100 * device.utilization()) * (gpu == device.process.handle)
        return Fields(gpu=50 if neighbour_bytes(machine, gpu) else ours, memory=10)

    def instance(device, index):
        if index >= len(card(device).slices):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return 100 * device + index

    def link_state(gpu, link):
        if not any(machine.joined(gpu - 1, other) for other in cards):
            unsupported()
        return int(link < 2)

    answers = {
        "Count": lambda: len(cards),
        "HandleByIndex": lambda index: index + 1,
        "HandleByUUID": by_uuid,
        "Index": lambda gpu: (gpu // 100 or gpu) - 1,
        "UUID": lambda gpu: gpu_uuid(gpu - 1) if gpu < 100 else mig_uuid(gpu // 100 - 1, gpu % 100),
        "Name": lambda gpu: f"Stand-in {card(gpu).name}",
        "MemoryInfo": memory,
        "BAR1MemoryInfo": lambda gpu: Fields(bar1Total=16 * GIB),
        "CpuAffinity": lambda gpu, words: [2 ** min(os.cpu_count(), 63) - 1],
        "CudaComputeCapability": lambda gpu: card(gpu).capability,
        "ComputeMode": lambda gpu: 3 * card(gpu).exclusive,
        "UtilizationRates": utilization,
        "PcieThroughput": lambda gpu, counter: 1000,
        "MigMode": lambda gpu: [int(bool(card(gpu).slices))] * 2,
        "MaxMigDeviceCount": lambda gpu: 7,
        "MigDeviceHandleByIndex": instance,
        "DeviceHandleFromMigDeviceHandle": lambda gpu: gpu // 100,
        "ComputeRunningProcesses": processes,
        "ComputeRunningProcesses_v2": processes,
        "ComputeRunningProcesses_v3": processes,
        "TotalEccErrors": lambda gpu, kind, counter: 0,
        "Temperature": lambda gpu, sensor: int(os.environ.get("FAKE_TEMPERATURE", 40)),
        "CurrentClocksEventReasons": lambda gpu: 32 if faulty and device.process.handle else 1,
        "CurrPcieLinkWidth": lambda gpu: 16,
        "MaxPcieLinkWidth": lambda gpu: 16,
        "RemappedRows": lambda gpu: (0, 0, 0, 0),
        "P2PStatus": lambda a, b, index: int(not machine.joined(a - 1, b - 1)),
        "TopologyCommonAncestor": lambda a, b: 50,
        "NvLinkState": link_state,
        "NvLinkErrorCounter": lambda gpu, link, counter: next(errors) * faulty,
        "TotalEnergyConsumption": lambda gpu: time.monotonic() * 100_000,
        "FieldValues": lambda gpu, fields: [Fields(nvmlReturn=0, value=Fields(ullVal=0))],
    }
    return (
        {name: unsupported for name in dir(pynvml) if name.startswith("nvmlDevice")}
        | {f"nvmlDeviceGet{name}": answer for name, answer in answers.items()}
        | {
            "nvmlInit": lambda: None,
            "nvmlDeviceIsMigDeviceHandle": lambda gpu: gpu >= 100,
            "nvmlSystemGetDriverVersion": lambda: "580.65.06",
            "nvmlSystemGetCudaDriverVersion": lambda: 13000,
        }
    )
