"""Spilling, from a GPU to the host and from the host to disk."""

from typing import NamedTuple

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.device import cudf_spilled
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.setting import Setting
from gpuscale.core.spec import GpuOptions
from gpuscale.remedies.rule import Problem, Remedy, Tier, cures, finds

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


@finds(Cause.SPILL, sources="pydata/xarray#1832 dask/distributed#2602 xarray")
def compute_the_reduction_first(problem: Problem) -> Remedy | None:
    """Every chunk is kept until a reduction over all of them is known: compute that first."""
    evidence, operations, edges = problem.evidence, problem.operations, problem.trace["edges"]
    spilling = (
        sum(problem.account.causes[c] for c in (Cause.SPILL, Cause.PAUSED)) / problem.trace.slots
    )
    if not problem.matters(spilling):
        return None
    readers = np.bincount(edges["source"], minlength=len(evidence.start))
    reduced = (evidence.graph.width == 1) & (readers >= problem.enough_tasks)
    reduced &= operations.fed_by(np.ones(len(readers), dtype=bool))
    waiting = operations.fed_by(reduced)
    kept = operations.inputs_of(waiting) & ~reduced & (readers > 1)
    stalls = problem.trace["stalls"]
    spilled = stalls["nbytes"][stalls["kind"].isin(("spill-disk", "spill-host"))].sum()
    if operations.nbytes[kept].sum() < thresholds.MOSTLY * spilled or not kept.any():
        return None
    again = (evidence.inside[Cause.COMPUTE] + evidence.inside[Cause.DECODE])[kept].sum()
    return Remedy(
        f"The workers spill for {spilling / problem.account.seconds:.0%} of the run, because "
        f"{np.count_nonzero(kept)} chunks ({format_bytes(int(operations.nbytes[kept].sum()))}) "
        "all wait for one reduction over them.",
        "Compute the reduction first, as in x - x.mean().compute(), so that each chunk is read "
        "again instead of kept.",
        Change(
            frozenset({Cause.SPILL, Cause.PAUSED, Cause.DISPATCH}),
            added=float(again) / problem.trace.slots * thresholds.MOSTLY,
        ),
        operations.line_of(waiting * 1.0, "inputs"),
        assumed=True,
    )


@cures(Cause.SPILL, sources="dask-cuda")
def raise_the_spill_limit(problem: Problem) -> Remedy | None:
    """Dask-CUDA spills while the GPUs have room: raise `device_memory_limit`."""
    memory, usual = problem.context.gpu_memory, GpuOptions().device_memory_limit
    if not (memory and (seen := _dask_cuda_spilled(problem))):
        return None
    limit, room = memory.spill_limit_bytes or 0, memory.usable_bytes or 0
    if limit >= thresholds.LOW_SPILL_LIMIT * usual * room:
        return None
    seen += f" It starts at {format_bytes(limit)} of the {format_bytes(room)} that each has free."
    return Remedy(seen, "Raise that limit.", setting=Setting.DEVICE_MEMORY_LIMIT, value=usual)


@cures(Cause.SPILL, sources="rapidsai/dask-cuda#990 dask-cudf")
def let_cudf_spill(problem: Problem) -> Remedy | None:
    """Dask-CUDA spills cuDF frames: let cuDF do that, which waits until a GPU is full."""
    options, seen = problem.context.gpu, _dask_cuda_spilled(problem)
    if not (seen and _uses_cudf(problem)) or (options and options.cudf_spill):
        return None
    advice = "Let cuDF spill instead (enable_cudf_spill), which waits until a GPU is full."
    if not options:
        return Remedy(seen, advice, assumed=True)
    return Remedy(seen, advice, setting=Setting.CUDF_SPILL, value=True, assumed=True)


@cures(Cause.SPILL, sources="holoviz/datashader#332 dask-cudf")
def hold_less_on_the_gpus(problem: Problem) -> Remedy | None:
    """The GPUs run full: hold less at once, or use larger ones."""
    if not _spilling(problem).from_gpus:
        return None
    moved = int(cudf_spilled(problem.trace, "bytes").sum())
    amount = format_bytes(moved) if moved else "data"
    by_cudf = f"The GPUs ran full, and cuDF moved {amount} to the host and back."
    return Remedy(_dask_cuda_spilled(problem) or by_cudf, HOLD_LESS)


@cures(Cause.SPILL, Cause.PAUSED, sources="holoviz/datashader#332 dask-cudf")
def persist_less(problem: Problem) -> Remedy | None:
    """Data that is persisted spills, and is then used only once: leave out `persist`."""
    operations, sent, edges = (
        problem.operations,
        problem.trace["submissions"],
        problem.trace["edges"],
    )
    for number in sent.index[sent["call"] == "persist"]:
        own = operations.sent_by(sent.index[[number]])
        later = edges[own[edges["source"]] & ~own[edges["target"]]]
        size = int(operations.nbytes[later["source"].unique()].sum())
        limits = sum(worker.memory_limit or 0 for worker in problem.trace.info.workers)
        if later["source"].is_unique and size > thresholds.SMALL_SIDE * limits > 0:
            return Remedy(
                f"{format_bytes(size)} is persisted, so the workers spill, and is then used once.",
                "Leave out persist, so that each piece is used as soon as it is made.",
                place=operations.place(int(sent["frame"][number])),
            )
    return None


@cures(Cause.SPILL, Cause.PAUSED, tier=Tier.MACHINE, sources="dask")
def raise_the_memory_limit(problem: Problem) -> Remedy | None:
    """Workers spill or pause at their memory limit: raise it."""
    if not (limit := problem.trace.info.workers[0].memory_limit):
        return None
    seen = f"Workers outgrow their {format_bytes(limit)} of host memory."
    return Remedy(seen, "Give them twice that.", setting=Setting.MEMORY_LIMIT, value=2 * limit)


@cures(Cause.SPILL, Cause.PAUSED, tier=Tier.MACHINE, sources="dask")
def use_smaller_partitions(problem: Problem) -> Remedy:
    """Workers spill, and their limit is not known: hold less at once."""
    seen = f"Workers spill for {problem.share.seconds:.2f} s."
    return Remedy(seen, "Use smaller partitions, or devices with more memory.", assumed=True)
