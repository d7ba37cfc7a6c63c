"""Everything that a report says of one size of one series."""

import statistics
from collections.abc import Iterator

import numpy as np

from gpuscale.analysis import ceilings
from gpuscale.analysis.advice import advise
from gpuscale.analysis.answers import same_answer
from gpuscale.analysis.changes import Knobs
from gpuscale.analysis.intervals import spans
from gpuscale.analysis.loss import karp_flatt, loss, pop_factors, shares
from gpuscale.analysis.measured import Measured
from gpuscale.analysis.promise import Promises
from gpuscale.analysis.stats import ratio_interval, spread, standard_error
from gpuscale.analysis.symptoms import oversubscribed, symptoms
from gpuscale.analysis.transport import gpu_usage, pair_rates, transport_used
from gpuscale.analysis.verdict import bottleneck, evidence, scaling_verdict
from gpuscale.model.finding import Finding
from gpuscale.model.report import Point
from gpuscale.model.run import PointPlan, StoredRun, Trial
from gpuscale.model.trace import Trace

NOISY_SPREAD = 0.25


def _median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median_low(known) if known else None


def _protocol(run: StoredRun, point: Measured, trials: list[Trial]) -> Iterator[Finding]:
    seconds = point.account.seconds
    if len(point.trials) == 1:
        message = "One repeat cannot show how noisy this machine is."
        yield Finding(code="one_repeat", message=message, fix="Use --repeats 3 or more.")
    elif (spread(point.seconds) or 0) > NOISY_SPREAD:
        message = f"The repeats are noisy: they differ by more than {NOISY_SPREAD:.0%}."
        yield Finding(code="noisy", message=message, fix="Use more repeats or a quieter machine.")
    cold = _median([trial.seconds for trial in trials if trial.first and trial.kind == "warmup"])
    if cold and cold > 2 * seconds and cold > seconds + 0.5:
        yield Finding(
            code="cold_start",
            message="The first run on a fresh cluster takes more than twice the warm time "
            "(imports, compilation, first contact between workers).",
            fix="A job that runs once pays the cold time: see the cold column.",
        )
    if not run.info.spec.warmup:
        message = "With no warm-up, the first trial on each cluster is timed cold."
        yield Finding(code="no_warmup", message=message, severity="note")


def _other_answer(
    run: StoredRun, plan: PointPlan, point: Measured, base: Measured
) -> Finding | None:
    expected = plan.reference_answer or (run.trials[base.trial].answer if point.work == 1 else None)
    answers = [run.trials[number].answer for number in point.trials]
    if not expected or all(a and same_answer(expected, a) for a in answers):
        return None
    if plan.reference_answer:
        message = "The answer differs from that of pandas and NumPy on the same data."
        return Finding(code="answer_differs", message=message)
    return Finding(
        code="answer_differs",
        message=f"The job's answer differs from its answer at {base.workers} worker(s).",
        fix="Unless the job is random, the sizes are not doing the same work.",
    )


def knobs_of(run: StoredRun, series: int, plan: PointPlan) -> Knobs:
    job = run.info.series[series]
    return Knobs(
        device=job.device,
        transport=job.transport,
        data=plan.data,
        parameters=job.parameters,
        params=run.info.spec.params,
        nvlink_present=run.info.hardware.has_nvlink(plan.devices),
        gpu=run.info.spec.gpu if plan.devices else None,
        gpu_memory=run.info.gpu_memory,
    )


def _crowding(trace: Trace) -> Finding:
    workers, cores = len(trace.info.workers), trace.info.cores
    who = f"{workers} workers" + (f" ({trace.slots} threads)" if trace.slots > workers else "")
    return Finding(
        code="oversubscribed",
        message=f"{who} share {cores:g} core(s)." if cores else f"{who} outnumber their cores.",
        fix="This size shows the machine's limit, not how the job would scale on a larger one.",
    )


