"""The cures that are particular to GPUs. Each gives None without its evidence."""

from dask.utils import format_bytes

from gpuscale.analysis.changes import Change, Knobs
from gpuscale.analysis.device import cudf_spilled, share_behind_kernels
from gpuscale.model.spec import GpuOptions
from gpuscale.model.trace import Trace

HOLD_LESS = "hold less at once (fewer columns, smaller partitions, less persisted), or use "
HOLD_LESS += "GPUs with more memory"


def shorten_kernels(trace: Trace) -> Change | None:
    if (share := share_behind_kernels(trace)) <= 0.5:
        return None
    return Change(
        f"for {share:.0%} of their time they queue behind running kernels, as they would on any "
        "transport, so make the tasks beside them shorter, with smaller chunks or partitions"
    )


def avoid_host_staging(trace: Trace, knobs: Knobs) -> Change | None:
    """For large transfers."""
    if not any(worker.sends_through_host for worker in trace.info.workers):
        return None
    text = "TCP copies each from the GPU to the host and back, so "
    if knobs.nvlink_present:
        return Change(text + "send them over NVLink", "transport", "nvlink")
    if knobs.gpu is None:
        return Change(text + "start the cluster with UCX, and with NVLink if its GPUs have it")
    return Change(
        text + "try UCX, which overlaps those copies with sending. No NVLink joins these GPUs, so "
        "it can win only a part of the time",
        "transport",
        "ucx",
    )


def _seconds(trace: Trace, tier: str) -> float:
    stalls = trace["stalls"]
    moves = stalls[stalls["kind"].isin((f"spill-{tier}", f"unspill-{tier}"))]
    return float((moves["stop"] - moves["start"]).sum())


def avoid_device_spill(trace: Trace, knobs: Knobs, in_tasks: float) -> Change | None:
    """None if the host's own memory is the larger trouble. `in_tasks` is spilling sampled there."""
    uses_cudf = any(t.startswith("cudf.") for w in trace.info.workers for t in w.result_types)
    by_cudf = max(float(cudf_spilled(trace, "seconds").sum()), in_tasks * uses_cudf)
    # A move from the device includes the move to disk that it forces.
    to_disk = _seconds(trace, "disk")
    by_dask_cuda = max(_seconds(trace, "host") - to_disk, 0)
    if by_cudf + by_dask_cuda <= to_disk:
        return None
    if by_cudf > by_dask_cuda:
        moved = int(cudf_spilled(trace, "bytes").sum())
        amount = f" {format_bytes(moved)}" * bool(moved)
        return Change(
            f"The GPUs ran full, and cuDF moved{amount} to the host and back; {HOLD_LESS}"
        )
    stalls, memory = trace["stalls"], knobs.gpu_memory
    moved = int(stalls["nbytes"][stalls["kind"] == "spill-host"].sum())
    text = f"Dask-CUDA spilled {format_bytes(moved)} from the GPUs to the host; "
    usual = GpuOptions().device_memory_limit
    if memory and (memory.spill_limit_bytes or 0) < 0.9 * usual * (memory.usable_bytes or 0):
        limit, room = (
            format_bytes(n or 0) for n in (memory.spill_limit_bytes, memory.usable_bytes)
        )
        text += f"it starts at {limit} of the {room} that each has free, so raise that limit"
        return Change(text, "gpu.device_memory_limit", usual)
    if uses_cudf and not (knobs.gpu and knobs.gpu.cudf_spill):
        text += "let cuDF spill instead (enable_cudf_spill), which waits until a GPU is full"
        return Change(text, "gpu.cudf_spill", True) if knobs.gpu else Change(text)
    return Change(text + HOLD_LESS)
