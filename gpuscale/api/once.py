"""Turns what `gpuscale run`, `%%gpuscale` or `record` has recorded into a stored run."""

from pathlib import Path
from typing import Any

from gpuscale.api.runs import Run
from gpuscale.experiments.single import store_once
from gpuscale.model.errors import GpuscaleError
from gpuscale.model.trace import Trace
from gpuscale.recording.one_run import Recorded
from gpuscale.workloads.failures import Raised


def stored(folder: Path, trace: Trace, name: str, raised: Raised | None, **facts: Any) -> Run:
    """`raised` is what ended the job, if it did not finish."""
    failure = raised.redacted() if raised and not raised.interrupt else None
    return Run(store_once(folder, trace, name, failure=failure, **facts))


def finished(
    recorded: Recorded, folder: Path, name: str, raised: Raised | None, **facts: Any
) -> Run:
    """Raises GpuscaleError if there is nothing to store."""
    if not recorded.raw:
        raise GpuscaleError(recorded.problem)
    trace = recorded.trace(raised.early if raised else None)
    return stored(folder, trace, name, raised, shuffle=recorded.shuffle, **facts)
