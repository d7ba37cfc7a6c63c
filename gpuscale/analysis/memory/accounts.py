"""The account of each process's host memory and device memory, over a whole trial."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.memory.ledger import NO_FAMILY, Ledger, Moment
from gpuscale.analysis.memory.owners import TaskPlaces
from gpuscale.core.intervals import Floats
from gpuscale.core.trace import NO_TASK, Trace

Where = Literal["host", "device"]
_RELEASE, _READING, _END, _ARRIVAL = range(4)
"""Events, in the order in which those of one instant happened."""


@dataclass(frozen=True, eq=False)
class MemoryAccount:
    """Of one process. Its workers are several only on a cluster of threads."""

    tasks: TaskPlaces
    workers: list[int]
    where: Where
    limit: int | None
    readings: pd.DataFrame
    used: Floats
    """By reading."""

    @cached_property
    def stays(self) -> pd.DataFrame:
        """The rows of `held` that are of these workers. A task's own result is there once it ends."""
        trace = self.tasks.trace
        rows = trace["held"][trace["held"]["worker"].isin(self.workers)]
        made_by = np.append(trace["tasks"]["worker"], -1)[rows["task"]]
        own = (made_by == rows["worker"]) & ~rows.duplicated(["worker", "task"])
        ended = np.append(self.tasks.evidence.on_host[1], 0.0)[rows["task"]]
        stop = rows["stop"].where(rows["stop"] < trace.seconds, np.inf)
        family = np.append(self.tasks.family, NO_FAMILY)[rows["task"]]
        return rows.assign(
            own=own, start=np.where(own, ended, rows["start"]), stop=stop, family=family
        )

    def held_at(self, time: float) -> pd.DataFrame:
        rows = self.stays
        return rows[(rows["start"] < time) & (rows["stop"] > time) & (rows["tier"] == self.where)]

    def spilled(self, times: Floats) -> Floats:
        """The bytes that belong in this memory, or have passed through it, and are in a slower one."""
        rows = self.stays
        left_the_device = (rows["home"] == "device") & (rows["tier"] != "device")
        rows = rows[left_the_device if self.where == "device" else rows["tier"] == "disk"]
        changes = np.append(rows["start"], rows["stop"]), np.append(rows["nbytes"], -rows["nbytes"])
        order = np.argsort(changes[0], kind="stable")
        level = np.append(0.0, changes[1][order].cumsum())
        return np.maximum(level[np.searchsorted(changes[0][order], times, "right")], 0)

    @cached_property
    def highest(self) -> int:
        """The reading at the peak. Of those on a plateau it is the last, when all has settled."""
        return int(np.flatnonzero(self.used >= thresholds.PLATEAU * self.used.max())[-1])

    def _noted(self) -> set[int]:
        """The readings whose lots are kept: the highest of each stretch, and those of a shortage."""
        stretches = np.array_split(np.arange(len(self.used)), thresholds.MOMENTS)
        tops = (each[self.used[each].argmax()] for each in stretches if len(each))
        short = self.reading_at(self.tasks.trace["shortages"]["time"].to_numpy())
        return {*tops, *short, self.highest, len(self.used) - 1}

    def reading_at(self, times: Floats) -> np.ndarray:
        return np.maximum(np.searchsorted(self.readings["time"], times, "right") - 1, 0)

    def _events(self, ledger: Ledger) -> list[tuple[float, int, int, float]]:
        """Time, event, the number of its reading, task or family, and bytes."""
        trace, times = self.tasks.trace, self.readings["time"].tolist()
        stays = self.stays[self.stays["tier"] == self.where]
        before = (stays["task"] == NO_TASK) & (stays["start"] <= max(times[0], 0))
        ledger.held_before(stays["nbytes"][before].sum())
        results = stays[stays["own"]].set_index("task")["nbytes"].to_dict()
        ended = np.flatnonzero(trace["tasks"]["worker"].isin(self.workers) & trace.finished)
        stop, arrivals = self.tasks.evidence.on_host[1], stays[~stays["own"] & ~before]
        events = [(time, _READING, number, 0.0) for number, time in enumerate(times)]
        events += [(stop[task], _END, task, results.get(task, 0.0)) for task in ended.tolist()]
        for rows, end, event in ((arrivals, "start", _ARRIVAL), (stays, "stop", _RELEASE)):
            columns = (rows[name].tolist() for name in (end, "family", "nbytes"))
            events += [(time, event, family, n) for time, family, n in zip(*columns, strict=True)]
        # A task that failed keeps its temporaries, in its traceback, until the next reading.
        failed = np.flatnonzero(trace["tasks"]["worker"].isin(self.workers) & ~trace.finished)
        events += [(np.nextafter(stop[task], np.inf), _END, task, 0.0) for task in failed.tolist()]
        return sorted(each for each in events if each[0] <= times[-1])

    @cached_property
    def _followed(self) -> tuple[np.ndarray, dict[int, Moment]]:
        ledger = Ledger(
            self.used[0], self.tasks.family.tolist(), self.tasks.is_kept, self.tasks.shuffling
        )
        rise = np.diff(self.used, prepend=self.used[0])
        # CuPy's report of an array says nothing of who filled the host's memory meanwhile.
        readings = self.readings if self.where == "device" else self.readings.assign(task=NO_TASK)
        fillings = self.tasks.fillings(self.workers, readings) if self.where == "host" else {}
        rise[list(fillings)] -= [nbytes for *_, nbytes in fillings.values()]
        owners = self.tasks.owners(self.workers, readings, rise)
        events, noted, moments = self._events(ledger), self._noted(), {}
        ending, parts = defaultdict(list), np.zeros((len(self.used), 2))
        for time, _, task, _ in (each for each in events if each[1] == _END):
            ending[time].append(task)
        for time, event, number, nbytes in events:
            if event == _READING:
                if filling := fillings.get(number):
                    ledger.filled(*filling)
                ledger.read(self.used[number], owners.get(number, ()), ending.get(time, ()))
                last, read_at = number, time
            elif event == _END:
                ledger.task_ended(number, nbytes)
            else:
                (ledger.arrived if event == _ARRIVAL else ledger.released)(number, nbytes)
            # What a task has at its very end is its result, or what it leaves behind.
            if event == _READING or (event == _END and time == read_at):
                parts[last] = ledger.totals()
                if last in noted:
                    moments[last] = ledger.moment(time)
        return parts, {number: ledger.settled(each) for number, each in moments.items()}

    @property
    def moments(self) -> dict[int, Moment]:
        """By reading, for some of them."""
        return self._followed[1]

    @property
    def peak(self) -> Moment:
        return self.moments[self.highest]

    def near(self, time: float) -> Moment:
        return min(self.moments.values(), key=lambda moment: abs(moment.time - time))

    @property
    def series(self) -> pd.DataFrame:
        """By reading. The first three sum to what was in use."""
        (held, temporary), time = self._followed[0].T, self.readings["time"].to_numpy()
        parts = {"unmanaged": self.used - held - temporary, "held": held, "temporary": temporary}
        return pd.DataFrame({"time": np.maximum(time, 0), **parts, "spilled": self.spilled(time)})


