"""Starts the fork server from which CPU workers come, with their imports already done.

This module imports nothing heavy, so that the server and the driver can import side by side.
"""

import multiprocessing.forkserver
import os
from pathlib import Path
from typing import Any

# What Dask's nanny sets before it spawns a worker. A forked worker would get them too late.
WORKER_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_TRIM_THRESHOLD_": "65536",
}


def start_forkserver(scratch: Path) -> None:
    import dask.config

    # For the server's socket. Its own folder is removed only at an orderly exit, which we skip.
    multiprocessing.current_process()._config["tempdir"] = str(scratch)  # type: ignore[attr-defined]
    before = dict(os.environ)
    configured = dask.config.get("distributed.nanny.pre-spawn-environ", {})
    os.environ.update(WORKER_VARIABLES)
    os.environ.update({k.upper(): str(v) for k, v in configured.items() if v is not None})
    os.environ.setdefault("PYTHONHASHSEED", "6640")
    multiprocessing.forkserver.set_forkserver_preload(["gpuscale.run.clusters.preload"])
    multiprocessing.forkserver.ensure_running()
    os.environ.clear()
    os.environ.update(before)


def forkserver_address() -> dict[str, Any]:
    """What another process needs to get its workers from this one's server, if there is one."""
    server = vars(multiprocessing.forkserver._forkserver)
    return {k: v for k, v in server.items() if v and k.endswith(("_address", "_authkey"))}


def share_forkserver(address: dict[str, Any]) -> None:
    """Use that server. Its own process keeps it alive, so any open file serves as our lifeline."""
    lifeline = os.open(os.devnull, os.O_WRONLY)
    server = vars(multiprocessing.forkserver._forkserver)
    server.update(address, _forkserver_alive_fd=lifeline, ensure_running=lambda: None)
