"""The report of a stored run, worked out afresh from its raw events."""

import statistics
from collections.abc import Iterator

from gpuscale.analysis import thresholds
from gpuscale.analysis.stats import ratio_interval
from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding
from gpuscale.core.run import StoredRun
from gpuscale.core.spec import Criteria
from gpuscale.report.point import measured_point, unmeasured_point
from gpuscale.report.results import Criterion, Report, Series
from gpuscale.report.selection import Measured, measure
from gpuscale.report.wording import sweeps as wording


def _series(run: StoredRun, index: int, points: list[Measured]) -> Series:
    plan = run.info.series[index]
    by_workers = {point.workers: point for point in points}
    return Series(
        workload=plan.workload,
        device=plan.device,
        stand_in=plan.stand_in,
        transport=plan.transport,
        scaling=run.info.spec.scaling,
        shuffle=plan.shuffle,
        once=run.alone(index),
        workers_per_gpu=run.info.spec.workers_per_gpu,
        points=tuple(
            measured_point(run, index, each, by_workers[each.workers], points[0])
            if each.workers in by_workers
            else unmeasured_point(run, index, each)
            for each in plan.points
        ),
    )


def is_complete(run: StoredRun) -> bool:
    """Whether every point that can run has all its repeats, or has failed."""
    for index, series in enumerate(run.info.series):
        for plan in series.points:
            trials = run.at(index, plan.workers).values()
            timed = sum(trial.kind == "timed" for trial in trials)
            failed = any(trial.status != "ok" for trial in trials)
            if not (plan.skipped or failed or timed >= run.info.spec.repeats):
                return False
    return True


def _criteria(
    wanted: Criteria, series: Series, earlier: dict[tuple[str, str, str, int], list[float]]
) -> Iterator[Criterion]:
    """A criterion that cannot be judged fails."""

    def judged(name: str, workers: int, passed: bool, detail: str) -> Criterion:
        return Criterion(name=name, passed=passed, detail=f"{series.title}, {workers}: {detail}")

    for point in series.measured:
        if wanted.min_efficiency is not None:
            efficiency = point.efficiency or 0
            detail = wording.efficiency_criterion(efficiency, wanted.min_efficiency)
            yield judged(
                "min_efficiency", point.workers, efficiency >= wanted.min_efficiency, detail
            )
        if wanted.max_spread is not None:
            passed = point.spread is not None and point.spread <= wanted.max_spread
            detail = wording.spread_criterion(point.spread, wanted.max_spread)
            yield judged("max_spread", point.workers, passed, detail)
        if wanted.max_slowdown is not None:
            before = earlier.get((series.workload, series.device, series.transport, point.workers))
            if not before:
                yield judged("max_slowdown", point.workers, False, wording.NO_BASELINE)
                continue
            slowdown = (point.seconds or 0) / statistics.median_low(before)
            interval = ratio_interval(point.trial_seconds, before, thresholds.CONFIDENCE)
            detail = wording.slowdown_criterion(slowdown, wanted.max_slowdown, interval)
            yield judged("max_slowdown", point.workers, slowdown <= wanted.max_slowdown, detail)


def _answers_checked(run: StoredRun, series: tuple[Series, ...]) -> Finding:
    plans = (plan for each in run.info.series for plan in each.points)
    points = list(zip(plans, (point for each in series for point in each.points), strict=True))
    right = sum(point.status == "ok" and bool(plan.reference_answer) for plan, point in points)
    failed = sum(len(each.failures) for each in series)
    skipped = sum(point.status == "skipped" for _, point in points)
    return wording.answers_checked(len(points), right, failed, skipped)


def build_report(run: StoredRun, measured: list[list[Measured]] | None = None) -> Report:
    info = run.info
    measured = measured or [measure(run, index) for index in range(len(info.series))]
    series = tuple(_series(run, index, points) for index, points in enumerate(measured))
    earlier = {
        (job.workload, job.device, job.transport, plan.workers): list(plan.baseline_seconds)
        for job in info.series
        for plan in job.points
    }
    findings = list(info.findings)
    findings += [
        Finding(code=Code.CHECK, message=f"{check.name}: {check.observed}.", fix=check.fix)
        for check in info.checks
        if check.status in ("warning", "failed")
    ]
    if info.spec.check_answers:
        findings.append(_answers_checked(run, series))
    stopped = dict.fromkeys(filter(None, map(run.stopped, range(len(info.series)))))
    # A sweep of one trial, as in a job file, was never to repeat anything.
    if not ((complete := is_complete(run)) and len(run.trials) == 1):
        findings[:0] = stopped
    if not (complete or info.once or stopped):
        findings.append(wording.partial(info.spec.budget))
    return Report(
        run=str(run.path),
        created=info.created,
        finished=max((t.finished for t in run.trials.values()), default=None) if complete else None,
        complete=complete,
        series=series,
        criteria=tuple(c for each in series for c in _criteria(info.spec.criteria, each, earlier)),
        config=info.spec.model_dump(mode="json"),
        hardware=info.hardware,
        versions=info.versions,
        checks=info.checks,
        findings=tuple(findings),
    )
