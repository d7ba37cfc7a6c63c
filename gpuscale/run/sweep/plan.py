"""Everything that is settled before the first trial. Bad input is found here, at no cost."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from dask.utils import format_bytes

from gpuscale.capture.probes.gpu_memory import OWN_ALLOCATORS
from gpuscale.capture.programs.scripts import checked_packages
from gpuscale.core.codes import Code
from gpuscale.core.errors import GpuscaleError, InputError
from gpuscale.core.finding import SHRINK_THE_POOL, STAND_IN, UCX_NOTICE, Check, Finding
from gpuscale.core.progress import Progress
from gpuscale.core.run import PointPlan, RunInfo, SeriesPlan
from gpuscale.core.spec import Spec
from gpuscale.core.typed import Expected
from gpuscale.privacy.hidden import require_secrets, secrets_of, without_secrets
from gpuscale.privacy.secrets import redact
from gpuscale.report.answers import answers_at, code_at
from gpuscale.report.selection import measure
from gpuscale.run.driver.process import Drivers
from gpuscale.run.preflight import machine
from gpuscale.run.store.calibrations import saved_ceilings
from gpuscale.run.store.checkout import commit_of
from gpuscale.run.store.runs import open_run
from gpuscale.run.sweep.inputs import (
    Inputs,
    check_parameters,
    find_snapshots,
    shuffle_method,
    with_expected_params,
)
from gpuscale.run.sweep.no_effect import without_effect
from gpuscale.run.sweep.references import References
from gpuscale.run.sweep.resources import Resources, survey
from gpuscale.run.sweep.resume import spec_digest
from gpuscale.run.workloads.jobs import Job, SetupFunction, find_job, job_from_function, script_job

LOAD_SECONDS = 300
SAID_BEFORE_A_SWEEP = (Code.POOL_IN_THE_WAY, Code.NO_POOL, Code.NO_EFFECT, Code.UCX_LISTENS)
"""The findings that `make_plan` shows at once, while the sweep can still be stopped at no cost."""
CUDF_POLARS = "cudf_polars"
NO_POOL = Finding(
    code=Code.NO_POOL,
    message="A job imports cudf-polars, which makes its own memory resource, so the workers of this "
    "sweep have no RMM pool.",
    fix="If it does not run cudf-polars, give gpu.rmm_pool_size in bytes.",
)


@dataclass(frozen=True)
class Plan:
    resources: Resources
    info: RunInfo
    inputs: tuple[Inputs, ...]
    """For each series."""
    expected: tuple[dict[str, Expected], ...] = ()
    """The types of the parameters of each job, and of the set-up."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def jobs_of(spec: Spec, functions: Sequence[Callable[..., Any]]) -> list[Job]:
    if spec.script_args and not spec.program:
        raise InputError(
            f"{shlex.join(redact(spec.script_args))} are a script's arguments. Give --script."
        )
    checked_packages(spec.own, os.getcwd())
    functions = [each for each in functions if not isinstance(each, SetupFunction)]
    names = spec.workload if functions else spec.workloads
    jobs = [*map(find_job, names), *map(job_from_function, functions)]
    jobs += [script_job(spec)] if spec.program else []
    if len({job.name for job in jobs}) < len(jobs):
        raise InputError(f"Two workloads have one name: {[job.name for job in jobs]}. Rename one.")
    return jobs


def _setup(spec: Spec, functions: Sequence[Callable[..., Any]]) -> Job | None:
    for each in functions:
        if isinstance(each, SetupFunction):
            return job_from_function(each.function)
    if spec.setup and not spec.setup.rpartition(":")[0]:
        raise InputError(f"setup is {spec.setup!r}, but should be FILE.py:FUNC or MODULE:FUNC.")
    return find_job(spec.setup) if spec.setup else None


def _baseline(spec: Spec) -> dict[tuple[str, str, str, int], dict[str, Any]]:
    """What each point's plan keeps of the run that the criteria name."""
    if not spec.criteria.baseline:
        return {}
    run = open_run(spec.criteria.baseline)
    return {
        (series.workload, series.device, series.transport, point.workers): {
            "baseline_seconds": tuple(point.seconds),
            "baseline_timing": point.timing,
            "baseline_answers": tuple(answers_at(run, index, point.workers, warmups=True)),
            "baseline_code": code_at(run, index),
        }
        for index, series in enumerate(run.info.series)
        for point in measure(run, index)
    }


def _series(
    resources: Resources, inputs: Inputs, transport: str, earlier: dict, references: References
) -> SeriesPlan:
    points = []
    for workers in resources.spec.workers:
        skipped = resources.transports[transport] or resources.skip_reason(workers)
        if skipped := skipped or resources.job_skip_reason(inputs.job, workers):
            points.append(PointPlan(workers=workers, skipped=skipped))
            continue
        inputs.call(resources.device, workers)  # Refuses bad params.
        flops, traffic = inputs.work(workers)
        points.append(
            PointPlan(
                workers=workers,
                devices=resources.devices_for(workers),
                data=inputs.data(workers),
                flops=flops,
                memory_traffic_bytes=traffic,
                reference_answer=references.answer(inputs, workers),
                **earlier.get((inputs.job.name, resources.device, transport, workers), {}),
            )
        )
    return SeriesPlan(
        workload=inputs.job.name,
        builtin=inputs.job.builtin is not None,
        parameters=tuple(inputs.parameters | (inputs.setup.parameters if inputs.setup else {})),
        job_digest=inputs.fingerprint,
        device=resources.device,
        stand_in=resources.stand_in,
        transport=transport,
        shuffle=shuffle_method(resources.spec, resources.device),
        points=tuple(points),
    )


