"""Made-up GPUs behind NVML and libcuda. Their figures are for tests only."""

import ctypes
import os
import sys
import threading
import time
import uuid
from types import SimpleNamespace as Fields

import pynvml

GIB = 2**30
context = threading.local()
kernels = Fields(done_at=0.0)


def gpu_uuid(index):
    return f"GPU-{uuid.UUID(int=index + 1)}"


def own_gpu():
    """CUDA binds to the first visible device."""
    return int(os.environ.get("FAKE_BOUND_TO") or os.environ.get("CUDA_VISIBLE_DEVICES", "0")[0])


def launch(seconds):
    """An asynchronous kernel: it returns at once."""
    context.current = True
    kernels.done_at = max(kernels.done_at, time.monotonic()) + seconds
    return DeviceArray()


def synchronize():
    time.sleep(max(kernels.done_at - time.monotonic(), 0))


class DeviceArray:
    def __reduce__(self):
        synchronize()  # As any copy off a device does.
        return DeviceArray, ()


class LibCuda:
    def cuCtxGetCurrent(self, pointer):
        pointer._obj.value = 1 if getattr(context, "current", False) else None
        return 0

    def cuCtxSynchronize(self):
        synchronize()
        return 0

    def cuCtxGetDevice(self, pointer):
        return 0

    def cuDeviceGetUuid_v2(self, buffer, device):
        buffer.raw = uuid.UUID(int=own_gpu() + 1).bytes
        return 0


class Device:
    def __init__(self, index=0):
        pass

    def set_current(self):
        context.current = True

    def sync(self):
        synchronize()


def unsupported(*arguments):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


def nvml_functions(count):
    """Handles are 1 + the index. Only GPUs of the same parity are joined by NVLink."""
    answers = {
        "Count": lambda: count,
        "HandleByIndex": lambda index: index + 1,
        "HandleByUUID": lambda name: uuid.UUID(name[4:]).int,
        "Index": lambda gpu: gpu - 1,
        "UUID": lambda gpu: gpu_uuid(gpu - 1),
        "Name": lambda gpu: "Stand-in GPU",
        "MemoryInfo": lambda gpu: Fields(total=16 * GIB, free=15 * GIB, used=GIB),
        "BAR1MemoryInfo": lambda gpu: Fields(bar1Total=16 * GIB),
        "CpuAffinity": lambda gpu, words: [2 ** min(os.cpu_count(), 63) - 1],
        "CudaComputeCapability": lambda gpu: (8, 0),
        "UtilizationRates": lambda gpu: Fields(gpu=50, memory=10),
        "MigMode": lambda gpu: [0, 0],
        "ComputeRunningProcesses": lambda gpu: [],
        "ComputeRunningProcesses_v2": lambda gpu: [],
        "ComputeRunningProcesses_v3": lambda gpu: [],
        "TotalEccErrors": lambda gpu, kind, counter: 0,
        "Temperature": lambda gpu, sensor: int(os.environ.get("FAKE_TEMPERATURE", 40)),
        "CurrentClocksEventReasons": lambda gpu: 1,
        "P2PStatus": lambda a, b, index: (a - b) % 2,
        "TopologyCommonAncestor": lambda a, b: 50,
        "NvLinkState": lambda gpu, link: int(link < 2),
        "NvLinkErrorCounter": lambda gpu, link, counter: 0,
        "TotalEnergyConsumption": lambda gpu: time.monotonic() * 100_000,
        "FieldValues": lambda gpu, fields: [Fields(nvmlReturn=0, value=Fields(ullVal=0))],
    }
    return (
        {name: unsupported for name in dir(pynvml) if name.startswith("nvmlDevice")}
        | {f"nvmlDeviceGet{name}": answer for name, answer in answers.items()}
        | {
            "nvmlInit": lambda: None,
            "nvmlSystemGetDriverVersion": lambda: "580.65.06",
            "nvmlSystemGetCudaDriverVersion": lambda: 13000,
        }
    )


class PatchOnImport:
    """Replaces the calls by which CUDA libraries reach the driver, once they are imported."""

    def find_spec(self, name, path, target=None):
        patches = {
            "cuda.core": {"Device": Device},
            "rmm": {"reinitialize": lambda **pool: None},
        }
        if name not in patches:
            return None
        found = (each.find_spec(name, path) for each in sys.meta_path if each is not self)
        if spec := next(filter(None, found), None):
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (
                load(module),
                vars(module).update(patches[name]),
            )
        return spec


def install(put):
    for name, function in nvml_functions(int(os.environ.get("FAKE_GPUS", 2))).items():
        put(pynvml, name, function)

    class Library(ctypes.CDLL):
        def __new__(cls, name=None, *arguments, **options):
            ours = name == "libcuda.so.1" and not arguments and not options
            return LibCuda() if ours else super().__new__(cls)

    put(ctypes, "CDLL", Library)
    put(sys, "meta_path", [PatchOnImport(), *sys.meta_path])
