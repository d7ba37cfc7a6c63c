"""Everything that is settled before the first trial. Bad input is found here, at no cost."""

import hashlib
import json
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from gpuscale.analysis.measured import measure
from gpuscale.clusters.environment import UCX_NOTICE
from gpuscale.experiments.driver import Drivers
from gpuscale.experiments.ground import Ground, survey
from gpuscale.experiments.inputs import Inputs, check_parameters, find_snapshots, shuffle_method
from gpuscale.model.errors import GpuscaleError, InputError
from gpuscale.model.finding import Check, Finding
from gpuscale.model.run import PointPlan, RunInfo, SeriesPlan
from gpuscale.model.spec import Spec
from gpuscale.preflight import machine
from gpuscale.preflight.checks import run_checks
from gpuscale.render.progress import Progress
from gpuscale.store.calibrations import saved_ceilings
from gpuscale.store.runs import open_run
from gpuscale.store.secrets import redact
from gpuscale.workloads.jobs import Job, find_job, job_from_function

LOAD_SECONDS = 300
NOT_MEASURED = {"out", "dashboard", "ignore_checks"}
"""Settings that may change when a sweep is resumed."""


@dataclass(frozen=True)
class Plan:
    ground: Ground
    info: RunInfo
    inputs: tuple[Inputs, ...]
    """For each series."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _jobs(spec: Spec, functions: Sequence[Callable[..., Any]]) -> list[Job]:
    names = spec.workload if functions else spec.workloads
    jobs = [*map(find_job, names), *map(job_from_function, functions)]
    if len({job.name for job in jobs}) < len(jobs):
        raise InputError(f"Two workloads have one name: {[job.name for job in jobs]}. Rename one.")
    return jobs


def _earlier_times(spec: Spec) -> dict[tuple[str, str, str, int], tuple[float, ...]]:
    if not spec.criteria.baseline:
        return {}
    run = open_run(spec.criteria.baseline)
    return {
        (series.workload, series.device, series.transport, point.workers): tuple(point.seconds)
        for index, series in enumerate(run.info.series)
        for point in measure(run, index)
    }


def _series(ground: Ground, inputs: Inputs, transport: str, earlier: dict) -> SeriesPlan:
    points = []
    for workers in ground.spec.workers:
        if skipped := ground.transports[transport] or ground.obstacle(workers):
            points.append(PointPlan(workers=workers, skipped=skipped))
            continue
        inputs.call(ground.device, workers)  # Refuses bad params.
        flops, traffic = inputs.work(workers)
        points.append(
            PointPlan(
                workers=workers,
                devices=ground.devices_for(workers),
                data=inputs.data(workers),
                flops=flops,
                memory_traffic_bytes=traffic,
                baseline_seconds=earlier.get(
                    (inputs.job.name, ground.device, transport, workers), ()
                ),
            )
        )
    return SeriesPlan(
        workload=inputs.job.name,
        builtin=inputs.job.builtin is not None,
        parameters=tuple(inputs.parameters),
        job_digest=inputs.job.digest,
        device=ground.device,
        transport=transport,
        shuffle=shuffle_method(ground.spec, ground.device),
        points=tuple(points),
    )


def preflight(ground: Ground, versions: dict[str, str], data_bytes: int = 0) -> list[Check]:
    """Raises GpuscaleError if an integrity check fails, unless the spec says to go on."""
    if not ground.spec.cluster.local:
        return []
    checks = run_checks(ground.hardware, versions, ground.gpus, data_bytes, ground.sizes[0])
    failed = [check for check in checks if check.status == "failed"]
    if failed and not ground.spec.ignore_checks:
        lines = (f"{c.name}: expected {c.expected}, observed {c.observed}. {c.fix}" for c in failed)
        raise GpuscaleError("\n".join(["A check failed.", *lines, "--ignore-checks runs anyway."]))
    return checks


def make_plan(
    spec: Spec,
    drivers: Drivers,
    progress: Progress,
    functions: Sequence[Callable[..., Any]] = (),
) -> Plan:
    jobs, earlier, versions = _jobs(spec, functions), _earlier_times(spec), machine.versions()
    ground = survey(spec, machine.hardware(), drivers)
    preflight(ground, versions)
    if spec.scaling == "weak" and any(size % ground.sizes[0] for size in ground.sizes):
        raise InputError(
            f"For weak scaling, workers {ground.sizes} must be multiples of the first."
        )
    # The drivers do their imports while the data is hashed.
    loaders = {job: drivers.get(spec, ground.device, ground.usable[0], job.root) for job in jobs}
    manifests = find_snapshots(spec, jobs, ground.sizes, ground.device, progress)
    import_module("gpuscale.render.report_page")  # So does this process, rather than at the end.
    parameters = {
        job: driver.call("bench:Bench.load", job, patience=LOAD_SECONDS)
        for job, driver in loaders.items()
    }
    check_parameters(spec, parameters)
    inputs = [Inputs(spec, job, parameters[job], manifests[job], ground.sizes) for job in jobs]
    pairs = [(each, transport) for each in inputs for transport in ground.transports]
    smallest = (each.data(ground.sizes[0]) for each in inputs)
    data_bytes = max((data.uncompressed_bytes for data in smallest if data), default=0)

    findings = []
    if spec.cluster.local and set(ground.usable) != {"tcp"}:
        progress.note(UCX_NOTICE)
        findings.append(Finding(code="ucx_listens", message=UCX_NOTICE, severity="note"))
    if not spec.cluster.local:
        message = "The hardware and versions shown are the client's, and no GPU check was run."
        findings.append(Finding(code="foreign_cluster", message=message))
    if spec.page_cache == "cold" and not all(manifests.values()):
        raise InputError("page_cache: cold needs to know the job's files. Give --data.")
    settings = spec.model_dump(mode="json", exclude=NOT_MEASURED, fallback=repr)
    info = RunInfo(
        spec=Spec.model_validate(redact(spec.model_dump(mode="json", fallback=repr))),
        spec_digest=hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest(),
        command=shlex.join(redact(sys.argv)),
        created=now(),
        versions=versions,
        environment=machine.environment(),
        hardware=ground.hardware,
        checks=tuple(preflight(ground, versions, data_bytes)),
        ceilings=saved_ceilings(ground.hardware, ground.device) if spec.cluster.local else None,
        series=tuple(_series(ground, each, transport, earlier) for each, transport in pairs),
        findings=tuple(findings),
    )
    return Plan(ground, info, tuple(each for each, _ in pairs))
