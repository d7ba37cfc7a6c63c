"""Micro-benchmarks that run on a worker. Each reports its best of a few tries, per second."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

from gpuscale.capture.probes.page_cache import can_evict, evict

TRIES = 3


def _library(device: str) -> Any:
    return __import__("cupy" if device == "gpu" else "numpy")


def _rate(amount: float, action: Callable[[], object], device: str) -> float:
    times = []
    for _ in range(TRIES + 1):
        began = time.perf_counter()
        action()
        if device == "gpu":
            _library(device).cuda.Device().synchronize()
        times.append(time.perf_counter() - began)
    return amount / min(times[1:])


def memory_rate(device: str, nbytes: int) -> float:
    """Bytes read and written by a copy."""
    xp = _library(device)
    source, target = xp.ones(nbytes // 8), xp.ones(nbytes // 8)
    return _rate(2 * nbytes, lambda: xp.copyto(target, source), device)


def matmul_rates(device: str, side: int) -> dict[str, float]:
    xp = _library(device)
    rates = {}
    for dtype in ("float64", "float32", *(("float16",) if device == "gpu" else ())):
        a, b = xp.ones((side, side), dtype=dtype), xp.ones((side, side), dtype=dtype)
        rates[dtype] = _rate(2 * side**3, lambda a=a, b=b: xp.matmul(a, b), device)  # type: ignore[misc]
    return rates


def copy_rates(nbytes: int) -> dict[str, float]:
    import cupy
    import cupyx
    import numpy

    device = cupy.ones(nbytes, dtype="uint8")
    hosts = {
        "pageable": numpy.ones(nbytes, dtype="uint8"),
        "pinned": cupyx.zeros_pinned(nbytes, dtype="uint8"),
    }
    rates = {}
    for kind, host in hosts.items():
        rates[f"host_to_device_{kind}"] = _rate(nbytes, lambda h=host: device.set(h), "gpu")  # type: ignore[misc]
        rates[f"device_to_host_{kind}"] = _rate(nbytes, lambda h=host: device.get(out=h), "gpu")  # type: ignore[misc]
    return rates


def storage_rates(folder: str, nbytes: int) -> tuple[float | None, float]:
    """Sequential reads of a temporary file: with it dropped from the page cache, and in it."""
    path, block = (
        os.path.join(folder, f".gpuscale-calibration-{os.getpid()}"),
        bytearray(os.urandom(2**22)),
    )
    blocks = max(nbytes // len(block), 1)

    def read() -> None:
        with open(path, "rb", buffering=0) as file:
            while file.readinto(block):
                pass

    def read_cold() -> None:
        evict([path])
        read()

    try:
        with open(path, "wb") as file:
            file.writelines([block] * blocks)
        cold = _rate(blocks * len(block), read_cold, "cpu") if can_evict() else None
        return cold, _rate(blocks * len(block), read, "cpu")
    finally:
        with contextlib.suppress(OSError):
            os.remove(path)


def payload(device: str, nbytes: int) -> Any:
    """Random, so that nothing on the way can compress it."""
    return _library(device).random.random(max(nbytes // 8, 1))


def worker_name(dask_worker: Any) -> Any:
    return dask_worker.name


def receive(value: Any) -> None:
    pass
