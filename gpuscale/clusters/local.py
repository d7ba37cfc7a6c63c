"""Clusters on this machine: LocalCUDACluster on GPUs, LocalCluster on cores."""

import logging
import socket
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dask

from gpuscale.model.errors import InputError
from gpuscale.model.spec import Spec

LOOPBACK = "127.0.0.1"


def dashboard_address(asked: str) -> str:
    """HOST:PORT, on loopback unless a host is named, and on a free port if that one is busy."""
    host, _, port = asked.rpartition(":")
    host = host or LOOPBACK
    if not port.isdigit() or int(port) > 65535:
        raise InputError(f"dashboard is {asked!r}, but should be like 127.0.0.1:8787.")
    try:
        socket.create_server((host, int(port))).close()
    except OSError:
        port = "0"
    return f"{host}:{port}"


def cuda_arguments(spec: Spec, transport: str, devices: tuple[str, ...]) -> dict[str, Any]:
    # Exactly the devices to use: given more, Dask-CUDA takes the lowest, not the first.
    arguments: dict[str, Any] = {
        "CUDA_VISIBLE_DEVICES": ",".join(devices),
        "device_memory_limit": spec.gpu.device_memory_limit,
    }
    if find_spec("rmm"):
        # Importing cuDF replaces CuPy's pool; with no RMM pool every allocation would be slow.
        arguments["rmm_pool_size"] = spec.gpu.rmm_pool_size
        if find_spec("cupy"):
            arguments["rmm_allocator_external_lib_list"] = ["cupy"]
    if spec.gpu.cudf_spill:
        arguments |= {"enable_cudf_spill": True, "cudf_spill_stats": 1}
    if transport != "tcp":
        # All three are given: one False alone turns the others on, and all False allows NVLink.
        arguments |= {
            "enable_tcp_over_ucx": True,
            "enable_nvlink": transport == "nvlink",
            "enable_infiniband": spec.ucx.infiniband,
        }
    return arguments


def local_cluster(
    spec: Spec, device: str, transport: str, workers: int, devices: tuple[str, ...], scratch: Path
) -> Any:
    address = dashboard_address(spec.dashboard)
    settings: dict[str, Any] = {
        # CUDA does not survive a fork.
        "distributed.worker.multiprocessing-method": "spawn" if device == "gpu" else "forkserver",
        "distributed.scheduler.allowed-failures": 0,
    }
    dask.config.set(settings)
    common = {
        "n_workers": workers,
        "threads_per_worker": spec.threads,
        "memory_limit": spec.memory_limit or "auto",
        "protocol": "tcp" if transport == "tcp" else "ucx",
        "host": LOOPBACK,
        "dashboard_address": address,
        "local_directory": str(scratch),
        "silence_logs": logging.WARNING,
    }
    if device == "gpu":
        from dask_cuda import LocalCUDACluster

        return LocalCUDACluster(**common, **cuda_arguments(spec, transport, devices))
    from distributed import LocalCluster

    return LocalCluster(processes=True, **common)
