"""The calling thread's CUDA context, through the driver itself.

Going to the driver works for cuDF, CuPy, Numba and PyTorch alike, and never creates a context.
"""

import ctypes
import uuid
from typing import Any


class CudaDriver:
    """Does nothing where there is no driver."""

    def __init__(self) -> None:
        self.library: Any
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError:
            self.library = None

    def has_context(self) -> bool:
        """Whether this thread has used a GPU."""
        if self.library is None:
            return False
        context = ctypes.c_void_p()
        return self.library.cuCtxGetCurrent(ctypes.byref(context)) == 0 and bool(context.value)

    def synchronize(self) -> None:
        """Wait for every stream of this thread's context."""
        self.library.cuCtxSynchronize()

    def device_uuid(self) -> str | None:
        """The device that this thread is really bound to; a MIG instance has a UUID of its own."""
        device, raw = ctypes.c_int(), ctypes.create_string_buffer(16)
        if (
            not self.has_context()
            or self.library.cuCtxGetDevice(ctypes.byref(device))
            or self.library.cuDeviceGetUuid_v2(raw, device)
        ):
            return None
        return f"GPU-{uuid.UUID(bytes=raw.raw)}"


def wait_for_device() -> None:
    """Block until the calling thread's device is idle."""
    driver = CudaDriver()
    if driver.has_context():
        driver.synchronize()


def is_gpu_worker() -> bool:
    """Dask-CUDA creates each worker's context on its event loop, where `client.run` calls this."""
    return CudaDriver().has_context()
