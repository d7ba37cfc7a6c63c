"""What each GPU was doing at every moment of a trial, from its own records."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.frames import TASK_ACTIVITIES, task_activity
from gpuscale.analysis.evidence.launches import Launches
from gpuscale.analysis.evidence.nccl import waits_for_peers
from gpuscale.analysis.evidence.sampled import stands_for
from gpuscale.core.causes import Cause, GpuActivity, Kind
from gpuscale.core.intervals import Floats, Ints, ratio, spans
from gpuscale.core.trace import DEVICE_COPIES, HOST_COPIES, NO_TASK, Trace


class State(NamedTuple):
    activity: GpuActivity
    cause: Cause


_COPYING_FOR = (Cause.SPILL, Cause.TRANSFER, Cause.SERIALIZATION, Cause.DECODE, Cause.HOST_DEVICE)
STATES = (
    State(GpuActivity.KERNEL, Cause.KERNEL),
    State(GpuActivity.COMMUNICATION, Cause.COLLECTIVE),
    State(GpuActivity.COMMUNICATION, Cause.TRANSFER),
    WAITING := State(GpuActivity.COMMUNICATION, Cause.IMBALANCE),
    *(State(GpuActivity.COPY, cause) for cause in (*_COPYING_FOR, Cause.DEVICE_COPY)),
    State(GpuActivity.IDLE, Cause.COMPILATION),
    State(GpuActivity.IDLE, Cause.ALLOCATION),
)
"""Where records overlap, the earlier state counts. The last two are calls that the host is in."""
_OF_KIND = {
    "kernel": STATES[0],
    "collective": STATES[1],
    "peer": STATES[2],
    **dict.fromkeys(HOST_COPIES, State(GpuActivity.COPY, Cause.HOST_DEVICE)),
    **dict.fromkeys(DEVICE_COPIES, State(GpuActivity.COPY, Cause.DEVICE_COPY)),
    "compiling": STATES[-2],
    "allocating": STATES[-1],
}


def _copying(cause: Cause) -> int:
    return STATES.index(State(GpuActivity.COPY, cause))


def _copies_in_tasks(trace: Trace, task: Ints, time: Floats) -> Ints:
    """The states of copies between host and device, by the nearest sample of the task's stack."""
    found = dict.fromkeys(TASK_ACTIVITIES, _copying(Cause.HOST_DEVICE))
    found |= {cause: _copying(cause) for cause in _COPYING_FOR} | {Kind.IO: _copying(Cause.DECODE)}
    of_stack = [found[task_activity(each)] for each in trace["stacks"]["frames"]]
    copies = pd.DataFrame({"task": task, "time": time}).sort_values("time")
    samples = trace["samples"][["task", "time", "stack"]]
    samples = samples[samples["task"] >= 0].sort_values("time")
    nearest = pd.merge_asof(copies, samples, on="time", by="task", direction="nearest")
    stack = nearest["stack"].set_axis(copies.index).sort_index().fillna(-1).to_numpy(int)
    return np.array([*of_stack, _copying(Cause.HOST_DEVICE)])[stack]


def _states(trace: Trace, launches: Launches) -> np.ndarray:
    """For each record, its index in STATES."""
    rows = trace["device"]
    kinds = rows["kind"].cat
    of_kind = [STATES.index(_OF_KIND[kind]) for kind in kinds.categories]
    state = np.array(of_kind, dtype=np.int8)[kinds.codes]
    if (own := (state == _copying(Cause.HOST_DEVICE)) & (launches.task != NO_TASK)).any():
        state[own] = _copies_in_tasks(trace, launches.task[own], rows["launched"].to_numpy()[own])
    local = (rows["kind"] != "peer").to_numpy()
    state[launches.for_spill & local] = _copying(Cause.SPILL)
    state[launches.for_transfer & local] = _copying(Cause.TRANSFER)
    return state


