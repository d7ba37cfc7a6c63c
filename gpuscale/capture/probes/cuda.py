"""This process's CUDA context, through the driver itself.

Going to the driver works for cuDF, CuPy, Numba and PyTorch alike, and never creates a context.
"""

import contextlib
import ctypes
import os
import uuid
from collections.abc import Iterator
from typing import Any


class CudaDriver:
    """Does nothing where there is no driver."""

    def __init__(self) -> None:
        self.library: Any
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError:
            self.library = None

    def succeeds(self, name: str, *arguments: Any) -> bool:
        function = getattr(self.library, name, None)
        return function is not None and function(*arguments) == 0

    def has_context(self) -> bool:
        """Whether this thread has used a GPU."""
        context = ctypes.c_void_p()
        return self.succeeds("cuCtxGetCurrent", ctypes.byref(context)) and bool(context.value)

    def devices_in_use(self) -> list[int]:
        """The devices on which any thread of this process has made a context."""
        count, flags, active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
        if not self.succeeds("cuDeviceGetCount", ctypes.byref(count)):  # CUDA was never started.
            return []
        state = ctypes.byref(flags), ctypes.byref(active)
        return [
            device
            for device in range(count.value)
            if self.succeeds("cuDevicePrimaryCtxGetState", device, *state) and active.value
        ]

    @contextlib.contextmanager
    def in_context(self) -> Iterator[bool]:
        """Lends the process's context to a thread that has none. Yields whether there is one."""
        if self.has_context():
            yield True
            return
        context, devices = ctypes.c_void_p(), self.devices_in_use()
        if not devices or not self.succeeds(
            "cuDevicePrimaryCtxRetain", ctypes.byref(context), devices[0]
        ):
            yield False
            return
        try:
            yield self.succeeds("cuCtxSetCurrent", context)
        finally:
            self.succeeds("cuCtxSetCurrent", None)
            self.succeeds("cuDevicePrimaryCtxRelease_v2", devices[0])

    def synchronize(self) -> None:
        """Wait for every stream."""
        with self.in_context() as present:
            if present:
                self.succeeds("cuCtxSynchronize")

    def wait_for_default_stream(self) -> None:
        with self.in_context() as present:
            if present:
                self.succeeds("cuStreamSynchronize", None)

    def copy_to_device(self, nbytes: int) -> bool:
        """Into memory of its own, which it frees again. Whether it succeeded."""
        target, size = ctypes.c_uint64(), ctypes.c_size_t(nbytes)
        with self.in_context() as present:
            if not (present and self.succeeds("cuMemAlloc_v2", ctypes.byref(target), size)):
                return False
            copied = self.succeeds("cuMemcpyHtoD_v2", target, bytes(nbytes), size)
            finished = copied and self.succeeds("cuCtxSynchronize")
            return self.succeeds("cuMemFree_v2", target) and finished

    def uuid_of(self, device: int) -> str | None:
        """A MIG instance has a UUID of its own, which this spells GPU-... too."""
        raw = ctypes.create_string_buffer(16)
        known = self.succeeds("cuDeviceGetUuid_v2", raw, device)
        return f"GPU-{uuid.UUID(bytes=raw.raw)}" if known else None

    def device_uuid(self) -> str | None:
        """The device that this thread, or else this process, is really bound to."""
        device = ctypes.c_int()
        with self.in_context() as present:
            if present and self.succeeds("cuCtxGetDevice", ctypes.byref(device)):
                return self.uuid_of(device.value)
        return None


def wait_for_device() -> None:
    """Block until this process's device is idle."""
    CudaDriver().synchronize()


def gpu_state() -> tuple[bool, bool, bool]:
    """Whether this worker is a GPU worker, its host has a CUDA driver, and that is a stand-in.

    Dask-CUDA's workers make their context at the start. A plain `dask worker` has none then.
    """
    driver = CudaDriver()
    return driver.has_context(), driver.library is not None, on_stand_ins()


def on_stand_ins() -> bool:
    """Whatever stands in for the NVIDIA driver sets this variable, so that results say so."""
    return bool(os.environ.get("GPUSCALE_STAND_IN"))
