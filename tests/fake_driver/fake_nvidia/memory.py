"""RMM's memory resources and buffers, on host memory. `rmm.statistics` runs on top, unchanged."""

import ctypes
import weakref
from types import SimpleNamespace

import numpy as np

from . import device
from .machines import this_machine, total_and_free


class Resource:
    def __init__(self, upstream=None, callback=None):
        self.upstream = upstream

    def change(self, nbytes):
        if self.upstream:
            self.upstream.change(nbytes)


class Statistics(Resource):
    now = peak = 0

    def change(self, nbytes):
        super().change(nbytes)
        self.now += nbytes
        self.peak = max(self.peak, self.now)

    @property
    def allocation_counts(self):
        return SimpleNamespace(current_bytes=self.now, peak_bytes=self.peak)


current = SimpleNamespace(resource=Resource())


def allocate(owner, nbytes):
    """Count `nbytes` as device memory for as long as `owner` lives."""
    device.touch()
    current.resource.change(nbytes)
    weakref.finalize(owner, current.resource.change, -nbytes).atexit = False


def reinitialize(*, initial_pool_size, **options):
    device.touch()
    _, free = total_and_free(this_machine(), device.process.handle)
    if initial_pool_size > free:
        raise MemoryError(f"std::bad_alloc: out_of_memory: a pool of {initial_pool_size} bytes")
    device.process.pool = initial_pool_size
    device.log("pools", handle=device.process.handle, bytes=initial_pool_size)
    current.resource = Resource()


class DeviceBuffer:
    """Its pointer is a real one, to host memory, so that the real UCX can send from it."""

    def __init__(self, *, ptr=0, size=0):
        self._host, self.size, self.nbytes = np.empty(size, "u1"), size, size
        allocate(self._host, size)
        if ptr:
            ctypes.memmove(self._host.ctypes.data, ptr, size)
            device.copy(size, device.TO_DEVICE)

    @property
    def __cuda_array_interface__(self):
        return dict(self._host.__array_interface__)


def patch_rmm(rmm):
    rmm.reinitialize, rmm.DeviceBuffer = reinitialize, DeviceBuffer
    rmm.mr.get_current_device_resource = lambda: current.resource
    rmm.mr.set_current_device_resource = lambda resource: setattr(current, "resource", resource)
    rmm.mr.StatisticsResourceAdaptor = Statistics
    rmm.mr.FailureCallbackResourceAdaptor = type("FailureCallback", (Resource,), {})
