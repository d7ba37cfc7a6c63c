"""What a sweep would run, and what earlier runs say of its time and cost. Nothing is started."""

import contextlib
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gpuscale.core.errors import InputError
from gpuscale.core.hardware import Gpu
from gpuscale.core.run import StoredRun, Trial
from gpuscale.core.spec import Spec
from gpuscale.privacy.fingerprints import same
from gpuscale.privacy.hidden import without_secrets
from gpuscale.run.preflight import machine
from gpuscale.run.store.folders import RUNS, require_unused
from gpuscale.run.store.runs import open_run
from gpuscale.run.sweep import protocol
from gpuscale.run.sweep.plan import jobs_of
from gpuscale.run.sweep.resources import Resources, local_resources, require_runnable
from gpuscale.run.workloads.jobs import Job
from gpuscale.studies.dry_run.results import PlannedPoint, TrialPlan

NEWEST_RUNS = 30
SAME_WORK = {"params", "data", "dataset", "script_args", "setup", "scaling", "threads", "shuffle"}
SAME_WORK |= {"memory_limit", "page_cache", "cluster", "gpu"}


def _earlier_runs(resources: Resources, resumed: StoredRun | None) -> Iterator[StoredRun]:
    """Those of the same work on such a machine, newest first."""
    yield from filter(None, [resumed])
    here, work = (
        resources.hardware,
        without_secrets(resources.spec)[0].model_dump(include=SAME_WORK),
    )
    files = sorted(RUNS.glob("*/run.json"), key=lambda file: -file.stat().st_mtime)
    for file in files[:NEWEST_RUNS]:
        with contextlib.suppress(InputError):  # A damaged run says nothing of this one.
            run = open_run(file)
            alike = [(m.cpu, m.cores, [g.name for g in m.gpus]) for m in (here, run.info.hardware)]
            if alike[0] == alike[1] and run.info.spec.model_dump(include=SAME_WORK) == work:
                yield run


def _trials_in(run: StoredRun, job: Job, device: str, transport: str, workers: int) -> list[Trial]:
    return [
        trial
        for index, series in enumerate(run.info.series)
        if (series.workload, series.device, series.transport) == (job.name, device, transport)
        and (same(series.job_digest, job.fingerprint) is not False or run.info.spec.setup)
        for trial in run.at(index, workers).values()
    ]


def _planned(
    resources: Resources,
    job: Job,
    transport: str,
    workers: int,
    earlier: Sequence[StoredRun],
    resumed: StoredRun | None,
) -> PlannedPoint:
    spec, key = resources.spec, (job, resources.device, transport, workers)
    name: dict[str, Any] = {"workload": job.name, "transport": transport, "workers": workers}
    done = _trials_in(resumed, *key) if resumed else []
    skipped = resources.transports[transport] or resources.skip_reason(workers)
    skipped = skipped or resources.job_skip_reason(job, workers)
    if skipped := skipped or "It has failed." * any(trial.status != "ok" for trial in done):
        return PlannedPoint(**name, skipped=skipped)
    rounds = [kinds for _, kinds in protocol.planned(spec, done)]
    kinds = [kind for each in rounds for kind in each]
    timed = sum(trial.kind == "timed" for trial in done)
    clusters = len(kinds) if job.script and spec.cluster.local else len(rounds)
    name |= {"clusters": clusters, "trials": len(kinds), "timed": kinds.count("timed")}
    name["most_trials"] = len(kinds) + protocol.most_further(spec, timed)
    for run in earlier:
        trials = _trials_in(run, *key)
        if times := [t.seconds for t in trials if t.kind == "timed" and t.seconds]:
            seconds = statistics.median_low(times)
            first = [(t.startup_seconds or 0) + (t.seconds or 0) for t in trials if t.first]
            if job.script:  # Each trial starts a process, and on this machine a cluster.
                first = [trial.wall_seconds for trial in trials if trial.wall_seconds] or first
            startup = max(statistics.median_low(first or [0]) - seconds, 0)
            return PlannedPoint(**name, seconds=seconds, startup_seconds=startup, run=str(run.path))
    return PlannedPoint(**name)


Rental = Callable[[Gpu, int], tuple[str, float] | None]
"""Gives the name and hourly price of an instance with so many such GPUs."""


def _price(
    resources: Resources, price: float | None, rental: Rental
) -> tuple[str | None, float | None]:
    """The largest worker count is paid for during the whole sweep."""
    workers, gpus = (
        resources.worker_counts[-1],
        resources.hardware.gpus_of(resources.worker_devices),
    )
    if price or not gpus or resources.stand_in:
        return None, price and price * workers
    return rental(gpus[0], len(resources.hardware.gpus)) or (None, None)


def _resources(spec: Spec) -> Resources:
    """Another cluster is not asked, since that could start jobs in its queue."""
    if spec.cluster.local:
        return require_runnable(local_resources(spec, machine.hardware()))
    device = "unknown" if spec.device == "auto" else spec.device
    return Resources(spec, machine.hardware(), device, dict.fromkeys(spec.transport[:1]))


def plan_trials(
    spec: Spec,
    functions: Sequence[Callable[..., Any]],
    resume: bool,
    price: float | None,
    rental: Rental,
) -> TrialPlan:
    jobs, resources, resumed = jobs_of(spec, functions), _resources(spec), None
    if spec.out and resume and Path(spec.out, "run.json").expanduser().exists():
        resumed = open_run(spec.out)
    elif spec.out:
        require_unused(Path(spec.out).expanduser())
    earlier = list(_earlier_runs(resources, resumed))
    points = [
        _planned(resources, job, transport, workers, earlier, resumed)
        for job in jobs
        for transport in resources.transports
        for workers in spec.workers
    ]
    running = [each for each in points if each.most_trials]
    seconds = most = None
    if all(each.seconds for each in running):
        starts = [(each, each.startup_seconds or 0, each.seconds or 0) for each in running]
        seconds = sum(e.clusters * start + e.trials * one for e, start, one in starts)
        step = {job.name: 1 if job.script else spec.warmup + protocol.STEP for job in jobs}
        further = (
            (e.most_trials - e.trials) * (one + start / step[e.workload])
            for e, start, one in starts
        )
        most = min(seconds + sum(further), max(spec.budget or math.inf, seconds))
    instance, per_hour = _price(resources, price, rental)
    return TrialPlan(
        device=resources.device,
        stand_in=resources.stand_in,
        sizes=tuple(points),
        trials=sum(each.trials for each in points),
        most_trials=sum(each.most_trials for each in points),
        seconds=seconds,
        most_seconds=most,
        budget_seconds=spec.budget,
        timeout_seconds=spec.timeout,
        instance=instance,
        cost_per_hour=per_hour,
        cost=per_hour and seconds and per_hour * min(seconds, spec.budget or seconds) / 3600,
    )
