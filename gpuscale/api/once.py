"""Turns what `gpuscale run`, `%%gpuscale` or `record` has recorded into a stored run."""

from pathlib import Path
from typing import Any

from gpuscale.api.runs import Run
from gpuscale.capture.failures import Raised
from gpuscale.capture.recording.job_facts import job_facts
from gpuscale.capture.recording.one_run import Recorded
from gpuscale.core.errors import GpuscaleError
from gpuscale.core.trace import Trace
from gpuscale.run.store.single import store_once


def stored(folder: Path, trace: Trace, name: str, raised: Raised | None, **facts: Any) -> Run:
    """`raised` is what ended the job, if it did not finish."""
    failure = raised.redacted() if raised and not raised.interrupt else None
    return Run(store_once(folder, trace, name, failure=failure, **facts))


def finished(
    recorded: Recorded,
    folder: Path,
    name: str,
    raised: Raised | None,
    **about: Any,
) -> Run:
    """Raises GpuscaleError if there is nothing to store."""
    if not recorded.raw:
        raise GpuscaleError(recorded.problem)
    early = "ended without Python's shutdown" if recorded.cut else raised and raised.early
    if recorded.cut and raised:
        raised = raised._replace(
            reason=f"{raised.reason} The recording ends at the checkpoint before that."
        )
    trace = recorded.trace(early or None)
    facts = job_facts(None if raised else recorded.outputs, recorded.raw)
    return stored(folder, trace, name, raised, shuffle=recorded.shuffle, facts=facts, **about)
