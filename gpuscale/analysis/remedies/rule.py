"""What a rule may read, and what it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.intervals import Ints
from gpuscale.model.causes import Cause
from gpuscale.model.hardware import GpuMemory
from gpuscale.model.report import CauseShare
from gpuscale.model.setting import Setting
from gpuscale.model.snapshot import DataInfo
from gpuscale.model.spec import GpuOptions
from gpuscale.model.trace import Trace
from gpuscale.model.units import plural


@dataclass(frozen=True)
class RunContext:
    """What is known of a run besides its trace. `parameters` are those that the job takes."""

    device: str = "cpu"
    transport: str = "tcp"
    data: DataInfo | None = None
    parameters: tuple[str, ...] = ()
    params: dict[str, Any] = field(default_factory=dict)
    nvlink_present: bool = False
    """Between GPUs that the run used."""
    gpu: GpuOptions | None = None
    """None unless gpuscale started the GPU workers, and so can change them."""
    gpu_memory: GpuMemory | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """One cause of lost time in one trial, with all that is known of that trial."""

    share: CauseShare
    evidence: Evidence
    account: Account
    context: RunContext

    @property
    def cause(self) -> Cause:
        return Cause(self.share.cause)

    @property
    def trace(self) -> Trace:
        return self.evidence.trace

    @property
    def group(self) -> str | None:
        """The task group most responsible, if one can be named."""
        return next(iter(self.share.groups), None)

    @cached_property
    def blamed(self) -> Ints:
        """The tasks of that group, or else all."""
        groups = self.trace["tasks"]["group"]
        return np.flatnonzero(groups == self.group) if self.group else np.arange(len(groups))

    @cached_property
    def typical_seconds(self) -> float:
        """The median duration of the blamed tasks."""
        return float(np.median(self.evidence.duration[self.blamed])) if len(self.blamed) else 0.0

    @property
    def enough_tasks(self) -> int:
        """How many tasks a stage needs to keep this cluster busy."""
        return thresholds.TASKS_PER_SLOT * self.trace.slots

    @property
    def tasks_named(self) -> str:
        """The subject of a sentence about the blamed tasks."""
        return f"The '{self.group}' tasks" if self.group else "Tasks"

    @property
    def slots_named(self) -> str:
        threaded = self.trace.slots > len(self.trace.info.workers)
        return plural(self.trace.slots, "thread" if threaded else "worker")


@dataclass(frozen=True)
class Effect:
    """The causes that a change takes away, and a phrase for them that completes "time lost to"."""

    causes: frozenset[Cause]
    phrase: str
    splitting: Mapping[Cause, Ints] | None = None
    """Tasks that it splits, besides those that the replay finds for each cause."""


@dataclass(frozen=True)
class Remedy:
    text: str
    """Whole sentences: the evidence, then the change."""
    setting: Setting | None = None
    value: Any = None
    effect: Effect | None = None
    """None if it takes away the problem's cause, with those that the same change cures."""


Proposal = Callable[[Problem], Remedy | None]


@dataclass(frozen=True)
class Rule:
    causes: frozenset[Cause]
    propose: Proposal

    @property
    def code(self) -> str:
        """The function's name. Results hold it, so once released it stays."""
        return self.propose.__name__


def cures(*causes: Cause) -> Callable[[Proposal], Rule]:
    """Makes a function a rule for these causes. It returns None without its own evidence."""
    return lambda propose: Rule(frozenset(causes), propose)
