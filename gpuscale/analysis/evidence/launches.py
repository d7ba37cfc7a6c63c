"""Who launched each device record, and how long each task held its GPU."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuscale.analysis.evidence.stages import Mask
from gpuscale.core.intervals import Floats, Ints, ratio, spans
from gpuscale.core.trace import HOST_CALLS, KERNELS, NO_TASK, SPILLS, Trace


class Launches(NamedTuple):
    """Row for row with the `device` table."""

    task: Ints
    for_spill: Mask
    for_transfer: Mask


def recorded_tasks(trace: Trace) -> Mask:
    """Those whose worker has device records."""
    workers = np.array([bool(each.device_records) for each in trace.info.workers], dtype=bool)
    return workers[trace["tasks"]["worker"].to_numpy()]


def _covering(times: Floats, events: pd.DataFrame) -> Ints:
    """For each time, the label of an event that is under way then, or -1. The longest-lasting wins."""
    events = events.sort_values("start")
    start, stop = spans(events)
    reach = np.maximum.accumulate(stop)
    holder = np.maximum.accumulate(np.where(stop == reach, np.arange(len(stop)), 0))
    last = np.searchsorted(start, times, "right") - 1
    labels = np.append(events.index.to_numpy()[holder], -1)
    return np.where(times <= np.append(reach, -np.inf)[last], labels[last], -1)


def launches_of(trace: Trace) -> Launches:
    """What another thread launched is a spill's or a transfer's copy, or else the running task's.

    KvikIO and the job's own threads work for that task. UCX copies on a thread of its own.
    """
    rows, tasks, stalls, moved = (trace[n] for n in ("device", "tasks", "stalls", "transfers"))
    task, time, worker = (rows[name].to_numpy() for name in ("task", "launched", "worker"))
    found = Launches(task.copy(), *np.zeros((2, len(task)), dtype=bool))
    copy = ~rows["kind"].isin([*KERNELS, *HOST_CALLS]).to_numpy()
    for index in np.unique(worker[task == NO_TASK]):
        at = np.flatnonzero((worker == index) & (task == NO_TASK))
        own = stalls[stalls["worker"] == index]
        sending = own[own["kind"].isin(("device-copy", "serialize"))]
        if trace.info.workers[index].speaks_ucx:
            ends = (moved["worker"] == index) | (moved["source"] == index)
            sending = pd.concat([sending, moved[ends]], ignore_index=True)
        spill = copy[at] & (_covering(time[at], own[own["kind"].isin(SPILLS)]) >= 0)
        transfer = copy[at] & ~spill & (_covering(time[at], sending) >= 0)
        found.for_spill[at], found.for_transfer[at] = spill, transfer
        at = at[~(spill | transfer)]
        found.task[at] = _covering(time[at], tasks[tasks["worker"] == index])
    return found


def held(trace: Trace, launches: Launches) -> Trace:
    """The trace with each task lasting until its last record ends, and the next beginning then.

    What the host does while earlier kernels run costs the GPU nothing. As in a trial whose tasks
    waited for their kernels, `sync` is the time from a task's return to its end.
    """
    tasks, rows = trace["tasks"], trace["device"]
    (start, stop), worker = spans(tasks), tasks["worker"].to_numpy()
    own = (launches.task != NO_TASK) & ~rows["kind"].isin(HOST_CALLS).to_numpy()
    last = np.full(len(start), -np.inf)
    # A row of several records may end with a later task's, so it counts only as if it had no gaps.
    ends = np.minimum(rows["stop"], rows["start"] + rows["seconds"]).to_numpy()
    np.maximum.at(last, launches.task[own], np.minimum(ends[own], trace.seconds))
    begins = start.copy()
    for index in np.unique(worker[last > stop]):
        here = np.flatnonzero(worker == index)
        ended = here[np.argsort(stop[here], kind="stable")]
        reach = np.append(-np.inf, np.maximum.accumulate(last[ended]))
        begins[here] = np.maximum(start[here], reach[np.searchsorted(stop[ended], start[here])])
    returns = np.maximum(stop, begins)
    ends, kept = np.maximum(returns, last), ratio(returns - begins, stop - start)
    counters = {name: tasks[name] * kept for name in ("cpu", "core_wait")}
    sync = tasks["sync"].fillna(0) + ends - returns
    return trace.with_table("tasks", tasks.assign(start=begins, stop=ends, sync=sync, **counters))
