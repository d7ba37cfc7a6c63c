"""The GPUs' own account of a trial: how busy they were, with what, and why not."""

from typing import Any

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.cards import WAITING, Cards
from gpuscale.analysis.results import CardTime, Copies, GpuReason, GpuTime, Kernel, WorkerUse
from gpuscale.core.causes import Cause, GpuActivity
from gpuscale.core.trace import HOST_CALLS, KERNELS, Trace
from gpuscale.report.lines import Source, kernel_seconds

UNEVEN_WORK = (Cause.IMBALANCE, Cause.STRAGGLER)
"""A GPU waits for a busier one under the first while that has tasks queued, and under the second
during its last task. They are one reason, which is named after the greater."""


def _card_times(cards: Cards) -> list[CardTime]:
    found = []
    for card in cards.each:
        (shares,) = card.shares(np.array([card.start, card.stop]))
        waited = card.totals[WAITING][-1] if WAITING in card.totals else 0.0
        found.append(
            CardTime(
                workers=tuple(card.workers),
                seconds=card.stop - card.start,
                waiting_seconds=waited,
                rank=cards.trace.info.workers[card.workers[0]].rank,
                **dict(zip(GpuActivity, shares, strict=True)),
            )
        )
    return found


def _by_nvml(trace: Trace) -> list[CardTime]:
    """NVML cannot tell NCCL's kernels from others, and sees no copy."""
    workers, rows = trace.info.workers, trace["telemetry"].dropna(subset="utilization")
    gpus = rows["worker"].map(lambda worker: workers[worker].gpu_uuid or "")
    return [
        CardTime(workers=tuple(own["worker"].unique()), seconds=trace.seconds, kernel=b, idle=1 - b)
        for _, own in rows.groupby(gpus, sort=False)
        for b in [own["utilization"].mean()]
    ]


def _kernels(rows: pd.DataFrame) -> tuple[Kernel, ...]:
    sums = rows.groupby("name", observed=True)[["count", "seconds"]].sum()
    top = sums.drop(index="", errors="ignore").nlargest(thresholds.LISTED_KERNELS, "seconds")
    return tuple(Kernel(name=name, count=n, seconds=s) for name, n, s in top.itertuples())


def _copies(rows: pd.DataFrame) -> tuple[Copies, ...]:
    sums = rows.groupby("kind", observed=True)[["count", "seconds", "nbytes", "pinned"]].sum()
    sums = sums.drop(index=[*KERNELS, *HOST_CALLS], errors="ignore")
    return tuple(
        Copies(kind=kind, count=count, seconds=seconds, bytes=nbytes, pinned_bytes=pinned)
        for kind, count, seconds, nbytes, pinned in sums.itertuples()
    )


def _place(trace: Trace, seconds: pd.Series | None) -> dict[str, Any]:
    """`seconds` is by file and line. No line is named if the time that has none is the largest part."""
    place = (
        seconds.idxmax() if seconds is not None and seconds.max() > thresholds.ROUNDING else ("", 0)
    )
    return Source(trace).at(*place)


def _reasons(trace: Trace, account: Account, seconds: float, busy: float | None) -> list[GpuReason]:
    """`busy` is NVML's share, if the account has kernels that it took for the host's computing."""
    total = account.seconds * account.slots
    shares = {cause: account.causes[cause] / total for cause in Cause}
    unseen = max((busy or 0) - shares.pop(Cause.KERNEL), 0)
    shares[Cause.STARVED] += max(shares.pop(Cause.COMPUTE) - unseen, 0)
    if busy is not None and (rest := sum(shares.values())) > 1 - busy:
        shares = {cause: share * (1 - busy) / rest for cause, share in shares.items()}
    lines = account.by_line.seconds.groupby(["file", "line"]).sum() if account.by_line else None
    if lines is not None:  # Those kernels may all have run within any one line's computing.
        lines[Cause.STARVED] += (lines[Cause.COMPUTE] - unseen * total).clip(lower=0)
    lesser, greater = sorted(UNEVEN_WORK, key=shares.__getitem__)
    shares[greater] += shares.pop(lesser)
    if lines is not None:
        lines[greater] += lines[lesser]
    return [
        GpuReason(
            cause=cause,
            kind=cause.kind,
            seconds=share * seconds,
            **_place(trace, None if lines is None else lines[cause]),
        )
        for cause, share in sorted(shares.items(), key=lambda item: -item[1])
        if share > thresholds.LISTED_CAUSE
    ]


def gpu_time(evidence: Evidence, account: Account, sound: bool = True) -> GpuTime | None:
    """None if nothing measured it. Records of only some GPUs are no mean over all, so NVML serves."""
    trace, cards = evidence.trace, evidence.cards
    sources = {w.device_records for w in trace.info.workers if w.device_records or w.gpu_uuid}
    cards = None if None in sources else cards
    if not (each := _card_times(cards) if cards else _by_nvml(trace)):
        return None
    means = pd.DataFrame(card.model_dump() for card in each)[["seconds", *GpuActivity]]
    mean = {str(name): value for name, value in means.dropna(axis=1).mean().items()}
    rows = trace["device"] if cards else trace["device"][:0]
    reasons = _reasons(trace, account, mean["seconds"], None if cards else mean["kernel"])
    return GpuTime(
        source=(cards and sources.pop()) or "nvml",
        kernels=_kernels(rows),
        copies=_copies(rows),
        reasons=tuple(reasons) if sound else (),
        gpus=tuple(each),
        **_place(trace, kernel_seconds(evidence) if cards else None),
        **mean,
    )


def worker_use(trace: Trace) -> tuple[WorkerUse, ...]:
    """A P2P shuffle's bytes are in no transfer log, and include what a worker sends to itself."""
    moved, metrics = trace["transfers"], trace["metrics"]
    sent, received = (moved.groupby(end)["nbytes"].sum() for end in ("source", "worker"))
    shuffled = metrics.query("name == 'p2p/background-comms/process' and unit == 'bytes'")
    by_shuffles = shuffled.groupby("worker")["value"].sum()
    return tuple(
        WorkerUse(
            sent_bytes=sent.get(index, 0),
            received_bytes=received.get(index, 0),
            shuffled_bytes=by_shuffles.get(index, 0),
            peak_memory_bytes=worker.peak_gpu_bytes,
        )
        for index, worker in enumerate(trace.info.workers)
    )
