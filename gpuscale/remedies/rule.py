"""What a rule may read, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.operations import Operations
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.analysis.results import CauseShare
from gpuscale.core.causes import Cause
from gpuscale.core.hardware import GpuMemory
from gpuscale.core.intervals import Floats, Ints, ratio
from gpuscale.core.setting import Setting
from gpuscale.core.snapshot import DataInfo
from gpuscale.core.spec import GpuOptions
from gpuscale.core.trace import Trace
from gpuscale.core.units import plural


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
    cold: bool = False
    """Whether the trial was the first on its cluster."""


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
    def operations(self) -> Operations:
        return self.evidence.operations

    def seconds(self, share: Floats | np.ndarray) -> float:
        """Of the tasks' time, summed over the tasks. `share` is per task."""
        return float((share * self.evidence.duration).sum())

    def matters(self, seconds: float) -> bool:
        """Whether so much time, were it all on the critical path, would be worth a remedy."""
        return seconds >= thresholds.LEAST_GAIN_SHARE * self.account.seconds

    def of_task_time(self, share: Floats | np.ndarray) -> str:
        return f"{self.seconds(share) / self.evidence.duration.sum():.0%} of the tasks' time"

    def client_line(self, samples: pd.DataFrame) -> Place | None:
        """The line on which the client spent most of these samples."""
        code, frames = self.evidence.code, samples["frame"]
        own = frames.map({each: code.own_line(each) for each in frames.unique()})
        return self.operations.leading(own, samples["seconds"])

    def off_the_client(self, samples: pd.DataFrame, share: float = 1.0) -> Change:
        """The change that takes this share of these samples' work away."""
        working = self.evidence.sampled.client["seconds"].sum()
        return Change(
            client=share * float(samples["alone"].sum()),
            submitting=share * float(samples["seconds"].sum() / working) if working else 0.0,
        )

    def into_tasks(self, samples: pd.DataFrame) -> Change:
        """The change that spreads these samples' work over the slots, as far as there are cores."""
        seconds, slots = float(samples["alone"].sum()), self.trace.slots
        on_core = min(float(samples["on_core"].sum()), seconds)
        spread = max(seconds / slots, on_core / self.parallel)
        return self.off_the_client(samples) | Change(added=spread)

    def without_waits(self, share: Floats) -> Change:
        """The change that takes away this share of each task, all of it time off a core."""
        tasks, seconds = self.trace["tasks"], self.evidence.duration
        off_core = seconds - (tasks["cpu"] + tasks["core_wait"].fillna(0)).fillna(0).to_numpy()
        return Change(waiting=np.minimum(ratio(share * seconds, off_core), 1))

    def without_computations(self, tasks: Mask, samples: pd.DataFrame) -> Change:
        """The change after which these tasks are not sent, and these samples' work is not done."""
        epochs, account = self.evidence.graph.epoch, self.account
        share = len(np.unique(epochs[tasks])) / (int(epochs.max()) + 1)
        waits = sum(account.client.get(cause, 0.0) for cause in (Cause.GATHER, Cause.DISPATCH))
        client = float(samples["alone"].sum()) + share * waits
        return Change(work=tasks * 1.0, overhead=tasks * 1.0, client=client)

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
    def fixed_share(self) -> Floats:
        """Of each task's time, the share that a library's call would take on no data at all."""
        return np.minimum(thresholds.FIXED_COST / np.maximum(self.evidence.duration, 1e-9), 1)

    @property
    def parallel(self) -> float:
        """How many tasks can compute at once."""
        return min(self.trace.info.cores or self.trace.slots, self.trace.slots)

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


@dataclass(frozen=True, eq=False)
class Remedy:
    evidence: str
    """What was seen, in whole sentences."""
    advice: str
    """The change to make, in the user's own API."""
    change: Change | None = None
    """None if it takes away the problem's cause, with those that the same change cures."""
    place: Place | None = None
    """None for the line that answers for the cause."""
    setting: Setting | None = None
    value: Any = None
    assumed: bool = False
    """Whether the change rests on a usual speed-up, not a recorded one. Its range is then wider."""


Proposal = Callable[[Problem], Remedy | None]


class Tier(IntEnum):
    """A remedy of an earlier tier comes first, unless a later one still wins more after it."""

    MISTAKE = 0
    """The job does something that it need not do."""
    GENERAL = 1
    """The job could do its work in a better way."""
    MACHINE = 2
    """The job could have more to run on."""


@dataclass(frozen=True)
class Rule:
    causes: tuple[Cause, ...]
    propose: Proposal
    tier: Tier
    always: bool
    """Whether it is asked about every trial, and not only about one that lost time to its causes."""
    sources: tuple[str, ...]
    """Public reports as `owner/repository#number`, and the names of best-practice pages."""

    @property
    def code(self) -> str:
        """The function's name. Results hold it, so once released it stays."""
        return self.propose.__name__


def cures(
    *causes: Cause, tier: Tier = Tier.GENERAL, sources: str = ""
) -> Callable[[Proposal], Rule]:
    """Makes a function a rule for time lost to these causes. Without evidence it returns None."""
    return lambda propose: Rule(causes, propose, tier, False, tuple(sources.split()))


def finds(cause: Cause, tier: Tier = Tier.MISTAKE, sources: str = "") -> Callable[[Proposal], Rule]:
    """Makes a function a rule for waste, which may cost the same at every size."""
    return lambda propose: Rule((cause,), propose, tier, True, tuple(sources.split()))
