"""Spilling, from a GPU to the host and from the host to disk."""

from typing import NamedTuple

from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.device import cudf_spilled
from gpuscale.analysis.remedies.rule import Problem, Remedy, cures
from gpuscale.model.causes import Cause
from gpuscale.model.setting import Setting
from gpuscale.model.spec import GpuOptions

HOLD_LESS = (
    "Hold less at once (fewer columns, smaller partitions, less persisted), or use GPUs with more "
    "memory."
)


class Spilling(NamedTuple):
    """Seconds, by who spilled."""

    by_cudf: float
    by_dask_cuda: float
    to_disk: float

    @property
    def from_gpus(self) -> bool:
        """Whether the GPUs' memory is a larger trouble than the host's."""
        return self.by_cudf + self.by_dask_cuda > self.to_disk


def _uses_cudf(problem: Problem) -> bool:
    workers = problem.trace.info.workers
    return any(name.startswith("cudf.") for worker in workers for name in worker.result_types)


def _spilling(problem: Problem) -> Spilling:
    stalls = problem.trace["stalls"]

    def seconds(tier: str) -> float:
        moves = stalls[stalls["kind"].isin((f"spill-{tier}", f"unspill-{tier}"))]
        return float((moves["stop"] - moves["start"]).sum())

    sampled = float(problem.account.inside[Cause.SPILL].sum()) * _uses_cudf(problem)
    by_cudf = max(float(cudf_spilled(problem.trace, "seconds").sum()), sampled)
    # A move from the device includes the move to disk that it forces.
    return Spilling(by_cudf, max(seconds("host") - seconds("disk"), 0), seconds("disk"))


def _dask_cuda_spilled(problem: Problem) -> str | None:
    """A sentence on Dask-CUDA's spilling, if that is the largest part."""
    spilling, stalls = _spilling(problem), problem.trace["stalls"]
    if not spilling.from_gpus or spilling.by_cudf > spilling.by_dask_cuda:
        return None
    moved = int(stalls["nbytes"][stalls["kind"] == "spill-host"].sum())
    return f"Dask-CUDA spilled {format_bytes(moved)} from the GPUs to the host."


@cures(Cause.SPILL)
def raise_the_spill_limit(problem: Problem) -> Remedy | None:
    memory, usual = problem.context.gpu_memory, GpuOptions().device_memory_limit
    if not (memory and (seen := _dask_cuda_spilled(problem))):
        return None
    limit, room = memory.spill_limit_bytes or 0, memory.usable_bytes or 0
    if limit >= thresholds.LOW_SPILL_LIMIT * usual * room:
        return None
    text = (
        f"{seen} It starts at {format_bytes(limit)} of the {format_bytes(room)} that each has "
        "free. Raise that limit."
    )
    return Remedy(text, Setting.DEVICE_MEMORY_LIMIT, usual)


@cures(Cause.SPILL)
def let_cudf_spill(problem: Problem) -> Remedy | None:
    options, seen = problem.context.gpu, _dask_cuda_spilled(problem)
    if not (seen and _uses_cudf(problem)) or (options and options.cudf_spill):
        return None
    text = f"{seen} Let cuDF spill instead (enable_cudf_spill), which waits until a GPU is full."
    return Remedy(text, Setting.CUDF_SPILL, True) if options else Remedy(text)


@cures(Cause.SPILL)
def hold_less_on_the_gpus(problem: Problem) -> Remedy | None:
    if not _spilling(problem).from_gpus:
        return None
    moved = int(cudf_spilled(problem.trace, "bytes").sum())
    amount = format_bytes(moved) if moved else "data"
    by_cudf = f"The GPUs ran full, and cuDF moved {amount} to the host and back."
    return Remedy(f"{_dask_cuda_spilled(problem) or by_cudf} {HOLD_LESS}")


@cures(Cause.SPILL, Cause.PAUSED)
def raise_the_memory_limit(problem: Problem) -> Remedy | None:
    if not (limit := problem.trace.info.workers[0].memory_limit):
        return None
    text = f"Workers outgrow their {format_bytes(limit)} of host memory. Give them twice that."
    return Remedy(text, Setting.MEMORY_LIMIT, 2 * limit)


@cures(Cause.SPILL, Cause.PAUSED)
def use_smaller_partitions(problem: Problem) -> Remedy:
    return Remedy("Workers spill. Use smaller partitions, or devices with more memory.")
