"""Results. The field names are the JSON keys; what was not measured is None."""

from typing import Any, Literal

from pydantic import computed_field

from gpuscale.analysis.results import CauseShare, GpuTime, GpuUsage, PairRate, WorkerUse
from gpuscale.core.base import Record
from gpuscale.core.causes import LOSS_CLASSES
from gpuscale.core.codes import Code
from gpuscale.core.finding import Check, Finding, Flagged
from gpuscale.core.hardware import Gpu, Hardware, OnWorkers
from gpuscale.core.sentences import (
    Prose,
    error_text,
    paragraph,
    sentence,
)
from gpuscale.core.snapshot import DataInfo
from gpuscale.core.units import plural
from gpuscale.remedies.results import Advice, Cost
from gpuscale.report.memory_results import MemoryUse

Difference = Literal["faster", "slower", "same", "inconclusive"]


class Line(Record):
    """A line of the user's code. `file`, `line` and `code` are None for the time that has no line."""

    file: str | None
    line: int | None
    code: str | None
    seconds: float
    """Its share of the run: the slot-seconds that it took or left idle, over the slots."""
    lost_seconds: float
    loss: dict[str, float]
    gpu_seconds: float | None = None
    """Of the kernels that it launched, as a mean over the GPUs. None without device records."""
    saving_seconds: float | None = None
    """The largest estimated saving of a remedy on this line. None if it has no remedy."""


class HotLine(Record):
    """A line of the user's own functions that ran inside tasks. Its seconds are also a `Line`'s."""

    file: str
    line: int
    code: str | None
    function: str
    seconds: float
    """Its share of the run: the tasks' seconds on it and in the libraries it calls, over the slots."""
    cpu_seconds: float
    """Of those, the ones on a core or in waiting for one."""
    off_cpu_seconds: float
    gpu_seconds: float | None = None
    """Of the kernels that it launched, as a mean over the GPUs. None without device records."""
    call: str | None = None
    """The library call in which it spends most of its time."""


class Step(Line):
    """A computation, loop or span, or the client's own work between two of them."""

    name: str
    count: int = 1
    """How many times it computed."""
    verdict: str


class Failure(Record):
    """A worker count that crashed, timed out or gave a wrong answer. No result uses its time."""

    workers: int
    status: Literal["failed", "timeout"]
    reason: Prose | None = None
    traceback: str | None = None

    def __str__(self) -> str:
        what = "timed out" if self.status == "timeout" else "failed"
        reason = error_text(self.reason or "")
        end = "" if reason.endswith(".") else "."
        return sentence(f"{what} at {plural(self.workers, 'worker')}: ", reason, end)

    def finding(self, series: str, fix: str) -> Finding:
        return Finding(code=Code.SIZE_FAILED, message=paragraph([series, str(self)]), fix=fix)


class Achieved(Record):
    resource: str
    unit: str
    achieved: float
    ceiling: float


class Roofline(Record):
    flops_per_byte: float
    flops_per_second: float
    peak_flops_per_second: float
    peak_bytes_per_second: float


