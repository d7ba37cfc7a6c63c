"""Whether each GPU is fit to measure on. Only what would spoil a sweep fails."""

from collections.abc import Iterator, Sequence

from dask.utils import format_bytes

from gpuscale.core.finding import Check
from gpuscale.core.hardware import Gpu, GpuMemory
from gpuscale.run.preflight.health import BUSY, each_gpu, health_checks
from gpuscale.run.preflight.memory import LEAST_FREE_BYTES, least_free

LEAVE_OUT = "leave the GPU out with gpu.devices."


def _capability(gpus: Sequence[Gpu], cuda_build: int) -> Check:
    least = (7, 5) if cuda_build >= 13 else (7, 0)
    older = "CUDA 12 still supports 7.0: install the cu12 extra in a new environment. "
    return each_gpu(
        gpus,
        "compute capability",
        "compute_capability",
        lambda found: found >= least,
        f"{least[0]}.{least[1]} or newer, for CUDA {cuda_build}",
        older * (cuda_build >= 13) + f"Use a newer card, or {LEAVE_OUT}",
        shown=lambda found: f"{found[0]}.{found[1]}",
    )


def _neighbours(gpus: Sequence[Gpu]) -> Check:
    """An idle process, such as a notebook, only holds memory, and the pool leaves it that."""
    in_the_way = any(
        gpu.utilization is None or gpu.utilization > BUSY or gpu.compute_mode == "exclusive"
        for gpu in gpus
        if gpu.other_processes
    )
    fix = f"Stop them, or {LEAVE_OUT}"
    if not in_the_way:
        fix = "They are idle now; if they compute during the sweep, its times will be too long."
    return each_gpu(
        gpus, "other processes", "other_processes", lambda n: n == 0, "0", fix, in_the_way
    )


def _compute_mode(gpus: Sequence[Gpu]) -> Check:
    """The client needs a context too, to build cuDF and CuPy graphs and to speak UCX."""
    modes = [gpu.compute_mode for gpu in gpus]
    stuck = "prohibited" in modes or modes == ["exclusive"]
    fix = "As root: nvidia-smi -c DEFAULT."
    if modes == ["exclusive"]:
        fix += " With --ignore-checks the client gets no GPU, which only some jobs over TCP can do."
    elif not stuck:
        fix = "The client cannot share such a GPU with a worker, so it takes another."
    expected = "default, so that the client can share a GPU with a worker"
    return each_gpu(
        gpus, "compute mode", "compute_mode", lambda m: m == "default", expected, fix, stuck
    )


def _free_memory(gpus: Sequence[Gpu], memory: GpuMemory) -> Check:
    pool, free = (memory.pool_bytes or 0) * memory.workers_per_gpu, least_free(gpus)
    fix = f"Free it (a notebook's kernel keeps its memory until it is restarted), or {LEAVE_OUT}"
    if free is not None and free >= LEAST_FREE_BYTES:
        fix = "Lower gpu.rmm_pool_size, or give it as a share of the free memory, such as 0.85."
    needed = max(LEAST_FREE_BYTES, pool)
    return each_gpu(
        gpus,
        "free memory",
        "free_bytes",
        lambda found: found >= needed,
        f"at least {format_bytes(needed)}"
        + f", the RMM pool{'s' * (memory.workers_per_gpu > 1)}" * (needed == pool),
        fix,
        shown=format_bytes,
    )


def gpu_checks(gpus: Sequence[Gpu], cuda_build: int, memory: GpuMemory) -> Iterator[Check]:
    yield _capability(gpus, cuda_build)
    yield _compute_mode(gpus)
    yield _neighbours(gpus)
    yield _free_memory(gpus, memory)
    yield from health_checks(gpus)
