"""What the recorded transfers say of the links between workers."""

import math
from dataclasses import dataclass

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.core.intervals import Floats, Grid, growth, ratio, spans, union_seconds
from gpuscale.core.trace import Trace


@dataclass(frozen=True)
class Link:
    latency: float = 0.001
    bytes_per_second: float = math.inf
    """For one receiving worker, were each to have a link of its own."""
    shared_bytes_per_second: float = math.inf
    """For all workers together, were they to share one."""
    shared: bool = True
    message_seconds: float = 0.0
    """What each result costs its sender, whatever its size."""


def _moving(trace: Trace) -> Floats:
    """The share of each transfer in which neither end waited for a core."""
    transfers = trace["transfers"]
    start, stop = spans(transfers)
    ends = (transfers[end].to_numpy() for end in ("source", "worker"))
    starved = sum(growth(trace["load"], "loop_wait", end, start, stop) for end in ends)
    return np.clip(1 - ratio(np.asarray(starved), stop - start), thresholds.LEAST_MOVING, 1)


def _message_seconds(trace: Trace, latency: float) -> float:
    """The time for which senders were busy, over the results that changed worker."""
    transfers, worker = trace["transfers"], trace["tasks"]["worker"].to_numpy()
    start, stop = spans(transfers)
    busy = transfers.assign(stop=start + np.maximum((stop - start) * _moving(trace) - latency, 0))
    seconds = sum(union_seconds(*spans(rows)) for _, rows in busy.groupby("source"))
    source, target = (trace["edges"][end].to_numpy() for end in ("source", "target"))
    copies = (source * len(trace.info.workers) + worker[target])[worker[source] != worker[target]]
    return seconds / max(len(np.unique(copies)), len(transfers))


def fit_link(trace: Trace) -> Link:
    """Only bulk transfers show a rate: a small one's time is latency and packing."""
    transfers = trace["transfers"]
    if transfers.empty:
        return Link()
    start, stop = spans(transfers)
    nbytes, receiver = transfers["nbytes"].to_numpy(), transfers["worker"].to_numpy()
    latency = min(float(np.quantile(stop - start, 0.25)), thresholds.MOST_LATENCY)
    if nbytes.max() < thresholds.BULK:
        return Link(latency, message_seconds=_message_seconds(trace, latency))
    large = nbytes >= thresholds.LARGE_TRANSFER * nbytes.max()
    large &= stop - start > thresholds.LEAST_LATENCIES * latency
    if not large.any():
        return Link(latency)
    grid = Grid(max(trace.seconds, stop.max()), start, stop)
    together = grid.integral(ratio(np.ones(1), grid.level(start, stop)), start, stop)
    apart = np.zeros(len(start))
    for worker in np.unique(receiver):
        own = start[receiver == worker], stop[receiver == worker]
        apart[receiver == worker] = grid.integral(ratio(np.ones(1), grid.level(*own)), *own)
    moving = _moving(trace)
    rates = [nbytes[large].sum() / (seconds * moving)[large].sum() for seconds in (apart, together)]
    # The right way of sharing gives every transfer about the same rate.
    scatter = [np.std(np.log((nbytes[large] + 1) / s[large])) for s in (apart, together)]
    shared = trace.info.cores is not None and not any(w.used_gpu for w in trace.info.workers)
    clear = min(scatter) < thresholds.CLEARER_SHARING * max(scatter)
    if clear and large.sum() >= thresholds.LEAST_TRANSFERS:
        shared = bool(scatter[1] < scatter[0])
    return Link(latency, max(rates[0], 1.0), max(rates[1], 1.0), shared)
