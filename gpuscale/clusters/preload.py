"""Imported by the fork server only: what every CPU worker would otherwise import for itself."""

import gc
import importlib
import os
import sys

from gpuscale.clusters.hangs import prepare_for_hangs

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
