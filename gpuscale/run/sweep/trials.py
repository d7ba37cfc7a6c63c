"""Runs the trials of one or more sweeps, and stores each as it ends."""

import contextlib
import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuscale.capture.programs.scripts import EXITED
from gpuscale.core.errors import GpuscaleError, InputError
from gpuscale.core.files.atomic import write_text
from gpuscale.core.finding import REHEARSAL, not_repeated
from gpuscale.core.progress import Progress
from gpuscale.core.run import REASON_CHARACTERS, StoredRun, Trial
from gpuscale.core.spec import Spec
from gpuscale.core.units import worker_counts
from gpuscale.privacy.secrets import Secrets, redact
from gpuscale.privacy.trace_secrets import redact_trace
from gpuscale.report.selection import counted
from gpuscale.report.settled import unsettled
from gpuscale.run.driver.messages import Outcome, TrialRequest
from gpuscale.run.driver.process import Driver, Drivers, DriverSilent
from gpuscale.run.snapshots.files import holds, list_files
from gpuscale.run.store.folders import new_folder, require_unused
from gpuscale.run.store.logs import (
    add_to_cluster_log,
    keep_cluster_log,
    keep_packages,
    keep_ucx_logs,
)
from gpuscale.run.store.runs import RunWriter, open_run
from gpuscale.run.sweep import protocol
from gpuscale.run.sweep.budget import Budget
from gpuscale.run.sweep.order import ClusterSession, by_cluster, interleaved, script_notices
from gpuscale.run.sweep.plan import Plan, make_plan, now
from gpuscale.run.sweep.repeats import Repeats
from gpuscale.run.sweep.resume import require_repeatable, require_same

GRACE_SECONDS = 20
"""Past the timeout, for a driver whose job holds the GIL. Grows with the timeout, to collect events."""
STOP_SECONDS = 120
LAST_LINES = 10
MOST_HANGS = 2
"""In a row, among workloads that share a cluster. A broken transport would hang every one."""