class Card:
    """One GPU, from `start` to `stop`. It keeps a running total of the seconds in each state."""

    def __init__(
        self, trace: Trace, workers: list[int], intervals: pd.DataFrame, merged: bool
    ) -> None:
        """`merged` rows are spread thinly, and may crowd by chance. What does not fit then comes later."""
        infos = [trace.info.workers[each] for each in workers]
        self.workers, self.start = workers, min(each.joined for each in infos)
        self.stop = max(trace.seconds if each.left is None else each.left for each in infos)
        edges = np.concatenate([*spans(intervals), [self.start, self.stop]])
        self.times, place = np.unique(np.clip(edges, self.start, self.stop), return_inverse=True)
        opens, closes = place[:-2].reshape(2, -1)
        state, density = intervals["state"].to_numpy(), intervals["density"].to_numpy()
        size, widths = len(self.times), np.diff(self.times)
        free = widths.copy()
        self.totals: dict[State, Floats] = {}
        for index in np.unique(state):
            own = state == index
            change = np.bincount(opens[own], density[own], size)
            change -= np.bincount(closes[own], density[own], size)
            seconds = np.maximum(np.cumsum(change)[:-1], 0) * widths
            if merged:
                ahead = np.append(0.0, np.cumsum(seconds - free))
                seconds = free + np.diff(np.minimum.accumulate(ahead))
            free -= (seconds := np.clip(seconds, 0, free))
            self.totals[STATES[index]] = np.append(0.0, np.cumsum(seconds))

    def seconds(self, start: Floats, stop: Floats) -> Iterator[tuple[State, Floats]]:
        """Of each interval, by state. The rest of it is idle."""
        for state, total in self.totals.items():
            grown = np.interp(stop, self.times, total) - np.interp(start, self.times, total)
            yield state, np.maximum(grown, 0)

    def shares(self, edges: Floats) -> Floats:
        """By bin, and then in the order of GpuActivity."""
        edges = np.clip(edges, self.start, self.stop)
        found = {activity: np.zeros(len(edges) - 1) for activity in GpuActivity}
        for state, seconds in self.seconds(edges[:-1], edges[1:]):
            found[state.activity] += seconds
        working = sum(s for activity, s in found.items() if activity != GpuActivity.IDLE)
        found[GpuActivity.IDLE] = np.maximum(np.diff(edges) - working, 0)
        return ratio(np.column_stack(list(found.values())), np.diff(edges)[:, None])


class Cards:
    """The GPUs of the workers that have device records. Workers that share one have one Card."""

    def __init__(self, trace: Trace, launches: Launches) -> None:
        self.trace, self.launches = trace, launches
        self.state = _states(trace, launches)

    def _intervals(self, rows: np.ndarray, waits: Floats, merged: bool) -> pd.DataFrame:
        """A collective's kernel becomes two: its wait for a peer, and then the exchange."""
        names = ("start", "stop", "uncovered")
        start, stop, seconds = (self.trace["device"][name].to_numpy()[rows] for name in names)
        density = ratio(seconds, stop - start) if merged else np.ones(len(rows))
        split = (waits := waits[rows]) > 0
        return pd.DataFrame(
            {
                "start": np.append(start + waits, start[split]),
                "stop": np.append(stop, (start + waits)[split]),
                "state": np.append(self.state[rows], np.full(split.sum(), STATES.index(WAITING))),
                "density": np.append(density, density[split]),
            },
            copy=False,
        )

    @cached_property
    def each(self) -> list[Card]:
        users: dict[object, list[int]] = {}
        for index, worker in enumerate(self.trace.info.workers):
            if worker.device_records:
                users.setdefault(worker.gpu_uuid or index, []).append(index)
        rows = self.trace["device"]
        waits, of_worker = waits_for_peers(rows), rows.groupby("worker").indices
        none = np.zeros(0, dtype=int)
        return [
            Card(self.trace, workers, self._intervals(own, waits, merged), merged)
            for workers in users.values()
            for own in [np.concatenate([of_worker.get(each, none) for each in workers])]
            for merged in [bool((rows["count"].to_numpy()[own] > 1).any())]
        ]

    def of(self, worker: int) -> Card | None:
        return next((card for card in self.each if worker in card.workers), None)

    def by_cause(self, worker: Ints, start: Floats, stop: Floats) -> dict[Cause, Floats]:
        """For intervals on those workers: the seconds that their GPUs' records account for."""
        found: dict[Cause, Floats] = {}
        for card in self.each:
            here = np.isin(worker, card.workers)
            for state, seconds in card.seconds(start[here], stop[here]):
                found.setdefault(state.cause, np.zeros(len(worker)))[here] += seconds
        return found

    def idle(self, worker: Ints, start: Floats, stop: Floats) -> Floats:
        """The seconds that `by_cause` leaves."""
        return np.maximum(stop - start - sum(self.by_cause(worker, start, stop).values()), 0)

    def idle_around(self, task: Ints, time: Floats) -> Floats:
        """For samples by task and then by time: the idle share of the time that each stands for.

        None is quite 0, so that a task whose GPU never rested still has its samples.
        """
        left, right = stands_for(self.trace, task, time)
        idle = self.idle(self.trace["tasks"]["worker"].to_numpy()[task], left, right)
        return np.maximum(ratio(idle, right - left), thresholds.ROUNDING)

    def launched(self, cause: Cause) -> pd.DataFrame:
        """Task, frame and seconds of the records that tasks launched for this cause."""
        states = [index for index, state in enumerate(STATES) if state.cause == cause]
        own = np.isin(self.state, states) & (self.launches.task != NO_TASK)
        rows = self.trace["device"].loc[own, ["frame", "seconds"]]
        sums = rows.assign(task=self.launches.task[own]).groupby(["task", "frame"]).sum()
        return sums.reset_index()