def preflight(resources: Resources, versions: dict[str, str], data_bytes: int = 0) -> list[Check]:
    """Raises GpuscaleError if an integrity check fails, unless the spec says to go on."""
    if not resources.spec.cluster.local:
        return []
    checks = resources.checks(versions, data_bytes)
    failed = [check for check in checks if check.status == "failed" and check.integrity]
    if failed and not resources.spec.ignore_checks:
        lines = (f"{c.name}: expected {c.expected}, observed {c.observed}. {c.fix}" for c in failed)
        raise GpuscaleError("\n".join(["A check failed.", *lines, "--ignore-checks runs anyway."]))
    return checks


def _pool_in_the_way(resources: Resources, imported: set[str]) -> Iterator[Finding]:
    libraries = [name for module, name in OWN_ALLOCATORS.items() if module in imported]
    if libraries and resources.memory and resources.memory.pool_bytes:
        yield Finding(
            code=Code.POOL_IN_THE_WAY,
            message=f"The job imports {' and '.join(libraries)}, which cannot use the "
            f"{format_bytes(resources.memory.pool_bytes)} that the RMM pool takes of each GPU.",
            fix=SHRINK_THE_POOL,
        )


def make_plan(
    spec: Spec,
    drivers: Drivers,
    progress: Progress,
    functions: Sequence[Callable[..., Any]] = (),
) -> Plan:
    jobs, earlier, versions = jobs_of(spec, functions), _baseline(spec), machine.versions()
    first = _setup(spec, functions)
    require_secrets(spec)
    drivers.secrets.add(secret for job in (*jobs, first) if job for secret in job.secrets())
    resources = survey(spec, machine.hardware(), drivers)
    preflight(resources, versions)
    if spec.scaling == "weak" and any(
        count % resources.worker_counts[0] for count in resources.worker_counts
    ):
        raise InputError(
            f"For weak scaling, workers {resources.worker_counts} must be multiples of the first."
        )
    reasons = {job.name: resources.job_skip_reason(job, resources.worker_counts[0]) for job in jobs}
    if all(reasons.values()):
        raise InputError(f"Nothing can run here. {jobs[0].name}: {reasons[jobs[0].name]}")
    # The drivers do their imports while the data is hashed.
    loaders = {job: resources.driver(drivers, resources.usable[0], job.root) for job in jobs}
    manifests = find_snapshots(resources, jobs, progress)
    for module in ("gpuscale.render.report_page", "scipy.special"):
        import_module(module)  # So does this process, rather than at the end.
    parameters = {
        job: driver.remote(LOAD_SECONDS).runner.load(job) for job, driver in loaders.items()
    }
    expected = [driver.remote(LOAD_SECONDS).runner.expected(job) for job, driver in loaders.items()]
    if first:
        takes = (runner := loaders[jobs[0]].remote(LOAD_SECONDS).runner).load(first)
        expected.append(runner.expected(first))
    spec, setup = with_expected_params(spec, expected), None
    resources = replace(resources, spec=spec)
    if first:
        setup = Inputs(
            spec, first, takes, next(iter(manifests.values()), None), resources.worker_counts
        )
    check_parameters(spec, parameters, setup)
    inputs = [
        Inputs(spec, job, parameters[job], manifests.get(job), resources.worker_counts, setup)
        for job in jobs
    ]
    for each in (each for each in inputs if each.job in manifests):
        call = each.call(resources.device, resources.worker_counts[0])
        loaders[each.job].remote(LOAD_SECONDS).runner.check_arguments(call)
    pairs = [(each, transport) for each in inputs for transport in resources.transports]
    smallest = (each.data(resources.worker_counts[0]) for each in inputs)
    data_bytes = max((data.uncompressed_bytes for data in smallest if data), default=0)

    imported = {name for job in jobs for name in job.imports}
    for driver in set(loaders.values()):
        imported |= driver.remote(LOAD_SECONDS).runner.imported([*OWN_ALLOCATORS, CUDF_POLARS])
    findings = [*[STAND_IN] * resources.stand_in, *resources.findings]
    in_bytes = (spec.gpu.rmm_pool_size or 0) > 1
    if (
        CUDF_POLARS in imported
        and resources.memory
        and resources.memory.pool_bytes
        and not in_bytes
    ):
        resources = replace(resources, pooled=False)
        progress.note(str(NO_POOL))
        findings.append(NO_POOL)
    for finding in (*_pool_in_the_way(resources, imported), *without_effect(resources, inputs)):
        progress.note(str(finding))
        findings.append(finding)
    if spec.expose_ucx and spec.cluster.local and set(resources.usable) != {"tcp"}:
        progress.note(UCX_NOTICE)
        findings.append(Finding(code=Code.UCX_LISTENS, message=UCX_NOTICE, severity="note"))
    if spec.page_cache == "cold" and not all(manifests.values()):
        raise InputError("page_cache: cold needs to know the job's files. Give --data.")
    references = References(spec, drivers, progress)
    series = tuple(_series(resources, each, name, earlier, references) for each, name in pairs)
    stored, hidden = without_secrets(spec)
    info = RunInfo(
        spec=stored,
        spec_digest=spec_digest(stored),
        hidden=hidden | machine.hidden_variables(),
        command=shlex.join(secrets_of(spec).redact(sys.argv)),
        created=now(),
        versions=versions,
        environment=machine.environment(),
        hardware=resources.hardware,
        checks=tuple(preflight(resources, versions, data_bytes)),
        ceilings=saved_ceilings(resources.hardware, resources.device)
        if spec.cluster.local
        else None,
        gpu_memory=resources.memory,
        series=series,
        commit=commit_of(pairs[0][0].job.root),
        findings=(*findings, *references.findings),
    )
    return Plan(resources, info, tuple(each for each, _ in pairs), tuple(expected))
