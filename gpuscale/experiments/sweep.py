"""Orders the trials of one or more sweeps, runs them, and stores each as it ends."""

import contextlib
import functools
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from gpuscale.experiments.calls import Call, Outcome
from gpuscale.experiments.driver import Driver, Drivers, DriverSilent
from gpuscale.experiments.plan import Plan, make_plan, now
from gpuscale.experiments.resume import require_same
from gpuscale.model.errors import GpuscaleError, InputError
from gpuscale.model.run import StoredRun, Trial
from gpuscale.model.spec import Spec
from gpuscale.render.progress import Progress
from gpuscale.snapshots.files import list_files
from gpuscale.store.atomic import write_text
from gpuscale.store.runs import RunWriter, open_run, require_unused
from gpuscale.store.secrets import redact

GRACE_SECONDS = 20
"""Past the timeout, for a driver whose job holds the GIL. Grows with the timeout, for harvest."""
STOP_SECONDS = 120


def new_folder(kind: str = "sweep") -> Path:
    return Path("gpuscale-runs") / f"{kind}-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"


def run_call(driver: Driver, call: Call) -> Outcome:
    """Whatever goes wrong becomes an outcome."""
    try:
        return driver.call("bench:Bench.trial", call, patience=1.2 * call.timeout + GRACE_SECONDS)
    except DriverSilent:
        return Outcome("timeout", f"The trial hung past the timeout of {call.timeout:g} s.")
    except GpuscaleError as error:
        return Outcome("failed", str(error))


@dataclass(frozen=True)
class Visit:
    """One fresh cluster, and the trials still to run on it."""

    sweep: "Sweep"
    series: int
    workers: int
    round: int
    kinds: tuple[str, ...]


class Sweep:
    def __init__(self, plan: Plan, writer: RunWriter, done: Sequence[Trial]) -> None:
        self.plan, self.writer, self.done = plan, writer, done
        self.spec = plan.ground.spec
        self.failed = {(t.series, t.workers) for t in done if t.status != "ok"}
        sources = {each.manifest.source for each in plan.inputs if each.manifest}
        self.stamps = {source: list_files(source).stamps for source in sources}

    def visits(self) -> list[Visit]:
        spec, visits = self.spec, []
        rounds = min(spec.rounds, spec.repeats)
        for index, series in enumerate(self.plan.info.series):
            for point in series.points:
                if point.skipped or (index, point.workers) in self.failed:
                    continue
                for turn in range(rounds):
                    had = [
                        t.kind
                        for t in self.done
                        if (t.series, t.workers, t.round) == (index, point.workers, turn)
                    ]
                    wanted = len(range(turn, spec.repeats, rounds))
                    kinds = ["timed"] * (wanted - had.count("timed"))
                    kinds += ["unsynced"] * (wanted * spec.time_unsynced - had.count("unsynced"))
                    if kinds:
                        kinds += ["dask_report"] * (spec.performance_report and turn == rounds - 1)
                        warmups = ("warmup",) * spec.warmup
                        visits.append(Visit(self, index, point.workers, turn, (*warmups, *kinds)))
        return visits

    def _require_same_data(self, visit: Visit) -> None:
        manifest = self.plan.inputs[visit.series].manifest
        if manifest and list_files(manifest.source).stamps != self.stamps[manifest.source]:
            raise GpuscaleError(
                f"The data at {redact(manifest.source)} changed during the sweep, so it stopped. "
                f"The trials before that are in {self.writer.folder}."
            )

    def run(
        self, visit: Visit, drivers: Drivers, progress: Progress, announce: Callable[[str], None]
    ) -> None:
        series, inputs = self.plan.info.series[visit.series], self.plan.inputs[visit.series]
        label = f"{series.workload}, {series.transport}, {visit.workers} worker(s)"
        if (visit.series, visit.workers) in self.failed:
            return progress.advance(f"{label}: already failed", len(visit.kinds))
        driver = drivers.get(self.spec, series.device, series.transport, inputs.job.root)
        status = None
        try:
            status = self._trials(visit, driver, label, progress, announce)
            if status == "ok":
                try:
                    driver.call("bench:Bench.stop", patience=STOP_SECONDS)
                except GpuscaleError:
                    status = "failed"
        finally:
            self._keep_log(driver, stuck=driver.in_call or status == "timeout")
            if status != "ok":
                driver.close()
        return None

    def _trials(
        self,
        visit: Visit,
        driver: Driver,
        label: str,
        progress: Progress,
        announce: Callable[[str], None],
    ) -> str:
        """Start the cluster and run the visit's trials. Returns the status of the last."""
        series, inputs = self.plan.info.series[visit.series], self.plan.inputs[visit.series]
        request = self.plan.ground.request(series.transport, visit.workers)
        startup, outcome = None, Outcome()
        try:
            patience = self.spec.cluster.start_timeout + 60
            startup, link = driver.call("bench:Bench.start", request, inputs.job, patience=patience)
            announce(link)
        except InputError:
            raise
        except GpuscaleError as error:
            outcome = Outcome("failed", f"The cluster did not start. {error}")
        call = inputs.call(series.device, visit.workers)
        for place, kind in enumerate(visit.kinds):
            if outcome.status == "ok":
                mode: Any = "recorded" if kind in ("warmup", "timed") else kind
                outcome = run_call(driver, replace(call, mode=mode))
            self._require_same_data(visit)
            self._store(visit, kind, outcome, startup if place == 0 else None, place == 0)
            if outcome.status != "ok":
                self.failed.add((visit.series, visit.workers))
                progress.advance(f"{label}: {outcome.status}", len(visit.kinds) - place)
                break
            progress.advance(f"{label}: {kind} {outcome.seconds or 0:.2f} s")
        return outcome.status

    def _store(
        self, visit: Visit, kind: str, outcome: Outcome, startup: float | None, first: bool
    ) -> None:
        if outcome.dask_report:
            name = f"series{visit.series}-workers{visit.workers}.html"
            write_text(self.writer.folder / "dask-reports" / name, outcome.dask_report)
            return
        trial = {
            "series": visit.series,
            "workers": visit.workers,
            "round": visit.round,
            "kind": "warmup" if kind == "dask_report" else kind,
            "first": first,
            "status": outcome.status,
            "reason": redact(outcome.reason),
            "traceback": redact(outcome.traceback),
            "finished": now(),
            "seconds": outcome.seconds,
            "startup_seconds": startup,
            "answer": outcome.answer,
        }
        self.writer.add(Trial.model_validate(trial), outcome.trace)

    def _keep_log(self, driver: Driver, stuck: bool) -> None:
        if log := driver.new_log().decode(errors="replace") + (driver.stacks() if stuck else ""):
            with (
                contextlib.suppress(OSError),
                open(self.writer.folder / "cluster.log", "a") as file,
            ):
                file.write(redact(log))