class Interrupted(KeyboardInterrupt):
    """A trial was interrupted, and what had run of it is stored in `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"What had run is in {folder}.")
        self.folder = folder


def _without_secrets(outcome: Outcome, secrets: Secrets) -> Outcome:
    return replace(
        outcome,
        reason=outcome.reason and secrets.redact(outcome.reason)[:REASON_CHARACTERS],
        traceback=secrets.redact(outcome.traceback),
        trace=outcome.trace and redact_trace(outcome.trace, secrets),
        dask_report=outcome.dask_report and secrets.without_known(outcome.dask_report),
    )


def run_call(driver: Driver, call: TrialRequest) -> Outcome:
    """Whatever goes wrong becomes an outcome, and no outcome holds a secret."""
    allowed = call.timeout + (call.setup.timeout if call.setup else 0) + call.starting_seconds
    try:
        outcome = driver.remote(1.2 * allowed + GRACE_SECONDS).runner.trial(call)
        return _without_secrets(outcome, driver.secrets)
    except DriverSilent:
        return Outcome("timeout", f"The trial hung past the timeout of {call.timeout:g} s.")
    except GpuscaleError as error:
        return Outcome("failed", str(error))


class Sweep:
    def __init__(
        self, plan: Plan, writer: RunWriter, done: Sequence[Trial], began: float, repeats: Repeats
    ) -> None:
        self.plan, self.writer, self.done, self.repeats = plan, writer, done, repeats
        self.spec = plan.resources.spec
        self.failed = {(t.series, t.workers) for t in done if t.status != "ok"}
        self.cluster_failure: Outcome | None = None
        sources = {each.manifest.source for each in plan.inputs if each.manifest}
        self.stamps = {source: list_files(source).stamps for source in sources}
        self.worker_counts = [
            [p.workers for p in each.points if not p.skipped] for each in plan.info.series
        ]
        self.budget = Budget(self.spec, self.worker_counts, began)
        for trial in done:
            if trial.kind == "timed" or trial.status != "ok":
                self.budget.paid(trial.series, trial.workers, timed=False)
            if seconds := trial.seconds:  # Its workers are taken to have been busy throughout.
                self.budget.saw(trial.series, trial.workers, seconds, seconds * trial.workers)

    def sessions(self) -> list[ClusterSession]:
        """The planned trials that have not run."""
        return [
            ClusterSession(self, index, workers, turn, kinds)
            for index, counts in enumerate(self.worker_counts)
            for workers in counts
            if (index, workers) not in self.failed
            for done in [[t for t in self.done if (t.series, t.workers) == (index, workers)]]
            for turn, kinds in protocol.planned(self.spec, done)
        ]

    def further_sessions(self) -> list[ClusterSession]:
        """One more cluster for each worker count that is not settled."""
        if not self.spec.max_repeats:
            return []
        run = open_run(self.writer.folder)
        turn = max([self.spec.rounds - 1, *(trial.round for trial in run.trials.values())]) + 1
        sessions = []
        for index in (each for each in range(len(self.worker_counts)) if not self._stopped(each)):
            room = {
                point.workers: kinds
                for point in counted(run, index)
                if self.budget.affords_cluster(index, point.workers)
                and (kinds := protocol.further(self.spec, len(point.trials)))
            }
            for workers in room.keys() & unsettled(run, index) if room else ():
                sessions.append(ClusterSession(self, index, workers, turn, room[workers]))
        return sessions

    def _stopped(self, series: int) -> bool:
        return self.plan.inputs[series].job.name in self.repeats.stopped

    def _require_same_data(self, session: ClusterSession) -> None:
        manifest = self.plan.inputs[session.series].manifest
        if manifest and list_files(manifest.source).stamps != self.stamps[manifest.source]:
            raise GpuscaleError(
                f"The data at {redact(manifest.source)} changed during the sweep, so it stopped. "
                f"The trials before that are in {self.writer.folder}."
            )

    def run(
        self,
        sessions: Sequence[ClusterSession],
        drivers: Drivers,
        progress: Progress,
        announce: Callable[[str], None],
    ) -> None:
        """Run sessions on one cluster. After a failure, the next gets a fresh one."""
        pending = []
        for session in sessions:
            if self._stopped(session.series):
                progress.extend(-len(session.kinds))
            elif (session.series, session.workers) in self.failed:
                progress.advance(f"{session.label}: already failed", len(session.kinds))
            else:
                pending.append(session)
        self.cluster_failure, hangs, running = None, 0, None
        for session in pending:
            if not self.budget.affords_cluster(session.series, session.workers):
                self.budget.paid(session.series, session.workers, timed=False)
                progress.extend(-len(session.kinds))
                if running and session is pending[-1]:
                    running.close()
                continue
            root = self.plan.inputs[session.series].job.root
            running = driver = self.plan.resources.driver(drivers, session.transport, root)
            drivers.free_gpus_for(driver)
            status, folder, last = None, self.writer.folder, session is pending[-1]
            try:
                status = self._trials(session, driver, progress, announce)
                if status == "ok" and last:
                    try:
                        driver.remote(STOP_SECONDS).runner.stop()
                    except GpuscaleError:
                        status = "failed"
            finally:
                keep_cluster_log(
                    folder, driver, session.label, driver.in_call or status == "timeout"
                )
                if status != "ok" or last:
                    keep_ucx_logs(folder, driver, f"{session.transport}-workers{session.workers}")
                if status != "ok":
                    driver.close()
            hangs = hangs + 1 if status == "timeout" else 0
            if hangs == MOST_HANGS:
                reason = f"Not run: the {hangs} workloads before it hung on this worker count and transport."
                self.cluster_failure = Outcome("failed", reason)

    def _trials(
        self,
        session: ClusterSession,
        driver: Driver,
        progress: Progress,
        announce: Callable[[str], None],
    ) -> str:
        """Start the cluster and run the session's trials. Returns the status of the last."""
        series, inputs = self.plan.info.series[session.series], self.plan.inputs[session.series]
        request, label = (
            self.plan.resources.request(series.transport, session.workers),
            session.label,
        )
        startup = None
        if not self.cluster_failure:  # Those that share a cluster wait for it only once.
            try:
                timeout = self.spec.cluster.start_timeout + 60
                startup, link = driver.remote(timeout).runner.start(request, inputs.job)
                if link:
                    announce(link)
                self.budget.startup = max(self.budget.startup, startup or 0)
            except InputError:
                raise
            except GpuscaleError as error:
                self.cluster_failure = Outcome("failed", f"The cluster did not start. {error}")
        outcome = self.cluster_failure or Outcome()
        call = inputs.call(series.device, session.workers)
        for place, kind in enumerate(session.kinds):
            timed = "timed" in session.kinds[:place]
            if timed and not self.budget.affords_trial(session.series, session.workers):
                progress.extend(place - len(session.kinds))
                break
            began = time.monotonic()
            if outcome.status == "ok":
                mode: Any = "recorded" if kind in ("warmup", "timed") else kind
                trial = replace(call, mode=mode, label=f"{label}: {kind}")
                outcome = self.repeats.run(
                    self.spec,
                    trial,
                    functools.partial(self._trial, session, driver, progress=progress),
                    functools.partial(add_to_cluster_log, self.writer.folder, "--before-each"),
                )
            if outcome.writes:  # There will be no other trial, so this one is the one to report.
                kind = "timed" if kind == "warmup" else kind
            elif not self.spec.before_each:  # That command may well put the data back.
                self._require_same_data(session)
            own_fault = outcome.writes or (outcome.status == "failed" and outcome.traceback)
            if kind == "dask_report" and not own_fault:
                # Only an exception of the job's own counts against the worker count. It is the last trial.
                self._keep_dask_report(session, outcome, progress)
                return "ok" if outcome.status == "ok" else "failed"
            facts: dict[str, Any] = {"first": place == 0, "wall_seconds": time.monotonic() - began}
            facts["startup_seconds"] = outcome.startup_seconds or (None if place else startup)
            self._store(session, kind, outcome, **facts)
            if kind == "timed" or outcome.status != "ok":
                self.budget.paid(session.series, session.workers)
            if outcome.status != "ok":
                self.failed.add((session.series, session.workers))
                progress.advance(f"{label}: {outcome.status}", len(session.kinds) - place)
                break
            progress.advance(f"{label}: {kind} {outcome.seconds or 0:.2f} s")
            if outcome.writes:
                progress.extend(place + 1 - len(session.kinds))
                break
        return outcome.status

    def _trial(
        self, session: ClusterSession, driver: Driver, call: TrialRequest, progress: Progress
    ) -> Outcome:
        driver.on_progress = lambda text: progress.within(f"{call.label}, {text}")
        printed = len(driver.log.peek()) if call.job.script else 0
        began = time.monotonic()
        try:
            outcome = run_call(driver, call)
        except KeyboardInterrupt as stop:
            driver.stopped_by(stop)
            if (trace := driver.interrupt()) is None:
                raise
            self._store(session, "interrupted", Outcome(trace=redact_trace(trace, driver.secrets)))
            raise Interrupted(self.writer.folder) from None
        if outcome.trace:
            tasks, spent = outcome.trace["tasks"], time.monotonic() - began
            in_tasks = (tasks["stop"] - tasks["start"]).sum() / self.spec.threads
            self.budget.saw(session.series, session.workers, spent, in_tasks)
        if call.job.script and (outcome.reason or "").startswith(EXITED):
            # Such as argparse's complaint, which says more than a traceback through argparse.
            last = (
                driver.secrets.redact(driver.log.peek()[printed:])
                .strip()
                .splitlines()[-LAST_LINES:]
            )
            reason = f"{outcome.reason}{f' It last printed: {last[-1]}' if last else ''}"
            return replace(outcome, reason=reason[:REASON_CHARACTERS], traceback="\n".join(last))
        return outcome

    def _keep_dask_report(
        self, session: ClusterSession, outcome: Outcome, progress: Progress
    ) -> None:
        problem, name = outcome.reason, f"series{session.series}-workers{session.workers}.html"
        if outcome.dask_report:
            try:
                write_text(self.writer.folder / "dask-reports" / name, outcome.dask_report)
            except GpuscaleError as error:
                problem = str(error)
        progress.advance(f"{session.label}: Dask's performance report")
        if problem:
            message = f"Dask's performance report was not saved; the timings are kept. {problem}"
            progress.note(f"{session.label}: {redact(message)}")
            add_to_cluster_log(self.writer.folder, session.label, f"{message}\n")

    def _store(self, session: ClusterSession, kind: str, outcome: Outcome, **facts: Any) -> None:
        if outcome.trace:
            facts |= {"tasks": outcome.trace.finished.sum(), "read_bytes": outcome.trace.read_bytes}
        trial = (
            facts
            | outcome.facts
            | {
                "series": session.series,
                "workers": session.workers,
                "round": session.round,
                "kind": "warmup" if kind == "dask_report" else kind,
                "status": outcome.status,
                "reason": outcome.reason,
                "traceback": outcome.traceback,
                "finished": now(),
                "seconds": outcome.seconds,
                "writes": outcome.writes,
                "partial": bool(outcome.trace and outcome.trace.partial),
                "faults": outcome.trace.faults if outcome.trace else (),
            }
        )
        shared = (REHEARSAL,) * (self.plan.info.spec.workers_per_gpu > 1)
        self.writer.add(Trial.model_validate(trial), outcome.trace and outcome.trace.noting(shared))