def unmeasured_point(run: StoredRun, series: int, plan: PointPlan) -> Point:
    for trial in run.at(series, plan.workers).values():
        if trial.status != "ok":
            return Point(
                workers=plan.workers,
                status=trial.status,
                reason=trial.reason,
                traceback=trial.traceback,
                devices=plan.devices,
            )
    reason = plan.skipped or "Not run: the sweep stopped early. Continue it with --resume."
    return Point(workers=plan.workers, status="skipped", reason=reason, devices=plan.devices)


def measured_point(
    run: StoredRun, series: int, plan: PointPlan, point: Measured, base: Measured
) -> Point:
    spec, job = run.info.spec, run.info.series[series]
    trace, books = run.trace(point.trial), point.account
    base_trace = trace if point is base else run.trace(base.trial)
    trials = list(run.at(series, plan.workers).values())
    findings = [*symptoms(trace, job.device), *_protocol(run, point, trials)]
    if point is not base:
        findings += [f for f in symptoms(base_trace, job.device) if f.severity == "unsound"]
    if crowded := oversubscribed(trace):
        findings.append(_crowding(trace))
    used, fallback = transport_used(trace, job.transport, spec.ucx)
    differs = _other_answer(run, plan, point, base)
    if differs and job.builtin:
        return Point(
            workers=plan.workers, status="failed", reason=differs.message, devices=plan.devices
        )
    findings += [each for each in (fallback, differs) if each]

    lost = loss(books, base.account, point.work)
    more = books.slots / base.account.slots
    repeats = [loss(each, base.account, point.work) for each in point.accounts]
    ideal_error = standard_error(base.seconds) * point.work / more
    verdict, reason = scaling_verdict(lost, repeats, ideal_error, findings)
    causes = shares(lost.causes, lost.groups, 0.002 * books.seconds)
    advice = None
    if verdict not in ("none", "unknown"):
        promises = Promises(trace, books, (base_trace, base.account) if point.work == 1 else None)
        advice = advise(verdict, causes, promises, knobs_of(run, series, plan))
    interval = None
    if point is not base:
        interval = ratio_interval([s * point.work for s in base.seconds], point.seconds, 0.95)

    start, stop = spans(trace["tasks"][trace.finished])
    p50, p95 = np.quantile(stop - start, [0.5, 0.95]) if len(start) else (None, None)
    usage, pairs, limits = gpu_usage(trace), pair_rates(trace), run.info.ceilings
    rows = plan.data.rows if plan.data else 0
    return Point(
        workers=plan.workers,
        status="ok",
        seconds=books.seconds,
        speedup=lost.speedup,
        efficiency=lost.efficiency,
        verdict=verdict,
        lost_seconds=lost.seconds,
        loss=dict(lost.classes),
        slots=books.slots,
        oversubscribed=crowded,
        trial=point.trial,
        trial_seconds=tuple(point.seconds),
        spread=spread(point.seconds),
        speedup_low=interval[0] if interval else None,
        speedup_high=interval[1] if interval else None,
        throughput=(rows or 3600) / books.seconds,
        throughput_unit="rows/s" if rows else "jobs/h",
        tasks=len(start),
        task_p50_seconds=p50,
        task_p95_seconds=p95,
        first_task_seconds=start.min() if len(start) else None,
        startup_seconds=_median([trial.startup_seconds for trial in trials]),
        cold_seconds=_median([trial.seconds for trial in trials if trial.first]),
        unsynced_seconds=_median([trial.seconds for trial in trials if trial.kind == "unsynced"]),
        account=books.classes,
        causes=causes,
        evidence=(reason, *(evidence(causes, 0.1 * lost.seconds) if verdict != "none" else ())),
        advice=advice,
        bottleneck=bottleneck(books, usage),
        pop=pop_factors(books, base.account, point.work),
        karp_flatt=karp_flatt(lost.speedup, more),
        transport_used=used,
        pairs=pairs,
        gpu=usage,
        achieved=ceilings.achieved(limits, plan, books, pairs, job.transport, spec.page_cache)
        if limits
        else (),
        roofline=ceilings.roofline(limits, plan, books.seconds) if limits else None,
        data=plan.data,
        devices=plan.devices,
        findings=tuple(dict.fromkeys(findings)),
    )
