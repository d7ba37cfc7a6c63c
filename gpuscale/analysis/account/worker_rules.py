"""Why a worker's slots were idle, as far as its own events say: rules 1 to 3 of docs/method.md.

Each rule takes slots from what the rules before it left. All arrays are levels on the grid.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.evidence.transport import slow_sends
from gpuscale.core.causes import Cause, GpuActivity
from gpuscale.core.intervals import Floats, Grid, growth, overlap, ratio, spans
from gpuscale.core.sentinels import OTHER_CLIENT
from gpuscale.core.trace import SPILLS, Trace


def _with_delays(trace: Trace) -> pd.DataFrame:
    """The transfers, with the share of each spent behind the sender's spilling or without a core."""
    transfers, stalls = trace["transfers"], trace["stalls"]
    start, stop = spans(transfers)
    source, receiver = transfers["source"].to_numpy(), transfers["worker"].to_numpy()
    spill = np.zeros(len(start))
    for worker, spills in stalls[stalls["kind"].isin(SPILLS)].groupby("worker"):
        sent = source == worker
        spill[sent] = overlap(start[sent], stop[sent], *spans(spills))
    spill = np.minimum(ratio(spill, stop - start), 1)
    waits = sum(growth(trace["load"], "loop_wait", end, start, stop) for end in (source, receiver))
    starved = np.clip(ratio(np.asarray(waits), stop - start), 0, 1 - spill)
    return transfers.assign(**{Cause.SPILL.value: spill, Cause.CORE_WAIT.value: starved})


class ClusterState:
    """What the rules for one worker need to know of the others."""

    def __init__(self, evidence: Evidence, grid: Grid) -> None:
        self.evidence, self.trace, self.grid = evidence, evidence.trace, grid
        self.transfers = moved = _with_delays(self.trace)
        self.late = evidence.stages.outlasts & (evidence.duration >= thresholds.LONG_SECONDS)
        slow = moved["stop"] - moved["start"] >= thresholds.LONG_SECONDS
        crawling = {
            Cause.SHUFFLE: slow_sends(self.trace),
            Cause.TRANSFER: spans(moved[slow & (moved["nbytes"] >= thresholds.BULK)]),
        }
        self.link_full = {
            cause: grid.level(*times) > 0 for cause, times in crawling.items() if len(times[0])
        }

    @cached_property
    def work_waiting(self) -> Mask:
        """Tasks that are ready or, with none running, a client that waits for its result.

        A task stream does not say when tasks were ready, so there work always waits.
        """
        evidence, phases = self.evidence, self.evidence.client
        waiting = self.grid.level(evidence.graph.ready, evidence.start) > 0
        if len(self.trace["stalls"]):
            gathering = self.grid.level(*spans(phases[phases["cause"] == Cause.GATHER])) > 0
            waiting |= gathering & (self.grid.level(evidence.start, evidence.stop) == 0)
        return waiting | self.trace.info.stream_only

    def straggling(self, among: Mask) -> Mask:
        late = self.late & among
        return self.grid.level(self.evidence.start[late], self.evidence.stop[late]) > 0


class WorkerSlots:
    """One worker's slots. Once the rules have run, running + blocked + spare is `existing`."""

    def __init__(self, cluster: ClusterState, worker: int) -> None:
        self.cluster, self.worker, self.grid = cluster, worker, cluster.grid
        evidence, self.info = cluster.evidence, cluster.trace.info.workers[worker]
        self.tasks = here = cluster.trace["tasks"]["worker"].to_numpy() == worker
        self.running = self.grid.level(evidence.start[here], evidence.stop[here])
        self.crowding: Floats | None = None
        """Share of their time that tasks keep when more overlap than there are threads."""
        self.existing: Floats | int = self.info.threads
        if self.info.joined_or_left:
            left = np.inf if self.info.left is None else self.info.left
            self.existing *= self.grid.level(np.array([self.info.joined]), np.array([left]))
        if (self.running > self.existing).any():
            self.crowding = self.existing / np.maximum(self.running, self.info.threads)
            self.running = np.minimum(self.running, self.existing)
        self.spare = self.existing - self.running
        """Idle slots that no rule has taken."""
        self.queued = self.grid.level(evidence.graph.ready[here], evidence.start[here])
        """Ready tasks here that no rule has matched to a slot. Another worker could run them."""
        self.gaps = np.zeros(0)
        """Idle slots for which a task was ready."""
        self.stalled = np.zeros(len(self.spare), dtype=bool)
        self.blocked: dict[Cause, Floats] = {}
        """Slots that had work coming, by what held it up."""
        self.lent: dict[Cause, Floats] = {}
        """Slots that no longer count among the `existing`, because their GPU was at work."""
        self.fetches = self.own(cluster.trace["fetches"])
        self.fetch_rate = np.zeros(len(self.spare))
        """Slots idle for each task that waits for its inputs."""

    def own(self, events: pd.DataFrame) -> pd.DataFrame:
        return events[events["worker"] == self.worker]

    def stalls(self, *kinds: str) -> Mask | None:
        """When the worker was in a stall of these kinds. None if it never was."""
        if len(rows := self.cluster.trace["stalls"]):
            rows = self.own(rows[rows["kind"].isin(kinds)])
        return self.grid.level(*spans(rows)) > 0 if len(rows) else None

    def block(self, cause: Cause, slots: Floats) -> None:
        self.blocked[cause] = self.blocked[cause] + slots if cause in self.blocked else slots

    def block_gaps(self, cause: Cause, when: Mask) -> None:
        self.block(cause, self.gaps * when)
        self.gaps = self.gaps * ~when

    def long_gaps(self) -> Mask:
        stretch = np.cumsum(self.gaps == 0)
        seconds = np.bincount(stretch, self.grid.widths * (self.gaps > 0))
        return seconds[stretch] >= thresholds.LONG_SECONDS


