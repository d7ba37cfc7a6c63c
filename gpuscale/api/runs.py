"""Stored runs, and what is made from them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from gpuscale.analysis.evidence import Evidence
from gpuscale.api.kinds import Comparison, Prediction
from gpuscale.api.results import Result, Shown, from_record
from gpuscale.api.views import result_parts
from gpuscale.core.errors import GpuscaleError, InputError
from gpuscale.core.files.atomic import write_text
from gpuscale.core.finding import Check, Finding
from gpuscale.core.hardware import Gpu, Hardware
from gpuscale.core.progress import Progress
from gpuscale.core.run import StoredRun
from gpuscale.core.spec import Spec
from gpuscale.render.blocks import Block
from gpuscale.render.brief import brief_blocks
from gpuscale.render.export.rows import report_rows
from gpuscale.render.notebook import page_link
from gpuscale.render.pages import Part
from gpuscale.render.report_page import report_page, report_parts
from gpuscale.render.screen import screen_blocks
from gpuscale.report import compare as comparing
from gpuscale.report.build import build_report
from gpuscale.report.chart_data import ChartData, MemoryData, Timeline
from gpuscale.report.charting import chart_data_of, listings_of, memory_data_of, timeline_of
from gpuscale.report.results import Criterion, Report, Series
from gpuscale.report.selection import Measured, measure
from gpuscale.run.store.runs import open_run


def private_names(run: StoredRun) -> tuple[str | None, ...]:
    """What an anonymous copy must not mention."""
    spec = run.info.spec
    jobs = (*spec.workloads, spec.script, spec.setup)
    folders = [str(Path(name).parent) for name in jobs if name and "/" in name]
    paths = (str(run.path.absolute()), str(run.path), spec.data, spec.out, *folders)
    jobs = tuple(each.workload for each in run.info.series if not each.builtin)
    return (
        run.info.hardware.host,
        *jobs,
        *(path for path in paths if path and "/" in path[1:]),
    )


class Run(Result):
    """A stored sweep. `series`, `warnings` and the other keys of its report are attributes."""

    run: str = from_record()
    created: str = from_record()
    finished: str | None = from_record()
    complete: bool = from_record()
    series: tuple[Series, ...] = from_record()
    criteria: tuple[Criterion, ...] = from_record()
    config: dict[str, Any] = from_record()
    hardware: Hardware = from_record()
    versions: dict[str, str] = from_record()
    checks: tuple[Check, ...] = from_record()
    findings: tuple[Finding, ...] = from_record()
    warnings: list[str] = from_record()
    gpus_used: list[Gpu] = from_record()
    passed: bool = from_record()

    _formats = (*Result._formats, "csv", "perfetto", "prometheus", "brief")
    _said: tuple[Finding, ...] = ()
    """The warnings that the terminal showed before the sweep, and need not show again."""

    def __init__(self, stored: StoredRun, functions: Sequence[Callable[..., Any]] = ()) -> None:
        self._run, self._functions, self._private = stored, functions, private_names(stored)
        self._extras: tuple[Any, ...] = ()
        self._given: Spec | None = None
        """The config with its secrets, if this process ran the sweep."""
        spec = stored.info.spec
        self._inputs = (
            spec.data,
            spec.script,
            *(name.rpartition(":")[0] for name in spec.workloads),
        )

    @property
    def path(self) -> Path:
        """The run folder."""
        return self._run.path

    @cached_property
    def _measured(self) -> list[list[Measured]]:
        return [measure(self._run, index) for index in range(len(self._run.info.series))]

    @cached_property
    def _record(self) -> Report:
        return build_report(self._run, self._measured)

    def to_frame(self) -> pd.DataFrame:
        """One row for each workload, transport and worker count."""
        return pd.DataFrame(report_rows(self._record))

    def predict(
        self,
        workers: Sequence[int] | int | str | None = None,
        *,
        without: Sequence[str] | str = (),
        link: str | float | None = None,
        cores: float | None = None,
        workload: str | None = None,
        faster: float | None = None,
        data_scale: float | str | None = None,
    ) -> Prediction:
        """Replay the run at other worker counts, or on more data.

        No time is given for a worker count that failed, or beyond it.

        - `workers`: up to 1,024. By default the swept worker counts, and up to 8 times the largest.
        - `without`: classes or causes to take away, such as `"io"` or `"straggler"`.
        - `link`: another link speed, in bytes a second or as `"25Gbit/s"`.
        - `cores`: another number of cores.
        - `workload`: which of the run's workloads. By default all.
        - `faster`: a what-if, in which the tasks' own computing is this many times faster.
        - `data_scale`: this many times the data. `gpuscale.predict` also takes runs on several sizes.

        Raises InputError if nothing can be predicted, and says why.

            run.predict([16, 32], without="io").to_frame()
        """
        changes = {"without": without, "link": link, "cores": cores, "faster": faster}
        return predict(self, workers, workload=workload, data_scale=data_scale, **changes)

    def including(self, *results: Result | str | Path) -> "Run":
        """The same run, whose page also shows these layout, plan or autoscale results."""
        from gpuscale.api.attachments import read_attachment

        run = copy.copy(self)._reading(*self._inputs, *results)
        run._extras = tuple(
            each._record if isinstance(each, Result) else read_attachment(each) for each in results
        )
        return run

    @cached_property
    def _chart_data(self) -> list[ChartData | None]:
        return [chart_data_of(self._run, *each) for each in enumerate(self._measured)]

    @cached_property
    def _memory_data(self) -> list[MemoryData | None]:
        known = {each.trial: each.evidence for points in self._measured for each in points}

        def of(trial: int) -> MemoryData:
            return memory_data_of(
                known[trial]() if trial in known else Evidence(self._run.trace(trial))
            )

        trials = (each.fullest.trial if each.fullest else None for each in self._record.series)
        return [None if trial is None else of(trial) for trial in trials]

    def _screen(self, record: Report) -> list[Block]:
        return screen_blocks(record, self._said)

    def _brief(self, shown: Shown) -> list[Block]:
        report = shown(self._record)
        traces = (points[-1].evidence().trace if points else None for points in self._measured)
        listings = [list(map(shown, listings_of(each))) if each else [] for each in traces]
        return list(
            brief_blocks(report, listings, self._run.info if report is self._record else None)
        )

    def _timelines(self, shown: Shown) -> list[tuple[str, Timeline]]:
        found = []
        for series, points in zip(shown(self._record).series, self._measured, strict=True):
            for last in points[-1:]:
                baseline = points[0].account if points[1:] else None
                timeline = timeline_of(last.evidence(), baseline, last.work, most_tasks=None)
                title = (
                    f"{series.workload} on {series.counted(last.workers)} over {series.transport}"
                )
                found.append((title, timeline.shown(shown)))
        if not found:
            raise InputError(
                f"No worker count of {self.path} ran cleanly, so it has no trace to export."
            )
        return found

    def _metrics(self, record: Report) -> str:
        from gpuscale.render.export import metrics  # Here, to keep a sweep's start short.

        return metrics.metrics_text(metrics.report_samples(record))

    def _page(self, shown: Shown) -> str:
        report, extras = shown(self._record), list(map(shown, self._extras))
        chart_data = [
            e
            and replace(e, listings=tuple(map(shown, e.listings)), timeline=e.timeline.shown(shown))
            for e in self._chart_data
        ]
        memory = [
            e and replace(e, listings=tuple(map(shown, e.listings))) for e in self._memory_data
        ]
        hardware = self._run.info.hardware
        return report_page(report, hardware, chart_data, memory, map(result_parts, extras))

    def _cell(self) -> list[Part]:
        page = self.path / "report.html"
        extras = (part for extra in self._extras for part in result_parts(extra)[1])
        link = [page_link(page)] * page.exists()
        return [*report_parts(self._record, self._chart_data, self._memory_data), *extras, *link]

    def _write_page(self, progress: Progress) -> None:
        page = self.render("html")
        try:
            write_text(self.path / "report.html", page)
            progress.note(f"Report page: {self.path / 'report.html'}")
        except GpuscaleError as error:  # The trials are stored, so the result still stands.
            progress.note(str(error))


def load(path: str | Path) -> Run:
    """Open a stored run, given its folder. It needs no cluster and no GPU.

    Raises InputError if the run is missing, damaged or of a newer format.

        print(gpuscale.load("before").series[0].points[-1].verdict)
    """
    return Run(open_run(path))


Stored: TypeAlias = Run | str | PathLike[str]


def as_run(run: Stored) -> Run:
    return run if isinstance(run, Run) else load(Path(run))


def predict(
    run: Stored | Sequence[Stored],
    workers: Sequence[int] | int | str | None = None,
    **changes: Any,
) -> Prediction:
    """As `Run.predict`, for a run or its folder; or for a list of runs of one job on several sizes of data.

    `data_scale` then counts from the largest. If the runs do not show their sizes, give them as `sizes`.

        gpuscale.predict(run, data_scale=10).series[0].points[0].fits
    """
    from gpuscale.api.predicting import predicted

    runs = list(map(as_run, run if isinstance(run, list | tuple) else [run]))  # type: ignore[arg-type]
    private = tuple(name for each in runs for name in each._private)
    return Prediction._of(predicted([each._run for each in runs], workers, **changes), private)


def compare(
    before: Run | str | PathLike[str], after: Run | str | PathLike[str], *, force: bool = False
) -> Comparison:
    """Compare two runs, or their folders: what differs, by how much, and which class moved.

    Raises InputError if they have no worker count in common or, unless `force` is set, if their data or
    workloads differ.

        assert gpuscale.compare("before", "after").passed
    """
    old, new = as_run(before), as_run(after)
    return Comparison._of(comparing.compare(old._run, new._run, force), old._private + new._private)
