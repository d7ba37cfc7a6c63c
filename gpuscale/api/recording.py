"""One run, recorded on any cluster or read from a report of Dask's."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.frames import MARKS
from gpuscale.analysis.report import explain as explaining
from gpuscale.analysis.report.exhibits import listings_of, timeline_of
from gpuscale.api import fields
from gpuscale.api.once import stored
from gpuscale.api.results import Result
from gpuscale.api.runs import Run
from gpuscale.model.causes import Kind, class_named
from gpuscale.model.errors import GpuscaleError, InputError
from gpuscale.model.report import Explanation
from gpuscale.model.trace import Trace
from gpuscale.recording.one_run import NO_WORKERS
from gpuscale.render.colors import account_bar_html
from gpuscale.store.folders import new_folder, unused_folder
from gpuscale.store.secrets import Secrets
from gpuscale.store.task_streams import read_task_stream
from gpuscale.store.trace_secrets import redact_trace


class Recording(Result, fields.Explanation):
    """The account of one run: `seconds`, `verdict`, `account`, `seconds_without` and more."""

    def __init__(self, trace: Trace | None = None) -> None:
        self._trace = trace
        self._run: Run | None = None

    @property
    def run(self) -> Run:
        """The stored run, for `predict`, `compare` and `plan`. Raises GpuscaleError if there is none."""
        if self._run is None:
            raise GpuscaleError("This recording is not stored. `record` stores one when it ends.")
        return self._run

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
        return explaining.explain(self._evidence)

    def to_frame(self) -> pd.DataFrame:
        """One row for each task."""
        return self._events["tasks"].copy()

    def _page(self, shown: Callable[[Any], Any]) -> str:
        from gpuscale.render.pages import explanation_page

        sound = self._record.account[Kind.USEFUL] is not None
        timeline = timeline_of(self._evidence) if sound else None
        listings = list(map(shown, listings_of(self._events)))
        return explanation_page(shown(self._record), timeline, listings)

    def _repr_html_(self) -> str:
        return account_bar_html(self._record.account) + super()._repr_html_()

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
    from gpuscale.recording.recorder import Recorder

    recording, recorder, error = Recording(), Recorder(client), None
    folder = (unused_folder(out, "record") if out else new_folder("record")).absolute()
    try:
        with recorder:
            yield recording
    except BaseException as raised:
        error = raised
        raise
    finally:
        recording._trace = trace = recorder.trace
        if store and trace and trace.info.workers:
            try:
                recording._run = stored(folder, trace, "recording", error, shuffle=recorder.shuffle)
            except GpuscaleError as problem:
                warnings.warn(f"The recording was not stored. {problem}", stacklevel=3)


def explain(path: str | Path) -> Recording:
    """Account for a `performance_report` or saved task stream. Nothing in the file is run.

    Raises InputError if the file holds no task stream.

        gpuscale.explain("dask-report.html").verdict
    """
    return Recording(redact_trace(read_task_stream(path), Secrets.here()))._reading(path)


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
