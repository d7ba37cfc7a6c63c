"""Which lines answer for a task. That depends on what is asked: its time, its inputs or its size."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.frames import task_activity
from gpuscale.analysis.intervals import Floats, Ints
from gpuscale.model.causes import Kind
from gpuscale.model.trace import NO_FRAME, Trace

_REPARTITIONS = re.compile("repartition|rechunk")
"""Dask's own operations whose purpose is the number of partitions."""


@dataclass(frozen=True, eq=False)
class Shares:
    """Rows of task, frame and share. The shares of each task sum to 1."""

    task: Ints
    frame: Ints
    share: Floats
    made_by: Ints | None = None
    """If `frame` is an earlier task's: the frame that made each of these parts."""

    @classmethod
    def whole(cls, frame: Ints) -> "Shares":
        return cls(np.arange(len(frame)), frame, np.ones(len(frame)))

    def replaced(self, other: "Shares") -> "Shares":
        """With the other's rows for the tasks that it has."""
        kept = ~np.isin(self.task, other.task)
        return Shares(
            np.concatenate([self.task[kept], other.task]),
            np.concatenate([self.frame[kept], other.frame]),
            np.concatenate([self.share[kept], other.share]),
        )


class TaskLines:
    def __init__(self, trace: Trace) -> None:
        self.trace, self.operations = trace, trace["operations"]
        self.operation = trace["origins"]["operation"].to_numpy()
        self.submission = self._per_task("submission")

    def _per_task(self, column: str) -> Ints:
        return self.operations[column].to_numpy()[self.operation]

    @cached_property
    def _samples(self) -> pd.DataFrame:
        """Those inside fused tasks: task, frame, and whether it was reading or writing."""
        seen = self.trace["positions"]
        seen = seen[seen["task"] >= 0].merge(self.trace["samples"], on=["task", "time"])
        io = [task_activity(each) == Kind.IO for each in self.trace["stacks"]["frames"]]
        return seen[["task", "frame"]].assign(io=np.array(io, dtype=bool)[seen["stack"]])

    def _sampled(self, samples: pd.DataFrame, otherwise: Shares) -> Shares:
        """A task too short to be sampled is taken to be like the sampled ones of its operation."""
        if samples.empty:
            return otherwise
        samples = samples.assign(operation=self.operation[samples["task"]])
        own, usual = (
            samples.groupby(by)["frame"].value_counts(normalize=True).reset_index()
            for by in ("task", "operation")
        )
        tasks = pd.DataFrame({"operation": self.operation}).reset_index(names="task")
        for rows in (tasks.merge(usual), own):
            columns = (rows[name].to_numpy() for name in ("task", "frame", "proportion"))
            otherwise = otherwise.replaced(Shares(*columns))
        return otherwise

    @cached_property
    def running(self) -> Shares:
        """By the time that each line's part took."""
        return self._sampled(self._samples, Shares.whole(self._per_task("frame")))

    @cached_property
    def reading(self) -> Shares:
        return self._sampled(self._samples[self._samples["io"]], self.running)

    @cached_property
    def computing(self) -> Shares:
        return self._sampled(self._samples[~self._samples["io"]], self.running)

    @cached_property
    def inputs(self) -> Shares:
        """The line that brings the task's inputs together, such as a merge."""
        return Shares.whole(self._per_task("input_frame"))

    @cached_property
    def _count(self) -> Ints:
        """By operation: its tasks."""
        return np.bincount(self.operation[self.trace.finished], minlength=len(self.operations))

    @cached_property
    def _partitioner(self) -> Ints:
        """By task: the read or repartition whose number of partitions it keeps, if there is one."""
        edges, operations = self.trace["edges"], self.operations
        pairs = pd.DataFrame({end: self.operation[edges[end]] for end in edges}).drop_duplicates()
        sources = pairs.groupby("target")["source"].agg(list).to_dict()
        names, first = operations["first_name"].tolist(), operations["first_frame"].to_numpy()
        found = np.full(len(operations), NO_FRAME)
        for each in np.flatnonzero(operations["partitioned"]):  # In the order in which they began.
            alike = [found[s] for s in sources.get(each, ()) if self._count[s] == self._count[each]]
            if each not in sources or _REPARTITIONS.search(names[each]):
                found[each] = first[each]
            elif alike and NO_FRAME not in alike:
                found[each] = alike[0]
        return found[self.operation]

    def _partitioned(self, which: np.ndarray) -> Shares:
        own = self.running
        earlier = np.where(which, self._partitioner, NO_FRAME)[own.task]
        return Shares(
            own.task, np.where(earlier == NO_FRAME, own.frame, earlier), own.share, own.frame
        )

    @cached_property
    def too_few(self) -> Shares:
        """For slots that had no partition to work on: the line that set their number."""
        return self._partitioned(np.ones(len(self.operation), dtype=bool))

    @cached_property
    def too_many(self) -> Shares:
        """For Dask's cost of each task: the same line, if it made so many."""
        return self._partitioned(self._count[self.operation] >= thresholds.MANY_TASKS)
