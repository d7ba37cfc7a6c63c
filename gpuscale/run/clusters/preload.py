"""Imported by the fork server only: what every CPU worker would otherwise import for itself."""

import ctypes
import gc
import importlib
import multiprocessing.forkserver
import os
import sys
from typing import Any

from gpuscale.capture.probes.process_state import RUNS_USERS_CODE
from gpuscale.run.clusters.hangs import prepare_for_hangs

_MODULES = (
    "distributed",
    "distributed.shuffle",
    "dask.array",
    "dask.dataframe",
    "numpy.random",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "scipy.sparse",
)
_SERVER = os.getpid()


def _prepare_worker() -> None:
    if os.getppid() == _SERVER:  # Not a process that a task forks.
        prepare_for_hangs()


_serve = multiprocessing.forkserver._serve_one  # type: ignore[attr-defined]


def _serve_and_exit(*arguments: Any) -> int:
    """A forked process skips Python's shutdown, which flushes the files that its tasks left open."""
    status = _serve(*arguments)
    if os.environ.get(RUNS_USERS_CODE):
        ctypes.pythonapi.Py_Exit(status)
    return status


multiprocessing.forkserver._serve_one = _serve_and_exit  # type: ignore[attr-defined]

# dask.array imports CuPy if it can, and a CUDA library must not be loaded before a fork.
sys.modules["cupy"] = None  # type: ignore[assignment]
gc.disable()
try:
    for _name in _MODULES:
        importlib.import_module(_name)
finally:
    del sys.modules["cupy"]

# Otherwise every worker would draw the same "random" numbers.
os.register_at_fork(after_in_child=sys.modules["numpy.random"].seed)
os.register_at_fork(after_in_child=_prepare_worker)
gc.freeze()
gc.enable()
