"""Time in waiting for other workers' data."""

from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.device import share_behind_kernels
from gpuscale.analysis.remedies.rule import Problem, Remedy, cures
from gpuscale.model.causes import Cause
from gpuscale.model.setting import Setting
from gpuscale.model.units import plural

WAITS = (Cause.TRANSFER, Cause.SHUFFLE)
THROUGH_HOST = "TCP copies each from the GPU to the host and back."


def _shuffled(problem: Problem) -> str | None:
    """A sentence on the P2P shuffle, if it moved most of the data."""
    nbytes = problem.trace.shuffled_bytes
    if nbytes <= problem.trace["transfers"]["nbytes"].sum():
        return None
    return f"A P2P shuffle moved {format_bytes(int(nbytes))}."


def _moved(problem: Problem) -> str:
    sizes = problem.trace["transfers"]["nbytes"]
    return f"{plural(len(sizes), 'transfer')} moved {format_bytes(int(sizes.sum()))}."


def _large(problem: Problem) -> bool:
    return problem.trace["transfers"]["nbytes"].mean() >= thresholds.LARGE_MESSAGE


def _staged(problem: Problem) -> bool:
    return _large(problem) and any(w.sends_through_host for w in problem.trace.info.workers)


@cures(*WAITS)
def shuffle_on_the_gpus(problem: Problem) -> Remedy | None:
    if problem.context.device != "gpu" or not (seen := _shuffled(problem)):
        return None
    return Remedy(f"{seen} Shuffle by tasks, which stays on the GPUs.", Setting.SHUFFLE, "tasks")


@cures(*WAITS)
def shuffle_less(problem: Problem) -> Remedy | None:
    if not (seen := _shuffled(problem)):
        return None
    return Remedy(f"{seen} Drop rows and columns before it, or use a faster link.")


@cures(*WAITS)
def move_less_data(problem: Problem) -> Remedy | None:
    """For transfers of unknown size. The rules after it can quote sizes."""
    sizes = problem.trace["transfers"]["nbytes"]
    if len(sizes) and sizes.notna().all():
        return None
    return Remedy("Workers wait for each other's data. Move less of it, or use a faster link.")


@cures(*WAITS)
def shorten_kernels(problem: Problem) -> Remedy | None:
    if (share := share_behind_kernels(problem.trace)) <= thresholds.BEHIND_KERNELS:
        return None
    return Remedy(
        f"{_moved(problem)} For {share:.0%} of that time a copy queued behind running kernels, as "
        "it would on any transport. Make the tasks shorter, with smaller chunks or partitions."
    )


@cures(*WAITS)
def send_fewer_messages(problem: Problem) -> Remedy | None:
    if problem.trace["transfers"]["nbytes"].mean() >= thresholds.SMALL_MESSAGE:
        return None
    return Remedy(
        f"{_moved(problem)} Messages this small cost latency and packing, which a faster "
        "transport does not cure. Send fewer, or make them cheaper to serialise."
    )


@cures(*WAITS)
def use_nvlink(problem: Problem) -> Remedy | None:
    context = problem.context
    if not (context.nvlink_present and context.transport != "nvlink" and _large(problem)):
        return None
    seen = _moved(problem) + f" {THROUGH_HOST}" * _staged(problem)
    return Remedy(f"{seen} Send the data over NVLink.", Setting.TRANSPORT, "nvlink")


@cures(*WAITS)
def start_with_ucx(problem: Problem) -> Remedy | None:
    """For a cluster that is not gpuscale's own, so that there is no setting to change."""
    if problem.context.gpu or not _staged(problem):
        return None
    return Remedy(
        f"{_moved(problem)} {THROUGH_HOST} Start the cluster with UCX, and with NVLink if its "
        "GPUs have it."
    )


@cures(*WAITS)
def use_ucx(problem: Problem) -> Remedy | None:
    if not _staged(problem):
        return None
    text = (
        f"{_moved(problem)} {THROUGH_HOST} Try UCX, which overlaps those copies with sending. No "
        "NVLink joins these GPUs, so it can win only a part of the time."
    )
    return Remedy(text, Setting.TRANSPORT, "ucx")


@cures(*WAITS)
def reduce_before_sending(problem: Problem) -> Remedy:
    return Remedy(
        f"{_moved(problem)} Reduce the data where it lies before combining it, or use a faster link."
    )
