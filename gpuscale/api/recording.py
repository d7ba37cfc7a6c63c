"""One run, recorded on any cluster or read from a report of Dask's."""

import contextlib
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import pandas as pd

from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.frames import MARKS
from gpuscale.analysis.results import CauseShare, GpuTime
from gpuscale.api.kinds import ScalingExplanation
from gpuscale.api.once import stored
from gpuscale.api.results import Result, Shown, from_record
from gpuscale.api.runs import Run
from gpuscale.capture.failures import Raised
from gpuscale.capture.profiler_traces import is_profiler_trace, read_profiler_traces
from gpuscale.capture.recording.client_watch import ClientWatch
from gpuscale.capture.recording.job_facts import job_facts
from gpuscale.capture.recording.one_run import NO_WORKERS
from gpuscale.capture.recording.output_watch import OutputWatch
from gpuscale.capture.task_streams import read_task_stream
from gpuscale.core.causes import Kind, class_named
from gpuscale.core.counts import Counts, counts_of
from gpuscale.core.errors import GpuscaleError, InputError
from gpuscale.core.finding import Finding
from gpuscale.core.trace import Trace
from gpuscale.core.units import listed
from gpuscale.privacy.secrets import Secrets, redact
from gpuscale.privacy.trace_secrets import redact_trace
from gpuscale.remedies import RunContext
from gpuscale.remedies.results import Advice, Cost
from gpuscale.render.blocks import Block
from gpuscale.render.pages import Part, explanation_page, explanation_parts
from gpuscale.report import explain as explaining
from gpuscale.report.chart_data import Timeline
from gpuscale.report.charting import listings_of, memory_data_of, timeline_of
from gpuscale.report.memory_results import MemoryUse
from gpuscale.report.results import Explanation, HotLine, Line, Step
from gpuscale.report.streams import explain_scaling
from gpuscale.run.store.folders import new_folder, unused_folder


class Recording(Result):
    """The account of one run: `seconds`, `verdict`, `account`, `seconds_without` and more."""

    device: str = from_record()
    stand_in: bool = from_record()
    workers_kind: str = from_record()
    workers: int = from_record()
    slots: int = from_record()
    mean_slots: float = from_record()
    tasks: int = from_record()
    seconds: float = from_record()
    verdict: str = from_record()
    bottleneck: str | None = from_record()
    account: dict[str, float | None] = from_record()
    causes: tuple[CauseShare, ...] = from_record()
    evidence: tuple[str, ...] = from_record()
    advice: Advice | None = from_record()
    seconds_without: dict[str, float | None] = from_record()
    remedies: tuple[Advice, ...] = from_record()
    lines: tuple[Line, ...] = from_record()
    hot_lines: tuple[HotLine, ...] = from_record()
    largest_cost: Cost | None = from_record()
    steps: tuple[Step, ...] = from_record()
    gpu_time: GpuTime | None = from_record()
    memory_use: MemoryUse | None = from_record()
    source: str | None = from_record()
    findings: tuple[Finding, ...] = from_record()
    warnings: list[str] = from_record()

    _formats = (*Result._formats, "csv", "perfetto", "brief")

    def __init__(self, trace: Trace | None = None, source: str | None = None) -> None:
        self._trace, self._source, self._inputs = trace, source, ()
        self._run: Run | None = None

    @property
    def run(self) -> Run:
        """The stored run, for `predict`, `compare` and `plan`. Raises GpuscaleError if there is none."""
        if self._run is None:
            raise GpuscaleError("This recording is not stored. `record` stores one when it ends.")
        return self._run

    @property
    def counts(self) -> Counts:
        """Its tasks, the bytes that it read, shuffled and copied, its kernel launches and peak memory."""
        stored = self._run and self._run._run.trials[0].counts
        return stored or counts_of(self._events)

    @property
    def path(self) -> Path:
        """The folder of the stored run."""
        return self.run.path

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def _events(self) -> Trace:
        if self._trace is None:
            raise GpuscaleError("There is nothing to show until the `with` block has ended.")
        if not self._trace.info.workers:
            raise GpuscaleError(NO_WORKERS)
        return self._trace

    @property
    def _private(self) -> tuple[str | None, ...]:  # type: ignore[override]
        return tuple(worker.host for worker in self._events.info.workers)

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self._events)

    @cached_property
    def _record(self) -> Explanation:
        hardware = self._run._run.info.hardware if self._run else None
        found = explaining.explain(
            self._evidence, RunContext(self._evidence.device, hardware=hardware)
        )
        return found.model_copy(update={"source": self._source})

    def to_frame(self) -> pd.DataFrame:
        """One row for each task."""
        return self._events["tasks"].copy()

    @cached_property
    def _timeline(self) -> Timeline | None:
        sound = self._record.account[Kind.USEFUL] is not None
        return timeline_of(self._evidence) if sound else None

    def _timelines(self, shown: Shown) -> list[tuple[str, Timeline]]:
        timeline = timeline_of(self._evidence, most_tasks=None).shown(shown)
        return [(self._record.counted(self._record.workers), timeline)]

    def _brief(self, shown: Shown) -> list[Block]:
        return self.run._brief(shown)

    def _page(self, shown: Shown) -> str:
        listings = list(map(shown, listings_of(self._events)))
        timeline = self._timeline and self._timeline.shown(shown)
        memory = memory_data_of(self._evidence).series
        return explanation_page(shown(self._record), timeline, listings, memory)

    def _cell(self) -> list[Part]:
        return explanation_parts(self._record, self._timeline)

    def __repr__(self) -> str:
        return "<recording>" if self._trace is None else super().__repr__()


