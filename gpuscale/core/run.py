"""A stored run: what was planned, and the trials that finished."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpuscale.core.answer import Answer
from gpuscale.core.base import Record
from gpuscale.core.counts import Counts
from gpuscale.core.finding import Check, Finding, not_repeated
from gpuscale.core.hardware import Ceilings, GpuMemory, Hardware, OnWorkers
from gpuscale.core.snapshot import DataInfo
from gpuscale.core.spec import Spec
from gpuscale.core.trace import Trace

RUN_FORMAT = 1
REASON_CHARACTERS = 700
"""Of a stored reason. It is cut only after its secrets are gone, or half of one could stay."""


class Timing(Record):
    """The timed trials of one worker count, with all that a comparison needs to know of them."""

    seconds: tuple[float, ...]
    noise: tuple[float, int] | None = None
    """If the sweep could stop early: the variance of its log times, and the degrees of freedom."""
    bounds: tuple[float, float] = (1.0, 1.0)
    """The least and the most that a trusted measurement could have been, as factors of these."""


class PointPlan(Record):
    workers: int
    skipped: str | None = None
    devices: tuple[str, ...] = ()
    data: DataInfo | None = None
    flops: float | None = None
    memory_traffic_bytes: float | None = None
    baseline_seconds: tuple[float, ...] = ()
    baseline_timing: Timing | None = None
    baseline_answers: tuple[Answer, ...] = ()
    baseline_code: dict[str, str] = {}
    """These four are of the same point in the run that `criteria.baseline` names."""
    reference_answer: Answer | None = None
    """What pandas and NumPy give without a cluster, if `check_answers` is set."""


class SeriesPlan(OnWorkers):
    workload: str
    builtin: bool
    parameters: tuple[str, ...] = ()
    job_digest: str | None = None
    transport: str
    shuffle: str
    points: tuple[PointPlan, ...]


class RunInfo(Record):
    format: int = RUN_FORMAT
    spec: Spec
    spec_digest: str
    command: str
    created: str
    versions: dict[str, str]
    environment: dict[str, str]
    hardware: Hardware
    checks: tuple[Check, ...] = ()
    ceilings: Ceilings | None = None
    gpu_memory: GpuMemory | None = None
    series: tuple[SeriesPlan, ...]
    findings: tuple[Finding, ...] = ()
    hidden: dict[str, str] = {}
    """A fingerprint of each value of `spec` and `environment` that held a secret, by dotted key."""
    commit: str | None = None
    """Of the git checkout that holds the job, or else the working directory."""
    once: bool = False
    """One run on the job's own cluster, which `spec` describes but did not define."""


class Trial(Record):
    series: int
    workers: int
    round: int
    kind: Literal["warmup", "timed", "unsynced", "interrupted"]
    first: bool = False
    """The first trial on its cluster."""
    status: Literal["ok", "failed", "timeout"] = "ok"
    reason: str | None = None
    traceback: str | None = None
    finished: str = ""
    seconds: float | None = None
    startup_seconds: float | None = None
    answer: Answer | None = None
    partial: bool = False
    """It did not finish, and has the events until then."""
    faults: tuple[Finding, ...] = ()
    """Why it failed, if the job itself raised no error."""
    wall_seconds: float | None = None
    """With all that is off the clock."""
    tasks: int | None = None
    read_bytes: int | None = None
    """These two are its work: the tasks that finished, and the size of the files that they read."""
    code: dict[str, str] = {}
    """A fingerprint of each file of the user's own code that the client or a worker had imported."""
    writes: tuple[str, ...] = ()
    """What the job did that cannot be repeated, as phrases that follow "the job"."""
    counts: Counts | None = None
    kernel_share: float | None = None
    """These two follow from its events. They are here so that a history need not read those."""


@dataclass(frozen=True, eq=False)
class StoredRun:
    path: Path
    info: RunInfo
    trials: dict[int, Trial]
    """By number, in the order in which they ran."""
    trace: Callable[[int], Trace]
    """Reads the events of a trial. Raises InputError if they are damaged."""

    @property
    def rehearsal(self) -> bool:
        """Whether its workers were meant to share GPUs."""
        return self.info.spec.workers_per_gpu > 1

    def at(self, series: int, workers: int) -> dict[int, Trial]:
        return {
            number: trial
            for number, trial in self.trials.items()
            if (trial.series, trial.workers) == (series, workers)
        }

    def stopped(self, series: int) -> Finding | None:
        """If the last trial of this series' job showed that it must not run again."""
        job = self.info.series[series].workload
        its = {index for index, each in enumerate(self.info.series) if each.workload == job}
        own = [trial for trial in self.trials.values() if trial.series in its]
        return not_repeated(job, own[-1].writes, len(own)) if own and own[-1].writes else None

    def alone(self, series: int) -> bool:
        """Whether it is one run, with no baseline."""
        ran = sum(trial.series == series for trial in self.trials.values())
        return self.info.once or (ran == 1 and self.stopped(series) is not None)
