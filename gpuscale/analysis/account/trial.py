"""The account of one trial: its tasks' own time, then its idle slots, rule by rule."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpuscale.analysis import thresholds
from gpuscale.analysis.account.attribution import Attribution, ByLine
from gpuscale.analysis.account.cluster_rules import CLUSTER_RULES, ClusterSlots
from gpuscale.analysis.account.ledger import Ledger
from gpuscale.analysis.account.worker_rules import WORKER_RULES, ClusterState, WorkerSlots
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.results import Symptom
from gpuscale.core.causes import ON_HOST, Cause, Kind, by_class
from gpuscale.core.codes import Code
from gpuscale.core.intervals import Floats, Grid, ratio, spans
from gpuscale.core.trace import Trace, counts_over_time

NETWORK_WAITS = (Cause.SHUFFLE, Cause.TRANSFER, Cause.COLLECTIVE)
"""A task passes all of these on to the slots that wait for it."""


@dataclass(frozen=True, eq=False)
class Account:
    seconds: float
    slots: float
    """On average, if workers came or went."""
    causes: dict[str, float]
    """Slot-seconds by cause. They sum to seconds * slots, or `symptoms` says that they do not."""
    groups: pd.DataFrame
    """Slot-seconds by task group (rows) and cause, where a group can be named."""
    inside: pd.DataFrame
    """Seconds inside tasks by task group and cause, and the number of `tasks`."""
    client: dict[Cause, float]
    """Seconds by cause in which the cluster had nothing to do but wait for the client."""
    busy: Floats
    """By worker: seconds a slot spent in tasks, communication and waiting for peers aside."""
    on_core: float
    """CPU seconds of the tasks' own threads."""
    timeline: Floats | None
    """Share of slots by worker, time bin and class."""
    occupied: Floats | None
    """Share of slots that ran a task, by worker and time bin."""
    waited_for: NDArray[np.float32]
    """By task: the slot-seconds for which idle slots waited for it."""
    symptoms: tuple[Symptom, ...]
    by_line: ByLine | None = None

    @property
    def classes(self) -> dict[str, float]:
        return by_class(self.causes)


def _passed_on(inside: pd.DataFrame, baseline: Account | None, work: float) -> pd.DataFrame:
    """By group and cause, the share of the time inside tasks that is beyond the baseline's.

    Decoding is left out, like computing: a task that decodes for long is a large task.
    """
    causes = [c for c in Cause if c in inside and c.removable and c not in (Cause.DECODE, *ON_HOST)]
    now = inside[causes]
    if baseline is None:
        return now * 0 + [cause in NETWORK_WAITS for cause in causes]
    before = baseline.inside.reindex(columns=causes, fill_value=0).reindex(now.index) * work
    # Reading by tasks that the baseline did not have is not known to be any slower.
    before = before.fillna({Cause.STORAGE: now[Cause.STORAGE]}).fillna(0)
    # One worker's P2P shuffle also sends, to itself; waiting for that is no fault of the graph.
    before[list(NETWORK_WAITS)] = 0.0
    return (1 - before / now).fillna(0).clip(0, 1)


def _ledger(evidence: Evidence, bins: int) -> Ledger:
    trace = evidence.trace
    edges = np.linspace(0, trace.seconds, bins + 1) if bins else np.zeros(0)
    events = [trace[name] for name in ("tasks", "fetches", "transfers", "stalls", "graphs")]
    cuts = (times for each in (*events, evidence.client) for times in spans(each))
    changes = np.array([time for time, _ in counts_over_time(trace.info.workers)])
    return Ledger(trace, Grid(trace.seconds, edges, changes, evidence.graph.ready, *cuts), edges)


def _draw_worker(evidence: Evidence, ledger: Ledger, slots: WorkerSlots) -> None:
    here, worker = slots.tasks, slots.worker
    start, stop, duration = evidence.start[here], evidence.stop[here], evidence.duration[here]
    ledger.spare[worker] = ledger.binned(slots.spare)
    capacity = np.diff(ledger.edges) * slots.info.threads
    ledger.occupied[worker] = ledger.binned(slots.running) / capacity
    for cause, seconds in evidence.inside.items():
        if seconds[here].any():
            level = ledger.grid.level(start, stop, ratio(seconds[here], duration))
            ledger.draw(cause, level, worker)