def gpu_at_work(slots: WorkerSlots) -> None:
    """Before all else: the slot has no task, but its GPU is busy with what another thread launched.

    Copies for transfers and spills are left to the rules for those, so that others wait for them.
    """
    cards, times = slots.cluster.evidence.cards, slots.grid.times
    if card := cards and cards.of(slots.worker):
        for (activity, cause), seconds in card.seconds(times[:-1], times[1:]):
            if activity != GpuActivity.IDLE and cause not in (Cause.TRANSFER, Cause.SPILL):
                slots.lent[cause] = slots.spare * ratio(seconds, slots.grid.widths)
        lent = np.minimum(sum(slots.lent.values(), 0 * slots.spare), slots.spare)
        slots.spare, slots.existing = slots.spare - lent, slots.existing - lent


def held_by_other_clients(slots: WorkerSlots) -> None:
    """Another client's task has the slot, while work of ours waits."""
    stalls = slots.cluster.trace["stalls"]
    if len(stalls) and len(theirs := slots.own(stalls[stalls["kind"] == OTHER_CLIENT])):
        held = (
            np.minimum(slots.grid.level(*spans(theirs)), slots.spare) * slots.cluster.work_waiting
        )
        slots.block(Cause.OTHER_CLIENTS, held)
        slots.spare = slots.spare - held
        slots.stalled |= held > 0


def out_of_memory(slots: WorkerSlots) -> None:
    """Rule 1: the worker spills, or is paused, while work waits."""
    for cause, kinds in ((Cause.SPILL, SPILLS), (Cause.PAUSED, ("paused",))):
        if (stalled := slots.stalls(*kinds)) is not None:
            stalled &= slots.cluster.work_waiting
            slots.block(cause, slots.spare * stalled)
            slots.spare *= ~stalled
            slots.stalled |= stalled


def inputs_in_flight(slots: WorkerSlots) -> None:
    """Rule 2: a task here waits for inputs. Spills and core waits that slowed them take their part."""
    if slots.fetches.empty:
        return
    fetching = slots.grid.level(*spans(slots.fetches))
    waiting = np.minimum(slots.spare, fetching)
    slots.spare -= waiting
    slots.queued = np.maximum(slots.queued - fetching, 0)
    slots.fetch_rate = ratio(waiting, fetching)
    incoming = slots.own(slots.cluster.transfers)
    each = ratio(waiting, slots.grid.level(*spans(incoming)))
    for cause in (Cause.SPILL, Cause.CORE_WAIT):
        if incoming[cause].any():
            part = each * slots.grid.level(*spans(incoming), incoming[cause].to_numpy())
            slots.block(cause, part)
            waiting = waiting - part
    slots.block(Cause.TRANSFER, np.maximum(waiting, 0))


def task_ready(slots: WorkerSlots) -> None:
    """Rule 3: a task for this worker is ready. The rules that follow say why it did not start."""
    slots.gaps = np.minimum(slots.spare, slots.queued)
    slots.spare -= slots.gaps
    slots.queued = (slots.queued - slots.gaps) * ~slots.stalled


def packing_for_a_peer(slots: WorkerSlots) -> None:
    """The event loop is serialising. For GPU data over TCP, that is the transfer's first copy."""
    if (packing := slots.stalls("serialize")) is not None:
        cause = Cause.TRANSFER if slots.info.sends_through_host else Cause.SERIALIZATION
        slots.block_gaps(cause, packing)


def behind_bulk_data(slots: WorkerSlots) -> None:
    """On a full link Dask's own messages queue behind the data, so ready tasks do not start."""
    if slots.cluster.link_full:
        long = slots.long_gaps()
        for cause, full in slots.cluster.link_full.items():
            slots.block_gaps(cause, long & full)


def behind_a_straggler(slots: WorkerSlots) -> None:
    """Dask sends a worker its next task early, where it may wait behind a straggler.

    Such a task is no imbalance. If it is stolen, it shows as the thief's, but did not wait there.
    """
    if slots.cluster.late.any():
        stolen = slots.gaps * (slots.long_gaps() & slots.cluster.straggling(~slots.tasks))
        slots.gaps, slots.spare = slots.gaps - stolen, slots.spare + stolen
        slots.queued *= ~slots.cluster.straggling(slots.tasks) & (stolen == 0)


def event_loop_without_a_core(slots: WorkerSlots) -> None:
    """So many workers share the cores that their event loops wait for one, even with little to do."""
    if starved := slots.cluster.evidence.starved_loops:
        slots.block(Cause.CORE_WAIT, slots.gaps * starved)
        slots.gaps = slots.gaps * (1 - starved)


def dispatch(slots: WorkerSlots) -> None:
    """What is left of the gaps is the time that Dask takes to start a task."""
    slots.block(Cause.DISPATCH, slots.gaps)


WORKER_RULES: tuple[Callable[[WorkerSlots], None], ...] = (
    gpu_at_work,
    held_by_other_clients,
    out_of_memory,
    inputs_in_flight,
    task_ready,
    packing_for_a_peer,
    behind_bulk_data,
    behind_a_straggler,
    event_loop_without_a_core,
    dispatch,
)
