"""Time in waiting for other workers' data."""

from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.device import share_behind_kernels
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.setting import Setting
from gpuscale.core.units import plural
from gpuscale.remedies.rule import Problem, Remedy, cures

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


@cures(*WAITS, sources="dask-cudf")
def shuffle_on_the_gpus(problem: Problem) -> Remedy | None:
    """A P2P shuffle takes GPU data through the host: shuffle by tasks."""
    if problem.context.device != "gpu" or not (seen := _shuffled(problem)):
        return None
    advice = "Shuffle by tasks, which stays on the GPUs."
    return Remedy(seen, advice, setting=Setting.SHUFFLE, value="tasks", assumed=True)


@cures(*WAITS, sources="dataframe")
def shuffle_less(problem: Problem) -> Remedy | None:
    """Tasks wait for a P2P shuffle's data: drop rows and columns before it."""
    if not (seen := _shuffled(problem)):
        return None
    return Remedy(seen, "Drop rows and columns before it, or use a faster link.", assumed=True)


@cures(*WAITS, sources="efficiency")
def move_less_data(problem: Problem) -> Remedy | None:
    """A task stream shows long transfers, of unknown size: move less."""
    transfers = problem.trace["transfers"]
    if transfers.empty or transfers["nbytes"].notna().all():
        return None
    seen = f"Workers wait {problem.share.seconds:.2f} s for {plural(len(transfers), 'transfer')}."
    return Remedy(seen, "Move less data, or use a faster link.", assumed=True)


@cures(*WAITS, sources="dask-cudf")
def shorten_kernels(problem: Problem) -> Remedy | None:
    """Transfers queue behind running kernels: make the tasks shorter."""
    if (share := share_behind_kernels(problem.trace)) <= thresholds.BEHIND_KERNELS:
        return None
    # The replay has no queue for a GPU, so the account must say what it cost.
    saved = share * problem.account.causes[Cause.TRANSFER] / problem.trace.slots
    return Remedy(
        f"{_moved(problem)} For {share:.0%} of that time a copy queued behind running kernels, as "
        "it would on any transport.",
        "Make the tasks shorter, with smaller chunks or partitions.",
        Change(added=-saved),
        assumed=True,
    )


@cures(*WAITS, sources="efficiency")
def send_fewer_messages(problem: Problem) -> Remedy | None:
    """Tasks wait for many small transfers: send fewer."""
    if not problem.trace["transfers"]["nbytes"].mean() < thresholds.SMALL_MESSAGE:
        return None
    return Remedy(
        f"{_moved(problem)} Messages this small cost latency and packing, which a faster "
        "transport does not cure.",
        "Send fewer, or make them cheaper to serialise.",
    )


@cures(*WAITS, sources="rapidsai/ucx-py#402 rapidsai/dask-cuda#332 dask-cuda")
def use_nvlink(problem: Problem) -> Remedy | None:
    """Large transfers go over TCP between GPUs that NVLink joins: use NVLink."""
    context = problem.context
    if not (context.nvlink_present and context.transport != "nvlink" and _large(problem)):
        return None
    seen = _moved(problem) + f" {THROUGH_HOST}" * _staged(problem)
    return Remedy(seen, "Send the data over NVLink.", setting=Setting.TRANSPORT, value="nvlink")


@cures(*WAITS, sources="rapidsai/cudf#2286 dask-cuda")
def start_with_ucx(problem: Problem) -> Remedy | None:
    """A cluster that is not gpuscale's own sends GPU data over TCP: start it with UCX."""
    if problem.context.gpu or not _staged(problem):
        return None
    return Remedy(
        f"{_moved(problem)} {THROUGH_HOST}",
        'Start the cluster with UCX (protocol="ucx"), and with NVLink if its GPUs have it.',
        assumed=True,
    )


@cures(*WAITS, sources="rapidsai/cudf#2286 dask-cuda")
def use_ucx(problem: Problem) -> Remedy | None:
    """GPU data goes over TCP, and there is no NVLink: try UCX."""
    if not _staged(problem):
        return None
    advice = (
        "Try UCX, which overlaps those copies with sending. No NVLink joins these GPUs, so it can "
        "win only a part of the time."
    )
    seen = f"{_moved(problem)} {THROUGH_HOST}"
    return Remedy(seen, advice, setting=Setting.TRANSPORT, value="ucx", assumed=True)


@cures(*WAITS, sources="efficiency")
def reduce_before_sending(problem: Problem) -> Remedy | None:
    """Tasks wait for large inputs from other workers: reduce the data where it lies."""
    if problem.trace["transfers"].empty:
        return None
    advice = "Reduce the data where it lies before combining it, or use a faster link."
    return Remedy(_moved(problem), advice, assumed=True)
