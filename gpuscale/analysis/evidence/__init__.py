"""What one trial shows. Each part is worked out once, when it is first needed."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gpuscale.analysis.evidence.cards import Cards
from gpuscale.analysis.evidence.client import client_phases
from gpuscale.analysis.evidence.hot_lines import HotLines
from gpuscale.analysis.evidence.inside import inside_tasks
from gpuscale.analysis.evidence.launches import held, launches_of
from gpuscale.analysis.evidence.operations import Operations
from gpuscale.analysis.evidence.sampled import Sampled
from gpuscale.analysis.evidence.source import Source
from gpuscale.analysis.evidence.stages import Graph, Stages, graph_of, stages_of
from gpuscale.analysis.evidence.symptoms import starved_loops, symptoms
from gpuscale.analysis.evidence.task_lines import TaskLines
from gpuscale.analysis.results import Symptom
from gpuscale.core.causes import ON_DEVICE, ON_HOST, Cause
from gpuscale.core.intervals import Floats, spans
from gpuscale.core.thinning import thinned
from gpuscale.core.trace import Trace
from gpuscale.core.user_code import UserCode

T = TypeVar("T")


class Evidence:
    """Arrays are per task, in the order of the trace's `tasks` table."""

    def __init__(self, trace: Trace, device: str | None = None) -> None:
        """`device` is what the workers were meant to be. Without it, the trace says what they were."""
        trace = thinned(trace)
        self._derived: dict[object, Any] = {}
        self.on_host = spans(trace["tasks"])
        """When each task's thread began and returned. `start` and `stop` are when it held its slot."""
        self.cards: Cards | None = None
        if any(worker.device_records for worker in trace.info.workers):
            launches = launches_of(trace)
            trace = held(trace, launches)
            self.cards = Cards(trace, launches)
        self.trace = trace
        self.start, self.stop = spans(trace["tasks"])
        on_gpus = self.cards or any(worker.gpu_uuid for worker in trace.info.workers)
        self.device = device or (
            "gpu" if on_gpus else "unknown" if trace.info.stream_only else "cpu"
        )

    def derived(self, work_out: Callable[["Evidence"], T]) -> T:
        """For what a later stage of the analysis needs more than once."""
        if work_out not in self._derived:
            self._derived[work_out] = work_out(self)
        return self._derived[work_out]

    @classmethod
    def of(cls, source: "Trace | Evidence") -> "Evidence":
        return source if isinstance(source, Evidence) else cls(source)

    @property
    def duration(self) -> Floats:
        return np.maximum(self.stop - self.start, 0)

    @cached_property
    def inside(self) -> dict[Cause, Floats]:
        """Seconds of each task by cause. They sum to its duration."""
        return inside_tasks(self.trace, self.cards)

    @cached_property
    def computing(self) -> Floats:
        """Seconds of each task's own work, on the host or on its GPU."""
        return np.sum([self.inside[cause] for cause in (*ON_HOST, *ON_DEVICE)], axis=0)

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self.trace)

    @cached_property
    def stages(self) -> Stages:
        """Tasks are compared by their own time, without set-up and waits for cores or peers."""
        inside = self.inside
        own = self.duration - inside[Cause.CORE_WAIT] - inside[Cause.SHUFFLE] - inside[Cause.SETUP]
        return stages_of(self.trace, self.graph, own, inside[Cause.STORAGE] + inside[Cause.DECODE])

    @cached_property
    def client(self) -> pd.DataFrame:
        """The client's phases: start, stop, cause, working."""
        return client_phases(self.trace)

    @cached_property
    def starved_loops(self) -> float:
        """The share of Dask's own delays in which the workers' event loops had no core."""
        return starved_loops(self.trace)

    @cached_property
    def code(self) -> UserCode:
        return UserCode(self.trace)

    @cached_property
    def lines(self) -> TaskLines:
        return TaskLines(self.code, self.graph, self.cards)

    @cached_property
    def operations(self) -> Operations:
        return Operations(self.lines)

    @cached_property
    def sampled(self) -> Sampled:
        return Sampled(self.trace, self.code)

    @cached_property
    def source(self) -> Source:
        return Source(self.trace)

    @cached_property
    def hot(self) -> HotLines:
        return HotLines(self.sampled, self.source, self.cards)

    @cached_property
    def symptoms(self) -> tuple[Symptom, ...]:
        return tuple(symptoms(self.trace, self.device))