@contextlib.contextmanager
def record(client: Any, out: str | Path | None = None, store: bool = True) -> Iterator[Recording]:
    """Account for the code in a `with` block, on the running cluster of a Dask client.

    The cluster needs no gpuscale, and is left as it was found. Wait for results inside the block.
    Reading the recording before the block has ended raises GpuscaleError.

    - `out`: the folder in which it is stored as a run. By default a new one in `gpuscale-runs`.
    - `store`: whether to store it. If that fails, there is a warning, and the recording stands.

    Raises InputError at once if `out` cannot be used.

        with gpuscale.record(client) as recording:
            frame.sum().compute()
        print(recording.verdict)
    """
    from gpuscale.capture.recording.recorder import Recorder

    watch = ClientWatch()
    outputs = OutputWatch(watch.tree) if store else None
    recording, recorder, error = Recording(), Recorder(client, watch=watch, outputs=outputs), None
    folder = (unused_folder(out, "record") if out else new_folder("record")).absolute()
    try:
        with recorder:
            yield recording
    except BaseException as raised:
        error = Raised.of(raised)
        raise
    finally:
        recording._trace = trace = recorder.trace
        with contextlib.closing(outputs) if outputs else contextlib.nullcontext():
            try:
                if outputs and trace and trace.info.workers:
                    facts = job_facts(None if error else outputs.outputs(), recorder.raw)
                    about = {"shuffle": recorder.shuffle, "facts": facts}
                    recording._run = stored(folder, trace, "recording", error, **about)
            except GpuscaleError as problem:
                warnings.warn(f"The recording was not stored. {problem}", stacklevel=3)


def _stream(path: str | Path) -> Trace:
    return redact_trace(read_task_stream(path), Secrets.here())


@overload
def explain(path: str | Path) -> Recording: ...
@overload
def explain(path: str | Path, other: str | Path, /, *more: str | Path) -> Any: ...
def explain(path: str | Path, *more: str | Path) -> Recording | ScalingExplanation:
    """Account for a `performance_report` or saved task stream, or for PyTorch profiler traces.

    Nothing in a file is run. Several of Dask's reports, of one job at two or more worker counts, give its
    scaling table and its loss; those of one worker count are repeats. Several traces are the ranks of one
    run. Raises InputError if a file is none of these, or is of another job.

        gpuscale.explain("dask-report.html").verdict
    """
    paths = (path, *more)
    if len({Path(each).resolve() for each in paths}) < len(paths):
        raise InputError("A report is given twice, and would pass for a repeat. Give each once.")
    if ranks := list(filter(is_profiler_trace, paths)):
        if others := [each for each in paths if each not in ranks]:
            _stream(others[0])  # It says so if the file is missing, or is nothing that can be read.
            raise InputError(
                f"{ranks[0]} is a profiler's trace and {others[0]} a report of Dask's. "
                "Explain each kind by itself."
            )
        trace = redact_trace(read_profiler_traces(paths), Secrets.here())
        return Recording(trace, redact(listed(list(map(str, paths)))))._reading(*paths)
    if not more:
        return Recording(_stream(path), redact(str(path)))._reading(path)
    traces = {redact(str(each)): _stream(each) for each in paths}
    return ScalingExplanation._of(explain_scaling(traces), tuple(traces))._reading(*paths)


def region(kind: str) -> contextlib.AbstractContextManager[Any]:
    """Mark a part of a task, or of client code, as io, communication, memory or useful.

    Raises InputError for any other `kind`.

        with gpuscale.region("io"):
            rows = cursor.fetchall()
    """
    from distributed.metrics import context_meter

    kind = class_named(kind)
    if f"gpuscale:{kind}" not in MARKS:
        raise InputError(f"A region is io, communication, memory or useful, not {kind!r}.")
    return context_meter.meter(f"gpuscale:{kind}")
