"""Why the idle slots of one worker were idle, as far as that worker's own events can say."""

from dataclasses import dataclass

import numpy as np

from gpuscale.analysis.intervals import Floats, Grid, growth, overlap, ratio, spans
from gpuscale.analysis.stages import STRAGGLER
from gpuscale.model.trace import SPILLS, Trace

LONG_SECONDS = 0.1
"""Far beyond a usual gap between tasks, or a usual message."""
BULK = 2**16
"""Bytes. A smaller transfer that is slow says nothing of the link."""


def slow_sends(trace: Trace) -> tuple[Floats, Floats]:
    stalls = trace["stalls"]
    slow = stalls["stop"] - stalls["start"] >= LONG_SECONDS
    return spans(stalls[slow & (stalls["kind"] == "p2p-send")])


@dataclass(frozen=True, eq=False)
class WorkerSlots:
    """Levels on the grid. running + blocked + spare is the worker's thread count."""

    running: Floats
    crowding: Floats | None
    """Share of their time that tasks keep when more overlap than there are threads."""
    blocked: dict[str, Floats]
    """Slots that had work coming, by what held it up."""
    fetch_rate: Floats
    """Slots idle for each task that waits for its inputs."""
    spare: Floats
    surplus: Floats
    """Ready tasks queued here that a spare slot elsewhere could have run."""


class SlotReader:
    def __init__(self, trace: Trace, grid: Grid, ready: Floats, slowness: Floats) -> None:
        self.trace, self.grid, self.ready = trace, grid, ready
        self.start, self.stop = spans(trace["tasks"])
        self.work_waiting = grid.level(ready, self.start) > 0
        self.late = (slowness > STRAGGLER) & (self.stop - self.start >= LONG_SECONDS)
        self.stalls = trace["stalls"]
        moved = trace["transfers"]
        slow = moved[(moved["stop"] - moved["start"] >= LONG_SECONDS) & (moved["nbytes"] >= BULK)]
        self.link_full = {
            "shuffle": grid.level(*slow_sends(trace)) > 0,
            "transfer": grid.level(*spans(slow)) > 0,
        }
        self.transfers = trace["transfers"].assign(**self._transfer_shares())

    def _transfer_shares(self) -> dict[str, Floats]:
        """The share of each transfer spent behind the sender's spilling, or waiting for a core."""
        transfers, load = self.trace["transfers"], self.trace["load"]
        start, stop = spans(transfers)
        source, receiver = transfers["source"].to_numpy(), transfers["worker"].to_numpy()
        spill = np.zeros(len(start))
        spills = self.stalls[self.stalls["kind"].isin(SPILLS)]
        for worker, stalls in spills.groupby("worker"):
            sent = source == worker
            spill[sent] = overlap(start[sent], stop[sent], *spans(stalls))
        spill = np.minimum(ratio(spill, stop - start), 1)
        waits = sum(growth(load, "loop_wait", end, start, stop) for end in (source, receiver))
        starved = np.clip(ratio(np.asarray(waits), stop - start), 0, 1 - spill)
        return {"spill": spill, "core_wait": starved}

    def _long(self, gaps: Floats) -> np.ndarray:
        stretch = np.cumsum(gaps == 0)
        return np.bincount(stretch, self.grid.widths * (gaps > 0))[stretch] >= LONG_SECONDS

    def _straggling(self, among: np.ndarray) -> np.ndarray:
        return self.grid.level(self.start[self.late & among], self.stop[self.late & among]) > 0

    def read(self, worker: int) -> WorkerSlots:
        grid, threads = self.grid, self.trace.info.workers[worker].threads
        here = self.trace["tasks"]["worker"].to_numpy() == worker
        running = grid.level(self.start[here], self.stop[here])
        crowding = None
        if running.max(initial=0) > threads:
            crowding = threads / np.maximum(running, threads)
            running = np.minimum(running, threads)
        idle = threads - running
        blocked: dict[str, Floats] = {}

        def block(cause: str, slots: Floats) -> None:
            blocked[cause] = blocked[cause] + slots if cause in blocked else slots

        stalls = self.stalls[self.stalls["worker"] == worker]
        stalled = np.zeros(len(idle), dtype=bool)
        for cause, rows in (
            ("spill", stalls[stalls["kind"].isin(SPILLS)]),
            ("paused", stalls[stalls["kind"] == "paused"]),
        ):
            if len(rows):
                now = (grid.level(*spans(rows)) > 0) & (
                    self.work_waiting | self.trace.info.stream_only
                )
                block(cause, idle * now)
                idle, stalled = idle * ~now, stalled | now

        queued = grid.level(self.ready[here], self.start[here])
        fetches = self.trace["fetches"]
        fetches = fetches[fetches["worker"] == worker]
        fetch_rate = np.zeros(len(idle))
        if len(fetches):
            fetching = grid.level(*spans(fetches))
            waiting = np.minimum(idle, fetching)
            idle, queued = idle - waiting, np.maximum(queued - fetching, 0)
            fetch_rate = ratio(waiting, fetching)
            incoming = self.transfers[self.transfers["worker"] == worker]
            each = ratio(waiting, grid.level(*spans(incoming)))
            for cause in ("spill", "core_wait"):
                if incoming[cause].any():
                    part = each * grid.level(*spans(incoming), incoming[cause].to_numpy())
                    block(cause, part)
                    waiting = waiting - part
            block("transfer", np.maximum(waiting, 0))

        gaps = np.minimum(idle, queued)
        spare, surplus = idle - gaps, (queued - gaps) * ~stalled
        packing = stalls[stalls["kind"] == "serialize"]
        if len(packing):
            now = grid.level(*spans(packing)) > 0
            staged = self.trace.info.workers[worker].sends_through_host
            block("transfer" if staged else "serialization", gaps * now)
            gaps = gaps * ~now
        if any(full.any() for full in self.link_full.values()):
            # On a full link Dask's own messages queue behind the data, so ready tasks do not start.
            long = self._long(gaps)
            for cause, full in self.link_full.items():
                block(cause, gaps * (long & full))
                gaps = gaps * ~(long & full)
        if self.late.any():
            # Dask sends a worker its next task early. Behind a straggler, that task waits until
            # it is stolen, and only then shows as the thief's.
            stolen = gaps * (self._long(gaps) & self._straggling(~here))
            gaps, spare = gaps - stolen, spare + stolen
            surplus = surplus * ~self._straggling(here)
        block("dispatch", gaps)
        return WorkerSlots(running, crowding, blocked, fetch_rate, spare, surplus)
