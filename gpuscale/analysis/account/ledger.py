"""The running totals from which an account is made."""

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.account.attribution import Attribution
from gpuscale.analysis.results import Symptom
from gpuscale.core.causes import CLASSES, Cause
from gpuscale.core.codes import Code
from gpuscale.core.intervals import Floats, Grid, ratio
from gpuscale.core.trace import Trace


class Ledger:
    """Adds up slot-seconds by cause, by task group and, for a timeline, by time bin.

    A level is a number of slots on each cell of the grid. `edges` are those of the time bins.
    """

    def __init__(self, trace: Trace, grid: Grid, edges: Floats) -> None:
        self.grid, self.edges = grid, edges
        self.slot_seconds = trace.seconds * trace.mean_slots
        self.names = trace["tasks"]["group"].cat.categories
        self.group = trace["tasks"]["group"].cat.codes.to_numpy()
        self.causes: dict[str, float] = dict.fromkeys(Cause, 0.0)
        self.groups: dict[str, Floats] = {cause: np.zeros(len(self.names)) for cause in Cause}
        self.lines: Attribution | None = None
        bins = max(len(edges) - 1, 0)
        self.own = np.zeros((len(trace.info.workers), bins, len(CLASSES)))
        self.spare = np.zeros((len(trace.info.workers), bins))
        self.occupied = np.zeros((len(trace.info.workers), bins))
        self.shared = np.zeros((bins, len(CLASSES)))

    @property
    def drawing(self) -> bool:
        return len(self.edges) > 0

    def binned(self, level: Floats) -> Floats:
        return self.grid.integral(level, self.edges[:-1], self.edges[1:])

    def by_group(self, seconds: Floats) -> Floats:
        return np.bincount(self.group, seconds, len(self.names)).astype(float)

    def draw(self, cause: Cause, level: Floats, worker: int | None = None) -> None:
        if self.drawing:
            sheet = self.shared if worker is None else self.own[worker]
            sheet[:, CLASSES.index(cause.kind)] += self.binned(level)

    def add_level(self, cause: Cause, level: Floats, worker: int | None = None) -> None:
        self.causes[cause] += self.grid.total(level)
        self.draw(cause, level, worker)

    def add_tasks(self, cause: Cause, seconds: Floats) -> None:
        self.causes[cause] += float(seconds.sum())
        self.groups[cause] += self.by_group(seconds)
        if self.lines:
            self.lines.add_tasks(cause, seconds)

    def attribute(self, cause: Cause, seconds: float, weights: Floats) -> None:
        """Name the groups behind seconds that are already counted."""
        if (total := weights.sum()) > 0:
            self.groups[cause] += self.by_group(weights) * seconds / total
            if self.lines:
                self.lines.add_tasks(cause, weights * seconds / total)

    def check(self) -> tuple[Symptom, ...]:
        """Nothing if every slot-second was counted once. A run must still open if one was not."""
        counted, room = sum(self.causes.values()), thresholds.LEDGER_TOLERANCE * self.slot_seconds
        if abs(counted - self.slot_seconds) <= room and min(self.causes.values()) >= -room:
            return ()
        facts = {"counted": counted, "slot_seconds": self.slot_seconds}
        return (Symptom(Code.UNBALANCED_ACCOUNT, facts),)

    def timeline(self) -> Floats | None:
        if not self.drawing:
            return None
        mix = ratio(self.shared, self.shared.sum(axis=1, keepdims=True))
        seconds = self.own + self.spare[:, :, None] * mix
        return ratio(seconds, seconds.sum(axis=2, keepdims=True))