def _on_host(trace: Trace, worker: int, readings: pd.DataFrame) -> Floats:
    """A stand-in's arrays are in host memory too. What stays beyond them is the host's own."""
    resident = readings["resident"].to_numpy()
    if not (trace.info.workers[worker].stand_in and readings["device"].any()):
        return resident
    own = np.maximum(resident - readings["device"].to_numpy(), resident[0])
    return np.minimum.accumulate(own[::-1])[::-1]


def memory_accounts(evidence: Evidence) -> list[MemoryAccount]:
    """Empty if memory was not recorded. A device has one only if all its allocations were counted."""
    return evidence.derived(_accounts)


def _accounts(evidence: Evidence) -> list[MemoryAccount]:
    trace, found = evidence.trace, []
    if trace["memory"].empty:
        return []
    tasks, process = TaskPlaces(evidence), np.array(trace.processes)
    for first, rows in trace["memory"].groupby(process[trace["memory"]["worker"]]):
        rows, info = rows.sort_values("time", kind="stable"), trace.info.workers[first]
        workers = np.flatnonzero(process == first).tolist()
        used = _on_host(trace, first, rows)
        found.append(MemoryAccount(tasks, workers, "host", info.memory_limit or None, rows, used))
        if info.peak_gpu_bytes:
            held = trace["held"].query("worker in @workers and task < 0 and start <= 0")
            used = rows["device"].to_numpy() + held["nbytes"][held["tier"] == "device"].sum()
            used = np.maximum(used, 0)
            found.append(MemoryAccount(tasks, workers, "device", info.gpu_memory_bytes, rows, used))
    return found