def run_sweeps(
    specs: Sequence[Spec],
    progress: Progress,
    resume: bool = False,
    functions: Sequence[Callable[..., Any]] = (),
    drivers: Drivers | None = None,
) -> list[StoredRun]:
    """Run sweeps side by side, each into its own folder."""
    began = time.monotonic()
    folders = [Path(spec.out).expanduser() if spec.out else new_folder() for spec in specs]
    continuing = [resume and (folder / "run.json").exists() for folder in folders]
    for spec, folder, old in zip(specs, folders, continuing, strict=True):
        if spec.data and holds(spec.data, folder):
            raise InputError(
                f"The run folder {folder} would be inside the data. Choose another --out."
            )
        if not old:
            require_unused(folder)
    with contextlib.ExitStack() as stack:
        drivers = drivers or stack.enter_context(Drivers())
        plans = [make_plan(spec, drivers, progress, functions) for spec in specs]
        sweeps, repeats = [], Repeats()
        for plan, folder, old in zip(plans, folders, continuing, strict=True):
            writer = stack.enter_context(contextlib.closing(RunWriter(folder)))
            done = []
            if old:
                stored = open_run(folder)
                require_same(stored.info, plan.info, plan.resources.spec)
                require_repeatable(stored, plan.resources.spec)
                done = list(stored.trials.values())
            else:
                writer.begin(plan.info)
                keep_packages(folder)
            sweeps.append(Sweep(plan, writer, done, began, repeats))
            progress.note(f"Run folder: {folder}")
        sessions = interleaved([session for sweep in sweeps for session in sweep.sessions()])
        for notice in script_notices(sessions):
            progress.note(notice)
        progress.begin(sum(len(session.kinds) for session in sessions))
        stack.callback(progress.end)
        # Each link once. It changes between clusters only if the usual port is busy.
        announce = functools.cache(lambda link: progress.note(f"Dashboard: {link}"))
        while True:
            for group in by_cluster(sessions):
                group[0].sweep.run(group, drivers, progress, announce)
            sessions = interleaved([each for sweep in sweeps for each in sweep.further_sessions()])
            if not sessions:
                break
            counts = worker_counts(sorted({session.workers for session in sessions}))
            progress.note(
                f"More repeats at {counts}: the times are noisy, or the verdict is close."
            )
            progress.extend(sum(len(session.kinds) for session in sessions))
    return [open_run(folder) for folder in folders]


def run_side_by_side(
    specs: Sequence[Spec], progress: Progress, functions: Sequence[Callable[..., Any]] = ()
) -> list[StoredRun]:
    """For sweeps of one job that are to be compared. Raises GpuscaleError if it cannot be repeated."""
    runs = run_sweeps(specs, progress, functions=functions)
    ran = [trial for run in runs for trial in run.trials.values()]
    if writes := next((trial.writes for trial in ran if trial.writes), None):
        raise GpuscaleError(str(not_repeated(runs[0].info.series[0].workload, writes, len(ran))))
    return runs
