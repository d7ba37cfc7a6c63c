"""Counts the ledger's slot-seconds a second time: by task group, step and line of the user's code."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.steps import NO_STEP, Step, Steps
from gpuscale.analysis.evidence.task_lines import Shares
from gpuscale.core.causes import ON_DEVICE, Cause, Kind
from gpuscale.core.intervals import Floats, Grid, Ints, spans
from gpuscale.core.trace import NO_FRAME

LEVELS = ["group", "step", "file", "line"]
NO_GROUP = -1


@dataclass(frozen=True, eq=False)
class ByLine:
    seconds: pd.DataFrame
    """Slot-seconds by LEVELS (rows) and cause. They sum to the account's; what is unknown is ""."""
    steps: list[Step]


class Attribution:
    def __init__(self, evidence: Evidence, grid: Grid) -> None:
        self.trace, self.grid = evidence.trace, grid
        self.code, self.lines = evidence.code, evidence.lines
        self.steps = Steps(self.code)
        self.groups = self.trace["tasks"]["group"].cat
        self.start = evidence.start
        self.cells: dict[tuple[int, int, int], int] = {}
        """A number for each group, step and frame."""
        self.placed: dict[Shares, Ints] = {}
        self.entries: list[tuple[Cause, np.ndarray]] = []

        self._cells_of(self.lines.running)  # First, so that every span has its step.
        self.segments = self.code.client_segments(evidence.client)
        frames = self.segments["frame"]
        own = frames.map({each: self.code.own_line(each) for each in frames.unique()}).to_numpy()
        step = self.steps.of_client(self.segments)
        self.client_cells = self._numbered(np.full(len(own), NO_GROUP), step, own)

    def _numbered(self, group: Ints, step: Ints, frame: Ints) -> Ints:
        if not len(group):
            return np.zeros(0, dtype=int)
        rows = pd.DataFrame({"group": group, "step": step, "frame": frame})
        codes = rows.groupby(list(rows), sort=False).ngroup().to_numpy()
        distinct = rows.drop_duplicates().itertuples(index=False, name=None)
        return np.array([self.cells.setdefault(each, len(self.cells)) for each in distinct])[codes]

    def _cells_of(self, shares: Shares) -> Ints:
        """A task stays in its step when an earlier line answers for its size."""
        if shares not in self.placed:
            task, lines = shares.task, self.lines
            made_by = shares.frame if shares.made_by is None else shares.made_by
            step = self.steps.of_tasks(lines.submission[task], made_by, self.start[task])
            group = self.groups.codes.to_numpy()[task]
            self.placed[shares] = self._numbered(group, step, shares.frame)
        return self.placed[shares]

    def _answering_for(self, cause: Cause) -> Shares:
        if cause.kind == Kind.IO:
            return self.lines.reading
        if cause in (Cause.STARVED, Cause.LAUNCH, Cause.COMPILATION):
            return self.lines.starving
        if cause in (*ON_DEVICE, Cause.HOST_DEVICE, Cause.ALLOCATION):
            return self.lines.launching(cause)
        if cause.kind == Kind.USEFUL:
            return self.lines.computing
        if cause == Cause.TRANSFER:
            return self.lines.inputs
        if cause in (Cause.FEW_PARTITIONS, Cause.SERIAL):
            return self.lines.too_few
        if cause in (Cause.DISPATCH, Cause.GRAPH):
            return self.lines.too_many
        return self.lines.running

    def add_tasks(self, cause: Cause, seconds: Floats) -> None:
        if seconds.any():
            shares = self._answering_for(cause)
            weights = seconds[shares.task] * shares.share
            self.entries.append((cause, np.bincount(self._cells_of(shares), weights)))

    def add_client(self, cause: Cause, level: Floats) -> None:
        area = np.concatenate([[0.0], np.cumsum(level * self.grid.widths)])
        before, after = (np.interp(t, self.grid.times, area) for t in spans(self.segments))
        self.entries.append((cause, np.bincount(self.client_cells, after - before)))

    def add_sending(self, level: Floats) -> None:
        """The scheduler's time on a large graph is its tasks' doing; on a small one, the call's."""
        submission, sent = self.lines.submission, self.trace["submissions"]["time"].to_numpy()
        graphs = self.trace["graphs"]
        large = np.bincount(submission + 1, minlength=len(sent) + 1)[1:] >= thresholds.MANY_TASKS
        during = self.grid.level(*spans(graphs[graphs["start"].isin(sent[large])])) > 0
        self.add_client(Cause.GRAPH, level * ~during)
        if (tasks := np.append(large, False)[submission]).any():
            self.add_tasks(Cause.GRAPH, tasks * self.grid.total(level * during) / tasks.sum())

    def result(self, totals: dict[str, float]) -> ByLine:
        nowhere = self.cells.setdefault((NO_GROUP, NO_STEP, NO_FRAME), len(self.cells))
        columns = {cause: np.zeros(len(self.cells)) for cause in Cause}
        for cause, seconds in self.entries:
            columns[cause][: len(seconds)] += seconds
        for cause, column in columns.items():
            column[nowhere] += totals[cause] - column.sum()
        groups = [*self.groups.categories, ""]
        steps = [*(step.key for step in self.steps.steps), ""]
        places = [*((frame.file, frame.line) for frame in self.code.frames), ("", 0)]
        labels = [(groups[group], steps[step], *places[frame]) for group, step, frame in self.cells]
        table = pd.DataFrame(columns, pd.MultiIndex.from_tuples(labels, names=LEVELS))
        return ByLine(table.groupby(LEVELS).sum(), self.steps.steps)
