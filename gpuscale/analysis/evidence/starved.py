"""Moves the time inside a GPU worker's tasks from what its thread did to what its GPU did."""

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.cards import Cards
from gpuscale.analysis.evidence.launches import recorded_tasks
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, ratio, spans
from gpuscale.core.trace import HOST_CALLS, NO_TASK, Trace

Seconds = dict[Cause, Floats]


def follow_the_device(trace: Trace, cards: Cards, seconds: Seconds) -> None:
    """With device records, the GPU's state counts. Only its idle time is left to the host's causes.

    Idle time in which the host computed is `launch` as far as the task's launches explain it, and
    otherwise `starved`. After the task has returned, it lies between kernels that were all queued.
    """
    tasks, rows, here = trace["tasks"], trace["device"], recorded_tasks(trace)
    (start, stop), worker = spans(tasks), tasks["worker"].to_numpy()
    queued = seconds[Cause.KERNEL] * here
    seconds[Cause.KERNEL] = seconds[Cause.KERNEL] - queued
    returned = stop - queued
    idle = cards.idle(worker, start, returned)
    kept = np.where(here, ratio(idle, sum(seconds.values(), 0 * idle)), 1)
    for cause in seconds:
        seconds[cause] = seconds[cause] * kept

    own = (cards.launches.task != NO_TASK) & ~rows["kind"].isin(HOST_CALLS).to_numpy()
    count = np.bincount(cards.launches.task[own], rows["count"].to_numpy()[own], len(start))
    computing = seconds[Cause.COMPUTE] * here
    launching = np.minimum(computing, count * thresholds.LAUNCH_SECONDS)
    seconds[Cause.COMPUTE] -= computing
    seconds[Cause.STARVED] = computing - launching
    seconds[Cause.LAUNCH] = launching + cards.idle(worker, returned, stop)
    for cause, recorded in cards.by_cause(worker, start, stop).items():
        seconds[cause] = seconds.get(cause, 0) + recorded


def _surely_idle(trace: Trace, start: Floats, stop: Floats) -> Floats:
    """The share of each task's interval in which, by NVML, its GPU ran no kernel.

    A sample describes some time before it, so a moment counts as busy as the busiest that may.
    """
    share, worker = np.zeros(len(start)), trace["tasks"]["worker"].to_numpy()
    for index, rows in trace["telemetry"].dropna(subset="utilization").groupby("worker"):
        time, busy = rows["time"].to_numpy(), rows["utilization"].to_numpy()
        ahead = np.searchsorted(time, time + thresholds.NVML_WINDOW) + 1
        most = [busy[at:end].max() if end <= len(time) else 1 for at, end in enumerate(ahead)]
        times = np.append(0.0, time)
        total = np.append(0.0, np.cumsum((1 - np.array(most)) * np.diff(times)))
        here = worker == index
        idle = np.interp(stop[here], times, total) - np.interp(start[here], times, total)
        share[here] = ratio(idle, (stop - start)[here])
    return np.clip(share, 0, 1)


def follow_nvml(trace: Trace, seconds: Seconds) -> None:
    """Without device records, a stack cannot tell a copy or Python from a wait for earlier kernels.

    So either is a loss only as far as NVML shows that the GPU was idle.
    """
    start, stop = spans(trace["tasks"])
    here = ~recorded_tasks(trace)
    idle = _surely_idle(trace, start, stop - seconds[Cause.KERNEL]) * here
    seconds[Cause.STARVED] = seconds.get(Cause.STARVED, 0) + seconds[Cause.COMPUTE] * idle
    seconds[Cause.COMPUTE] *= 1 - idle
    for cause in (Cause.HOST_DEVICE, Cause.COMPILATION):
        unsure = seconds[cause] * (1 - idle) * here
        seconds[cause] -= unsure
        seconds[Cause.COMPUTE] += unsure
