"""The most GPU memory that a job has allocated. NVML cannot say: it counts a whole pool."""

import contextlib
import importlib
import sys
from typing import Any

OWN_ALLOCATORS = {"torch": "PyTorch", "jax": "JAX", "tensorflow": "TensorFlow"}
"""Libraries that allocate outside RMM and CuPy, by module."""


class PeakMemory:
    """Of RMM and of CuPy's own pool. Only for a process that has a context."""

    def __init__(self) -> None:
        self.in_cupy = 0
        self.rmm: Any = None
        self.hook: Any = None
        self.counting = contextlib.ExitStack()
        if "rmm" in sys.modules:
            with contextlib.suppress(Exception):  # A lost figure must not fail the trial.
                statistics = importlib.import_module("rmm.statistics")
                self.counting.enter_context(statistics.statistics())
                self.rmm = sys.modules["rmm"].mr.get_current_device_resource()

    def sample(self) -> None:
        """Call from a thread that is bound to the device: CuPy has a pool for each."""
        if "cupy" in sys.modules:
            with contextlib.suppress(Exception):
                used = sys.modules["cupy"].get_default_memory_pool().used_bytes()
                self.in_cupy = max(self.in_cupy, used)

    def watching(self) -> contextlib.AbstractContextManager[Any]:
        """Samples after each of this thread's allocations, or a task's temporaries would be missed."""
        hook = getattr(getattr(sys.modules.get("cupy"), "cuda", None), "MemoryHook", None)
        if hook is None:
            return contextlib.nullcontext()
        if self.hook is None:
            members = {"name": "gpuscale", "malloc_postprocess": lambda *_, **__: self.sample()}
            self.hook = type("Sampling", (hook,), members)
        return self.hook()

    def peak(self, unpacked: bool = False) -> int | None:
        """None if nothing was counted, or if a part of the job's memory cannot be.

        Without RMM, the arrays that Dask has `unpacked` after a transfer or a spill are Numba's.
        """
        if OWN_ALLOCATORS.keys() & sys.modules.keys() or (unpacked and not self.rmm):
            return None
        in_rmm = self.rmm.allocation_counts.peak_bytes if self.rmm else 0
        return int(in_rmm + self.in_cupy) or None

    def close(self) -> None:
        # RMM refuses to undo the counting if the job has since laid another resource over it.
        with contextlib.suppress(ValueError):
            self.counting.close()
