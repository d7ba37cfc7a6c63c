"""Clusters on this machine: LocalCUDACluster on GPUs, LocalCluster on cores."""

import logging
import os
import socket
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dask

from gpuscale.core.errors import InputError
from gpuscale.run.clusters import loopback
from gpuscale.run.clusters.environment import VERBOSE
from gpuscale.run.clusters.request import ClusterRequest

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


def ucx_protocol() -> str:
    """Before RAPIDS 25.10, distributed-ucxx served only `ucxx`, and `ucx` meant ucx-py."""
    served = metadata.entry_points(group="distributed.comm.backends").names
    return "ucxx" if "ucxx" in served and "ucx" not in served else "ucx"


def on_loopback(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a local cluster that speaks UCX, with which no other host can reach it."""
    loopback.confine_listeners()
    preload = options.get("preload") or dask.config.get("distributed.worker.preload")
    return options | {
        "preload": [loopback.PRELOAD, *([preload] if isinstance(preload, str) else preload)]
    }


def _memory_arguments(request: ClusterRequest) -> dict[str, Any]:
    memory = request.memory
    assert memory is not None
    arguments: dict[str, Any] = {"device_memory_limit": memory.spill_limit_bytes}
    if memory.pool_bytes and find_spec("rmm"):
        # Importing cuDF replaces CuPy's pool; with no RMM pool every allocation would be slow.
        arguments["rmm_pool_size"] = memory.pool_bytes
        if find_spec("cupy"):
            arguments["rmm_allocator_external_lib_list"] = ["cupy"]
    if request.spec.gpu.cudf_spill:
        arguments |= {"enable_cudf_spill": True, "cudf_spill_stats": 1}
    if any(device.startswith("MIG-") for device in request.devices):
        # Left to build this store, Dask-CUDA asks for the parent's memory, which a container may not.
        from dask_cuda.device_host_file import DeviceHostFile
        from distributed.system import MEMORY_LIMIT

        host = request.spec.memory_limit or MEMORY_LIMIT // request.workers
        limits = {"device_memory_limit": memory.spill_limit_bytes, "memory_limit": host}
        arguments["data"] = (DeviceHostFile, limits)
    return arguments


def cuda_arguments(request: ClusterRequest) -> dict[str, Any]:
    # Exactly the devices to use: given more, Dask-CUDA takes the lowest, not the first.
    arguments = {"CUDA_VISIBLE_DEVICES": ",".join(request.devices), **_memory_arguments(request)}
    if request.transport != "tcp":
        # All three are given: one False alone turns the others on, and all False allows NVLink.
        arguments |= {
            "enable_tcp_over_ucx": True,
            "enable_nvlink": request.transport == "nvlink",
            "enable_infiniband": request.spec.ucx.infiniband,
        }
    return arguments


def local_cluster(request: ClusterRequest, scratch: Path) -> Any:
    spec, on_gpus = request.spec, request.device == "gpu"
    address = dashboard_address(spec.dashboard)
    settings: dict[str, Any] = {
        # CUDA does not survive a fork.
        "distributed.worker.multiprocessing-method": "spawn" if on_gpus else "forkserver",
        "distributed.scheduler.allowed-failures": 0,
    }
    dask.config.set(settings)
    common: dict[str, Any] = {
        "n_workers": request.workers,
        "threads_per_worker": spec.threads,
        "memory_limit": spec.memory_limit or "auto",
        "protocol": "tcp" if request.transport == "tcp" else ucx_protocol(),
        "host": LOOPBACK,
        "dashboard_address": address,
        "local_directory": str(scratch),
        "silence_logs": logging.INFO if os.environ.get(VERBOSE) else logging.WARNING,
        **request.options,
    }
    if isinstance(common.get("preload"), str):  # Dask-CUDA adds its own to the list.
        common["preload"] = [common["preload"]]
    if request.transport != "tcp" and not spec.expose_ucx:
        common = on_loopback(common)
    if on_gpus and spec.workers_per_gpu > 1:
        from gpuscale.run.clusters.shared_gpus import SharedGpuCluster

        return SharedGpuCluster(spec.workers_per_gpu, **common, **cuda_arguments(request))
    if on_gpus:
        from dask_cuda import LocalCUDACluster

        return LocalCUDACluster(**common, **cuda_arguments(request))
    from distributed import LocalCluster

    return LocalCluster(processes=True, **common)
