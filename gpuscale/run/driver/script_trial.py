"""Inside the driver process: a trial of a script, which is a Python process of its own."""

import contextlib
import os
import pickle
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gpuscale.capture.failures import timed_out
from gpuscale.capture.programs.launch import (
    CUT,
    DEADLINE,
    ENDING,
    WHERE,
    Ending,
    Launch,
    Orders,
    take,
)
from gpuscale.capture.recording.job_facts import Known, job_facts
from gpuscale.capture.recording.neighbours import Neighbours
from gpuscale.capture.recording.one_run import NO_CLIENT
from gpuscale.capture.recording.script_clock import seconds_of_the_job
from gpuscale.core.errors import GpuscaleError
from gpuscale.core.trace import Trace
from gpuscale.run.clusters.forkserver import forkserver_address
from gpuscale.run.clusters.request import ClusterRequest
from gpuscale.run.driver.messages import Outcome, TrialRequest
from gpuscale.run.driver.outcomes import NO_TASK, USE_DASK, failed, judged
from gpuscale.run.driver.watchdog import COLLECT_SECONDS, Watchdog
from gpuscale.run.scripts.orders import Borrowed, SetupOrders, TrialOrders
from gpuscale.run.scripts.trial import TrialSession
from gpuscale.run.workloads.jobs import program_job

IMPORT_SECONDS = 20
"""Beyond the timeout, until the script has asked for its cluster."""
POLL_SECONDS = 0.1


def _orders(
    trial: TrialRequest, request: ClusterRequest, scratch: Path, borrowed: Borrowed | None
) -> Orders:
    assert trial.job.script
    first = trial.setup
    setup = SetupOrders(first.job, first.arguments, first.wants_client) if first else None
    server = forkserver_address()
    own = TrialOrders(request, scratch, borrowed, server, trial.mode, trial.timeout, setup)
    return Orders(
        trial.job.script,
        trial.label,
        pickle.dumps(own),
        trial.writes_log,
        bool(setup),
        TrialSession,
    )


def _trace(ending: Ending, early: str | None) -> Trace | None:
    if not ending.recorded.raw:
        return None
    return ending.recorded.trace(early).noting(ending.trial.findings)


def _cut(launch: Launch, why: str) -> Trace | None:
    """What has run so far. The script goes on, until the sweep ends the driver."""
    (launch.folder / CUT).touch()
    deadline = time.monotonic() + COLLECT_SECONDS
    while not (launch.folder / ENDING).exists() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return _trace(launch.ending(), why)


def _overdue(launch: Launch, process: "subprocess.Popen[bytes]", timeout: float) -> str | None:
    """Waits for the process, and says what took too long. The script's process moves the deadline."""
    first = time.monotonic() + timeout + IMPORT_SECONDS, timed_out("trial", timeout)
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECONDS)
            return None
        deadline, reason = take(launch.folder, DEADLINE, first)
        if time.monotonic() > deadline:
            return reason


def _outcome(
    trial: TrialRequest, ending: Ending, status: int, neighbours: Neighbours | None, known: Known
) -> Outcome:
    noticed = neighbours.findings() if neighbours else ()
    own = ending.trial
    if own.failure:
        return Outcome("failed", *own.failure)
    if raised := ending.failure(status):
        return failed(*raised.redacted(), _trace(ending, raised.early))
    if trial.mode == "dask_report":
        return Outcome(reason=own.dask_report_problem, dask_report=own.dask_report)
    if own.unrecorded:
        return Outcome(seconds=seconds_of_the_job(own.unrecorded))
    if not (ending.recorded.raw and (trace := _trace(ending, None))):
        problem = ending.recorded.problem
        return Outcome("failed", f"{NO_TASK} {USE_DASK}" if problem == NO_CLIENT else problem)
    outcome = judged(trace.noting(noticed), ending.recorded.raw, trial.job)
    outputs = ending.recorded.outputs if outcome.status == "ok" else None
    facts = job_facts(outputs, ending.recorded.raw, known)
    return replace(outcome, startup_seconds=own.startup_seconds, facts=facts)


def script_trial(
    trial: TrialRequest,
    request: ClusterRequest,
    scratch: Path,
    borrowed: Borrowed | None,
    watchdog: Watchdog,
    tell: Callable[[str], None],
    known: Known,
) -> Outcome:
    job = trial.job
    assert job.script
    if program_job(job.script).digest != job.digest:
        raise GpuscaleError(f"{job.name} or a module beside it changed during the sweep.")
    neighbours = Neighbours() if request.spec.cluster.local else None
    variables = os.environ | {"DASK_DATAFRAME__SHUFFLE__METHOD": trial.shuffle}
    with Launch(_orders(trial, request, scratch, borrowed), scratch) as launch:
        process = watchdog.script = launch.start(trial.script_args, tell, variables)
        with watchdog.interruptible(lambda why: _cut(launch, why)):
            if reason := _overdue(launch, process, trial.timeout):
                trace = _cut(launch, "timed out")
                late = Outcome("timeout", reason, take(launch.folder, WHERE), trace=trace)
                watchdog.answer(late)
                process.wait()  # It needs its folder until the sweep has ended it.
                return late
        return _outcome(trial, launch.ending(), process.returncode, neighbours, known)