class Point(Flagged):
    workers: int
    status: Literal["ok", "failed", "timeout", "skipped"]
    reason: Prose | None = None
    traceback: str | None = None
    seconds: float | None = None
    speedup: float | None = None
    efficiency: float | None = None
    verdict: str | None = None
    lost_seconds: float | None = None
    loss: dict[str, float | None] = {kind.value: None for kind in LOSS_CLASSES}
    slots: int | None = None
    oversubscribed: bool | None = None
    trial: int | None = None
    trial_seconds: tuple[float, ...] = ()
    spread: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    throughput: float | None = None
    throughput_unit: str | None = None
    tasks: int | None = None
    """Executions: a task that Dask reschedules counts each time."""
    task_p50_seconds: float | None = None
    task_p95_seconds: float | None = None
    first_task_seconds: float | None = None
    startup_seconds: float | None = None
    cold_seconds: float | None = None
    unsynced_seconds: float | None = None
    account: dict[str, float] | None = None
    causes: tuple[CauseShare, ...] = ()
    evidence: tuple[str, ...] = ()
    advice: Advice | None = None
    """The first of `remedies`."""
    remedies: tuple[Advice, ...] = ()
    """Largest gain first."""
    bottleneck: str | None = None
    pop: dict[str, float] | None = None
    karp_flatt: float | None = None
    transport_used: str | None = None
    pairs: tuple[PairRate, ...] = ()
    gpu: GpuUsage | None = None
    gpu_time: GpuTime | None = None
    memory_use: MemoryUse | None = None
    by_worker: tuple[WorkerUse, ...] = ()
    """Of GPU workers."""
    achieved: tuple[Achieved, ...] = ()
    roofline: Roofline | None = None
    data: DataInfo | None = None
    devices: tuple[str, ...] = ()
    lines: tuple[Line, ...] = ()
    """By what can be won: the remedies' lines, then most lost first. Empty for a built-in workload."""
    hot_lines: tuple[HotLine, ...] = ()
    """Most seconds first."""
    largest_cost: Cost | None = None
    steps: tuple[Step, ...] = ()
    """In order of time."""
    left_out: dict[str, float] = {}
    """Seconds of a script that are not in its time: `imports`, `cluster` and `recording`."""
    partial: bool = False
    """No trial finished. `account`, `causes`, `lines` and `steps` are of `partial_seconds` of one."""
    partial_seconds: float | None = None
    repeats_agreeing: int | None = None
    """How many of the repeats, taken alone, give the median one's verdict."""
    close_call: bool | None = None
    """The repeats are divided, or the efficiency is within its noise of the line for `none`."""
    doubts: tuple[str, ...] = ()
    """The codes of the findings for which it is recommended nowhere."""
    same_answer: bool | None = None
    """As at the smallest worker count. None if that could not be compared."""


class SeriesName(OnWorkers):
    workload: str
    transport: str

    @property
    def title(self) -> str:
        return f"{self.workload} on {self.workers_kind} over {self.transport}"


class Series(SeriesName):
    scaling: str
    shuffle: str
    points: tuple[Point, ...]
    once: bool = False
    """One run. With no baseline, all but useful work counts as lost."""
    workers_per_gpu: int = 1
    same_answer: bool | None = None
    answer: str | None = None
    """Whether every trial gave the same, as a sentence. One run has nothing to be compared with."""

    @property
    def rehearsal(self) -> bool:
        """Its workers shared GPUs, so each worker count stands alone."""
        return self.workers_per_gpu > 1

    @property
    def scaled(self) -> bool:
        """Whether it says anything of scaling."""
        return len(self.measured) > 1 and not self.rehearsal

    @property
    def measured(self) -> list[Point]:
        return [point for point in self.points if point.status == "ok"]

    @property
    def out_of_memory(self) -> list[Point]:
        return [p for p in self.points if p.memory_use and p.memory_use.out_of_memory]

    @property
    def fullest(self) -> Point | None:
        """The worker count whose memory is shown: the largest that ran out, or else the largest."""
        known = [point for point in self.points if point.memory_use]
        measured = [point for point in known if point.status == "ok"]
        return next(reversed(self.out_of_memory or measured or known), None)

    @property
    def failures(self) -> list[Failure]:
        return [
            Failure.model_validate(point, from_attributes=True)
            for point in self.points
            if point.status in ("failed", "timeout")
        ]


class Criterion(Record):
    name: str
    passed: bool
    """False only if it failed."""
    result: Literal["passed", "failed", "inconclusive"]
    detail: str


class Report(Flagged):
    run: str
    created: str
    finished: str | None
    complete: bool
    series: tuple[Series, ...]
    criteria: tuple[Criterion, ...] = ()
    config: dict[str, Any]
    hardware: Hardware
    versions: dict[str, str]
    checks: tuple[Check, ...]

    @property
    def gpus_used(self) -> list[Gpu]:
        """Empty on CPU workers, and on a cluster whose hardware is not this run's."""
        points = (point for series in self.series for point in series.points)
        return self.hardware.gpus_of({device for point in points for device in point.devices})

    @property
    def passed(self) -> bool:
        points = [point for series in self.series for point in series.points]
        return (
            all(point.status in ("ok", "skipped") for point in points)
            and all(series.same_answer is not False for series in self.series)
            and all(criterion.passed for criterion in self.criteria)
            and all(finding.code != Code.NOT_REPEATED for finding in self.findings)
        )


