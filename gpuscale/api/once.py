"""Turns what `gpuscale run`, `%%gpuscale` or `record` has recorded into a stored run."""

from pathlib import Path
from typing import Any

from gpuscale.api.runs import Run
from gpuscale.experiments.single import store_once
from gpuscale.model.errors import GpuscaleError
from gpuscale.model.trace import Trace
from gpuscale.recording.one_run import OneRun
from gpuscale.workloads.jobs import failure_of

NO_CLIENT = (
    "Nothing was recorded, because no Dask client was given work. Make a "
    'distributed.Client() and do not pass scheduler="threads"; or use `gpuscale sweep --script`, '
    "which brings its own cluster."
)


def stored(folder: Path, trace: Trace, name: str, error: BaseException | None, **facts: Any) -> Run:
    """`error` is what ended the job, if it did not finish."""
    failure = None if error is None or isinstance(error, KeyboardInterrupt) else failure_of(error)
    return Run(store_once(folder, trace, name, failure=failure, **facts))


def finished(recording: OneRun, folder: Path, error: BaseException | None, **facts: Any) -> Run:
    """Ends the recording, and stores it. Raises GpuscaleError if there is nothing to store."""
    from gpuscale.recording.recorder import why_early

    trace = recording.trace(None if error is None else why_early(error))
    if trace is None or recording.recorder is None:
        raise GpuscaleError(recording.problem or NO_CLIENT)
    return stored(
        folder, trace, recording.label, error, shuffle=recording.recorder.shuffle, **facts
    )
