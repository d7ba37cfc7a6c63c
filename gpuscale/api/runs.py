"""Sweeps and stored runs."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gpuscale.analysis import compare as comparing
from gpuscale.analysis import predict as predicting
from gpuscale.analysis.measured import Measured, measure
from gpuscale.analysis.report import build_report
from gpuscale.api.results import Result
from gpuscale.experiments import tune as tuning
from gpuscale.experiments.sweep import run_sweeps
from gpuscale.model.errors import GpuscaleError, InputError
from gpuscale.model.report import Report
from gpuscale.model.run import StoredRun
from gpuscale.model.spec import MAX_WORKERS, Spec, as_rate
from gpuscale.render.progress import Progress, progress_here
from gpuscale.render.report_view import report_rows
from gpuscale.store.atomic import write_text
from gpuscale.store.attachments import read_attachment
from gpuscale.store.config import read_config
from gpuscale.store.runs import open_run
from gpuscale.store.settings import merged, validated

Job = str | Callable[..., Any]


def private_names(run: StoredRun) -> tuple[str | None, ...]:
    """What an anonymous copy must not mention."""
    spec = run.info.spec
    folders = [str(Path(name).parent) for name in spec.workloads if "/" in name]
    paths = (str(run.path.absolute()), str(run.path), spec.data, spec.out, *folders)
    return (run.info.hardware.host, *(path for path in paths if path and len(path) > 1))


class Run(Result):
    """A stored sweep. `series`, `warnings` and the other keys of its report are attributes."""

    def __init__(self, stored: StoredRun, functions: Sequence[Callable[..., Any]] = ()) -> None:
        self._run, self._functions, self._private = stored, functions, private_names(stored)
        self._extras: tuple[Any, ...] = ()

    @property
    def path(self) -> Path:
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
    ) -> Result:
        """Replay at other sizes; `without` names classes or causes, `link` is bytes a second."""
        if workers is None:
            sizes = self._run.info.spec.workers
            workers = [*sizes, *(min(sizes[-1] * factor, MAX_WORKERS) for factor in (2, 4, 8))]
        counts = validated(Spec, {"workers": workers}, "predict").workers
        names = [without] if isinstance(without, str) else without
        removed = [name.strip() for each in names for name in each.split(",")]
        if cores is not None and not cores > 0:
            raise InputError(f"cores is {cores}, but should be above 0.")
        rate = None if link is None else as_rate(link, "link")
        return Result(
            predicting.predict(self._run, counts, removed, rate, cores, workload), self._private
        )

    def including(self, *results: Result | str | Path) -> "Run":
        """The same run, whose page also shows these layout, plan or autoscale results."""
        run = copy.copy(self)
        run._extras = tuple(
            each._record if isinstance(each, Result) else read_attachment(each) for each in results
        )
        return run

    def _page(self, shown: Callable[[Any], Any]) -> str:
        from gpuscale.render.report_page import report_page

        return report_page(
            shown(self._record), self._run, self._measured, list(map(shown, self._extras))
        )


def load(path: str | Path) -> Run:
    """Open a stored run. Raises InputError if it is missing, damaged or of a newer format."""
    return Run(open_run(path))


def split_workloads(workload: Job | Sequence[Job] | None) -> tuple[dict[str, Any], list[Any]]:
    """The settings for workloads given by name, and those given as functions."""
    if workload is None:
        return {}, []
    jobs = list(workload) if isinstance(workload, list | tuple) else [workload]
    return {"workload": [j for j in jobs if not callable(j)]}, list(filter(callable, jobs))


def sweep(
    workload: Job | Sequence[Job] | None = None,
    *,
    config: str | Path | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Run a sweep and store it. `settings` are config keys, and override `config`.

    A workload is a built-in's name, "FILE.py:FUNC", "MODULE:FUNC" or a function. Raises
    InputError for bad input and GpuscaleError for a failed check. A job that fails does not
    raise: its points have the status `failed`.
    """
    named, functions = split_workloads(workload)
    values = read_config(config, settings | named)
    if resume and not values.get("out"):
        raise InputError("--resume needs --out, the folder of the run to continue.")
    if resume and config is None and Path(values["out"], "run.json").exists():
        values = merged(open_run(values["out"]).info.spec.model_dump(), values)
    spec = validated(Spec, values, str(config or "Settings"))
    shown = progress_here() if progress else Progress()
    run = Run(run_sweeps([spec], shown, resume, functions)[0], functions)
    page = run.render("html")
    try:
        write_text(run.path / "report.html", page)
        shown.note(f"Report page: {run.path / 'report.html'}")
    except GpuscaleError as error:  # The trials are stored, so the result still stands.
        shown.note(str(error))
    return run


def _as_run(run: Run | str | Path) -> Run:
    return run if isinstance(run, Run) else load(run)


def predict(
    run: Run | str | Path, workers: Sequence[int] | int | str | None = None, **changes: Any
) -> Result:
    """As `Run.predict`, for a run or its folder."""
    return _as_run(run).predict(workers, **changes)


def compare(before: Run | str | Path, after: Run | str | Path, *, force: bool = False) -> Result:
    """Raises InputError for runs of different data or workloads, unless `force` is set."""
    old, new = _as_run(before), _as_run(after)
    return Result(comparing.compare(old._run, new._run, force), old._private + new._private)


def tune(
    run: Run | str | Path,
    change: Mapping[str, Any] | None = None,
    *,
    workload: str | None = None,
    workers: int | None = None,
    repeats: int | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> Result:
    """Measure a run's advice, or `change` (one setting and its value), against no change."""
    if change is not None and len(change) != 1:
        raise InputError(f"tune tries one change at a time, not {dict(change)}.")
    source = _as_run(run)
    result = tuning.tune(
        source._run,
        progress_here() if progress else Progress(),
        next(iter(change.items())) if change else None,
        workload,
        workers,
        repeats,
        Path(out) if out else None,
        source._functions,
    )
    return Result(result, source._private)
