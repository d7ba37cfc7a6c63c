"""Whether each GPU is fit to measure on. Only what would spoil a sweep fails."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dask.utils import format_bytes

from gpuscale.model.finding import Check
from gpuscale.model.hardware import Gpu, GpuMemory
from gpuscale.preflight.memory import LEAST_FREE_BYTES, least_free

HOTTEST_C = 85
SLOWED_BITS = 8 | 32 | 64 | 128
BUSY = 0.05
"""Above this utilisation, another process on the GPU is computing."""
LEAVE_OUT = "leave the GPU out with gpu.devices."
REPLACE = f"Ask the provider for another machine, or {LEAVE_OUT}"


def _each(
    gpus: Sequence[Gpu],
    name: str,
    field: str,
    good: Callable[[Any], bool],
    expected: str,
    fix: str,
    integrity: bool = True,
    shown: Callable[[Any], str] = str,
) -> Check:
    values = {gpu.index: getattr(gpu, field) for gpu in gpus}
    bad = {index: v for index, v in values.items() if v is not None and not good(v)}
    observed = ", ".join(
        f"GPU {index}: {'not reported' if value is None else shown(value)}"
        for index, value in (bad or values).items()
    )
    state = False if bad else None if None in values.values() else True
    return Check.judging(name, state, expected, observed, fix if bad else "", integrity)


def _capability(gpus: Sequence[Gpu], cuda_build: int) -> Check:
    least = (7, 5) if cuda_build >= 13 else (7, 0)
    older = "CUDA 12 still supports 7.0: install the cu12 extra in a new environment. "
    return _each(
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
    return _each(gpus, "other processes", "other_processes", lambda n: n == 0, "0", fix, in_the_way)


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
    return _each(
        gpus, "compute mode", "compute_mode", lambda m: m == "default", expected, fix, stuck
    )


def _free_memory(gpus: Sequence[Gpu], memory: GpuMemory) -> Check:
    pool, free = memory.pool_bytes or 0, least_free(gpus)
    fix = f"Free it (a notebook's kernel keeps its memory until it is restarted), or {LEAVE_OUT}"
    if free is not None and free >= LEAST_FREE_BYTES:
        fix = "Lower gpu.rmm_pool_size, or give it as a share of the free memory, such as 0.85."
    needed = max(LEAST_FREE_BYTES, pool)
    return _each(
        gpus,
        "free memory",
        "free_bytes",
        lambda found: found >= needed,
        f"at least {format_bytes(needed)}" + ", the RMM pool" * (needed == pool),
        fix,
        shown=format_bytes,
    )


def gpu_checks(gpus: Sequence[Gpu], cuda_build: int, memory: GpuMemory) -> Iterator[Check]:
    yield _capability(gpus, cuda_build)
    yield _compute_mode(gpus)
    yield _neighbours(gpus)
    yield _free_memory(gpus, memory)
    yield _each(
        gpus, "uncorrectable ECC errors", "uncorrected_ecc_errors", lambda n: n == 0, "0", REPLACE
    )
    yield _each(
        gpus,
        "NVLink errors",
        "nvlink_errors",
        lambda n: n == 0,
        "0 since the driver was loaded",
        "A few old ones do no harm. A trial in which they grow is flagged.",
        integrity=False,
    )
    cool = "Let the GPU cool, and check the airflow."
    yield _each(
        gpus,
        "temperature",
        "temperature_c",
        lambda c: c <= HOTTEST_C,
        "at most 85 C",
        cool,
        shown="{} C".format,
    )
    yield _each(
        gpus,
        "throttling",
        "throttle_reasons",
        lambda bits: not bits & SLOWED_BITS,
        "no hardware, heat or power-brake bit (8, 32, 64, 128)",
        "Check cooling and power: nvidia-smi -q -d PERFORMANCE",
        shown=lambda bits: f"bits {bits & SLOWED_BITS}" if bits & SLOWED_BITS else "none",
    )