def _count_worker(state: ClusterState, worker: int, total: ClusterSlots, kept: Floats) -> None:
    """Count the worker's blocked slots, add the rest to `total`, and fill in its part of `kept`."""
    evidence, ledger, grid = total.evidence, total.ledger, total.grid
    slots = WorkerSlots(state, worker)
    for rule in WORKER_RULES:
        rule(slots)
    for cause, level in slots.blocked.items():
        ledger.add_level(cause, level, worker)
        total.blocked[cause] = total.blocked.get(cause, 0) + level
    for cause, level in slots.lent.items():
        ledger.add_level(cause, level, worker)
        total.lent[cause] = total.lent.get(cause, 0) + grid.total(level)
    total.existing += slots.existing
    total.running += slots.running
    total.spare += slots.spare
    total.queued += slots.queued
    fetches = slots.fetches[slots.fetches["task"] >= 0]
    np.add.at(
        total.fetch_weights, fetches["task"], grid.integral(slots.fetch_rate, *spans(fetches))
    )
    start, stop = evidence.start[slots.tasks], evidence.stop[slots.tasks]
    weight = np.ones(len(grid.widths)) if slots.crowding is None else slots.crowding
    kept[slots.tasks] = ratio(grid.integral(weight, start, stop), stop - start)
    if ledger.drawing:
        _draw_worker(evidence, ledger, slots)


def _busy(evidence: Evidence, kept: Floats) -> Floats:
    trace = evidence.trace
    moving = sum(s for cause, s in evidence.inside.items() if cause.kind == Kind.COMMUNICATION)
    threads = np.array([info.threads for info in trace.info.workers])
    seconds = (evidence.duration - moving - evidence.inside[Cause.IMBALANCE]) * kept
    return np.bincount(trace["tasks"]["worker"], seconds, len(threads)) / threads


def _slowed_by_recording(trace: Trace, causes: Mapping[str, float]) -> list[Symptom]:
    ours = any(worker.device_records == "cupti" for worker in trace.info.workers)
    bound = causes[Cause.LAUNCH] > thresholds.LAUNCH_BOUND * trace.seconds * trace.mean_slots
    return [Symptom(Code.SLOWED_LAUNCHES)] * (ours and bound)


def account(
    trace: Trace | Evidence,
    baseline: Account | None = None,
    work: float = 1.0,
    bins: int = 0,
    lines: bool = False,
) -> Account:
    """Account for a trial.

    `work` is how many times the baseline's work it did, in weak scaling. With `bins`, the account
    has a timeline of that many. With `lines`, it is also kept by line, if the trial ran user code.
    """
    evidence = Evidence.of(trace)
    if lines and not (baseline or bins):
        return evidence.derived(_alone)
    return _account(evidence, baseline, work, bins, lines)


def _alone(evidence: Evidence) -> Account:
    return _account(evidence, None, 1.0, 0, True)


def _account(
    evidence: Evidence, baseline: Account | None, work: float, bins: int, lines: bool
) -> Account:
    trace, inside = evidence.trace, evidence.inside
    ledger = _ledger(evidence, bins)
    if lines and len(trace["frames"]):
        ledger.lines = Attribution(evidence, ledger.grid)
    within = pd.DataFrame({c: ledger.by_group(s) for c, s in inside.items()}, index=ledger.names)
    within["tasks"] = ledger.by_group(trace.finished.to_numpy(float))

    state = ClusterState(evidence, ledger.grid)
    slots = ClusterSlots(evidence, ledger, _passed_on(within, baseline, work))
    kept = np.zeros(len(evidence.start))  # The share of each task that lies in a slot of the trial.
    for worker in range(len(trace.info.workers)):
        _count_worker(state, worker, slots, kept)
    for cause, seconds in inside.items():
        ledger.add_tasks(cause, seconds * kept)
    for cause, lent in slots.lent.items():
        ledger.attribute(cause, lent, inside[cause])
    for rule in CLUSTER_RULES:
        rule(slots)

    return Account(
        seconds=trace.seconds,
        slots=trace.mean_slots,
        causes=ledger.causes,
        groups=pd.DataFrame(ledger.groups, index=ledger.names),
        inside=within,
        client=dict(slots.client_alone),
        busy=_busy(evidence, kept),
        on_core=float(trace["tasks"]["cpu"].sum()),
        timeline=ledger.timeline(),
        occupied=ledger.occupied if bins else None,
        waited_for=slots.waited_for.astype(np.float32),
        symptoms=(*ledger.check(), *_slowed_by_recording(trace, ledger.causes)),
        by_line=ledger.lines.result(ledger.causes) if ledger.lines else None,
    )
