"""How much GPU memory each worker takes.

Dask-CUDA is given bytes. It would take a share of GPU 0's total memory, or of a MIG instance's parent.
"""

from collections.abc import Sequence

from gpuscale.core.hardware import Gpu, GpuMemory
from gpuscale.core.spec import GpuOptions

CONTEXT_BYTES = 2**30
"""Left for the worker's CUDA context and the client's, which lie outside any pool: half for each."""
LEAST_FREE_BYTES = 2 * CONTEXT_BYTES
ALIGNMENT = 256


def least_free(gpus: Sequence[Gpu]) -> int | None:
    return min((gpu.free_bytes for gpu in gpus if gpu.free_bytes is not None), default=None)


def plan_memory(options: GpuOptions, gpus: Sequence[Gpu], workers_per_gpu: int = 1) -> GpuMemory:
    """The same throughout a sweep, so that its clusters differ in nothing but their number of workers."""
    free = least_free(gpus)
    # Under --ignore-checks a card may be nearly full; it still gets a pool that fits.
    contexts = CONTEXT_BYTES * (workers_per_gpu + 1) // 2
    usable = None if free is None else max(free - contexts, free // 2) // workers_per_gpu

    def in_bytes(size: float | None) -> int | None:
        if size is None or size > 1:
            return None if size is None else int(size)
        return int(size * usable) // ALIGNMENT * ALIGNMENT if usable else None

    return GpuMemory(
        usable_bytes=usable,
        workers_per_gpu=workers_per_gpu,
        pool_bytes=in_bytes(options.rmm_pool_size),
        spill_limit_bytes=in_bytes(options.device_memory_limit),
    )
