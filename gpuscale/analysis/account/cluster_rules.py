"""What the spare slots of all workers waited for: rules 4 to 6 of docs/method.md."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.account.ledger import Ledger
from gpuscale.analysis.evidence import Evidence
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, ratio, spans


class ClusterSlots:
    """The sum of the workers' slots after their own rules. Levels are on the ledger's grid."""

    def __init__(self, evidence: Evidence, ledger: Ledger, passed_on: pd.DataFrame) -> None:
        self.evidence, self.ledger, self.grid = evidence, ledger, ledger.grid
        self.passed_on = passed_on
        """By task group and cause, the share of that time in a task which its waiters inherit."""
        cells, tasks = len(self.grid.widths), len(evidence.start)
        self.running, self.spare, self.queued = (np.zeros(cells) for _ in range(3))
        self.existing: Floats | int = 0
        self.blocked: dict[Cause, Floats] = {}
        self.lent: dict[Cause, float] = {}
        """Slot-seconds that were counted for what their GPU did."""
        self.under_way = np.zeros(0)
        """Things that a spare slot may be waiting for: running and blocked slots, and the client."""
        self.fetch_weights = np.zeros(tasks)
        """By task: slot-seconds idle while its inputs were in flight."""
        self.waited_for = np.zeros(0)
        """By task: slot-seconds of spare slots that waited for it."""
        self.client_alone: dict[Cause, float] = defaultdict(float)
        """Seconds in which nothing but the client was under way."""

    def each(self) -> Floats:
        """The spare slots that fall to each thing under way."""
        return ratio(self.spare, self.under_way)

    def blame_queued_tasks(self, cause: Cause, level: Floats) -> None:
        if not level.any():
            return
        ready, start = self.evidence.graph.ready, self.evidence.start
        weights = self.grid.integral(ratio(level, self.grid.level(ready, start)), ready, start)
        self.ledger.attribute(cause, self.grid.total(level), weights)


def load_imbalance(slots: ClusterSlots) -> None:
    """Rule 4: a thread is idle while another worker has tasks queued."""
    slots.under_way = slots.existing - slots.spare
    level = np.minimum(slots.spare, slots.queued)
    slots.spare -= level
    slots.ledger.add_level(Cause.IMBALANCE, level)
    slots.blame_queued_tasks(Cause.IMBALANCE, level)


def waiting_for_the_client(slots: ClusterSlots) -> None:
    """Rule 6: the client is under way when nothing else is, and while it works to a submission."""
    grid, phases, graphs = slots.grid, slots.evidence.client, slots.evidence.trace["graphs"]
    sending = grid.level(*spans(graphs)) > 0
    working = grid.level(*spans(phases[phases["working"]])) > 0
    more_to_come = grid.times[:-1] < graphs["stop"].to_numpy().max(initial=0)
    alone = slots.under_way < thresholds.ROUNDING
    counts = alone | sending | (working & more_to_come)
    slots.under_way += counts
    share = slots.each() * counts
    sending &= ~working
    masks: list[tuple[Cause, Any]] = [
        (Cause(str(cause)), (grid.level(*spans(rows)) > 0) & ~sending)
        for cause, rows in phases.groupby("cause")
    ]
    for cause, mask in [*masks, (Cause.GRAPH, sending)]:
        slots.client_alone[cause] += grid.total((alone & mask).astype(float))
    if starved := slots.evidence.starved_loops:  # Small results wait for the loops that send them.
        gathering = sum(mask for cause, mask in masks if cause == Cause.GATHER)
        masks = [(c, mask * (1 - starved) if c == Cause.GATHER else mask) for c, mask in masks]
        masks.append((Cause.CORE_WAIT, gathering * starved))
    for cause, mask in [*masks, (Cause.GRAPH, sending)]:
        slots.ledger.add_level(cause, share * mask)
    if lines := slots.ledger.lines:
        for cause, mask in masks:
            lines.add_client(cause, share * mask)
        lines.add_sending(share * sending)


def waiting_for_blocked_slots(slots: ClusterSlots) -> None:
    """Rule 5: slots that are idle under rules 1 to 3 pass on their cause."""
    each = slots.each()
    for cause, level in slots.blocked.items():
        slots.ledger.add_level(cause, passed := level * each)
        if cause in (Cause.TRANSFER, Cause.CORE_WAIT):
            slots.ledger.attribute(cause, slots.grid.total(level + passed), slots.fetch_weights)
        else:
            slots.blame_queued_tasks(cause, level + passed)


def _shape(evidence: Evidence) -> dict[Cause, np.ndarray]:
    if not evidence.trace.info.stream_only:
        return evidence.stages.shape
    # With no dependencies, only a task that stands far out is known to be waited for.
    long = evidence.duration > thresholds.LONG_SHARE * evidence.trace.seconds
    late = long & (evidence.stages.slowness > thresholds.STRAGGLER)
    return {Cause.STRAGGLER: late, Cause.DISPATCH: ~late}


def waiting_for_running_tasks(slots: ClusterSlots) -> None:
    """Rule 5: a running task passes on what made it slow, and the rest is the graph's shape."""
    evidence, ledger, grid, each = slots.evidence, slots.ledger, slots.grid, slots.each()
    slots.waited_for = waited = grid.integral(each, evidence.start, evidence.stop)
    if (counted := waited.sum()) > 0:  # Equal unless tasks overlapped beyond their threads.
        waited *= grid.total(each * slots.running) / counted

    def count(cause: Cause, share: Floats) -> None:
        ledger.add_tasks(cause, waited * share)
        if ledger.drawing:
            ledger.draw(cause, each * grid.level(evidence.start, evidence.stop, share))

    rest = np.ones(len(waited))
    for name, excess in slots.passed_on.items():
        cause = Cause(str(name))
        if excess.any() and evidence.inside[cause].any():
            share = ratio(evidence.inside[cause], evidence.duration)
            count(cause, share := share * excess.to_numpy()[ledger.group])
            rest = np.maximum(rest - share, 0)
    for cause, mask in _shape(evidence).items():
        if mask.any():
            count(cause, rest * mask)


CLUSTER_RULES: tuple[Callable[[ClusterSlots], None], ...] = (
    load_imbalance,
    waiting_for_the_client,  # Before rule 5, which shares among all that is under way.
    waiting_for_blocked_slots,
    waiting_for_running_tasks,
)