def interleaved(visits: Sequence[Visit]) -> list[Visit]:
    """Round by round, every other one backwards, so that steady drift favours no size."""
    order = []
    for turn in sorted({visit.round for visit in visits}):
        mine = sorted((v for v in visits if v.round == turn), key=lambda v: v.workers)
        order += mine[::-1] if turn % 2 else mine
    return order


def run_sweeps(
    specs: Sequence[Spec],
    progress: Progress,
    resume: bool = False,
    functions: Sequence[Callable[..., Any]] = (),
    drivers: Drivers | None = None,
) -> list[StoredRun]:
    """Run sweeps side by side, each into its own folder."""
    folders = [Path(spec.out).expanduser() if spec.out else new_folder() for spec in specs]
    continuing = [resume and (folder / "run.json").exists() for folder in folders]
    for folder, old in zip(folders, continuing, strict=True):
        if not old:
            require_unused(folder)
    with contextlib.ExitStack() as stack:
        drivers = drivers or stack.enter_context(Drivers())
        plans = [make_plan(spec, drivers, progress, functions) for spec in specs]
        sweeps = []
        for plan, folder, old in zip(plans, folders, continuing, strict=True):
            writer = stack.enter_context(contextlib.closing(RunWriter(folder)))
            done = []
            if old:
                stored = open_run(folder)
                require_same(stored.info, plan.info)
                done = list(stored.trials.values())
            else:
                writer.begin(plan.info)
            sweeps.append(Sweep(plan, writer, done))
            progress.note(f"Run folder: {folder}")
        visits = interleaved([visit for sweep in sweeps for visit in sweep.visits()])
        progress.begin(sum(len(visit.kinds) for visit in visits))
        stack.callback(progress.end)
        # Each link once. It changes between clusters only if the usual port is busy.
        announce = functools.cache(lambda link: progress.note(f"Dashboard: {link}"))
        for visit in visits:
            visit.sweep.run(visit, drivers, progress, announce)
    return [open_run(folder) for folder in folders]