class Explanation(Flagged, OnWorkers):
    """The account of one run that has no baseline."""

    workers: int
    slots: int
    """These two are the most that there were at once."""
    mean_slots: float
    tasks: int
    seconds: float
    verdict: str
    bottleneck: str | None
    account: dict[str, float | None]
    causes: tuple[CauseShare, ...]
    evidence: tuple[str, ...]
    advice: Advice | None
    seconds_without: dict[str, float | None]
    remedies: tuple[Advice, ...] = ()
    lines: tuple[Line, ...] = ()
    hot_lines: tuple[HotLine, ...] = ()
    largest_cost: Cost | None = None
    steps: tuple[Step, ...] = ()
    gpu_time: GpuTime | None = None
    memory_use: MemoryUse | None = None
    source: str | None = None
    """The file that it was read from."""


class ScalingExplanation(Flagged):
    """One job's scaling, from Dask's reports of it. It has one series."""

    sources: tuple[str, ...]
    series: tuple[Series, ...]


class ComparedLine(Record):
    """A line, or a block that was rewritten. `line` is None if it is new, `line_after` if it is gone."""

    file: str
    line: int | None
    line_after: int | None
    code: str | None
    code_after: str | None = None
    before_seconds: float
    after_seconds: float


class RemedyOutcome(Record):
    """A remedy of the first run, against what the second won with all of its changes."""

    remedy: Advice
    won_seconds: float
    result: Literal["kept", "missed", "still advised", "inconclusive"]


class ComparedPoint(Record):
    workers: int
    before_seconds: float
    after_seconds: float
    ratio: float
    low: float | None
    high: float | None
    result: Difference
    moved: str | None
    change: dict[str, float]
    """Seconds of the run, after minus before, by class."""
    same_answer: bool | None
    answer: str
    """That as a sentence, with the reason."""
    lines: tuple[ComparedLine, ...] = ()
    promises: tuple[RemedyOutcome, ...] = ()
    """These two are given at the largest worker count, if the job or its settings changed."""


class ComparedSeries(Record):
    before: SeriesName
    after: SeriesName
    points: tuple[ComparedPoint, ...]
    failed_before: tuple[Failure, ...] = ()
    failed_after: tuple[Failure, ...] = ()


class Comparison(Flagged):
    before: str
    after: str
    confidence: float
    differences: dict[str, tuple[Any, Any]]
    compared: tuple[str, ...]
    """What both runs recorded, and `differences` therefore covers."""
    series: tuple[ComparedSeries, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def same_answer(self) -> bool | None:
        """None if it could not be compared at every worker count."""
        found = {point.same_answer for series in self.series for point in series.points}
        return False if False in found else True if found == {True} else None

    @property
    def passed(self) -> bool:
        """Whether the second run neither failed nor gave another answer, at any worker count."""
        return self.same_answer is not False and not any(s.failed_after for s in self.series)


class TuningStep(Record):
    """One change, tried on top of those that were kept before it."""

    setting: str
    value: Any
    promised_seconds: float | None
    measured_seconds: float | None
    kept: bool
    """Whether it won beyond the noise, and did not change the answer."""
    same_answer: bool | None = None
    result: Prose


class Tuning(Record):
    """`steps` has every change that was tried. The fields before it are about the first."""

    series: SeriesName
    workers: int
    setting: str
    value: Any
    reason: str
    expected_gain_seconds: float | None
    observed_gain_seconds: float
    helped: bool
    comparison: Comparison
    steps: tuple[TuningStep, ...] = ()
    settings: dict[str, Any] = {}
    """The changes to keep."""
    untried: tuple[str, ...] = ()
    """Changes for which the budget did not last."""
    config_file: str | None = None
    """A config for `sweep`, with those settings."""
