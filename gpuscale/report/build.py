"""The report of a stored run, worked out afresh from its raw events."""

import statistics
from collections.abc import Iterator

from gpuscale.analysis import thresholds
from gpuscale.analysis.stats import ratio_interval
from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding
from gpuscale.core.run import StoredRun
from gpuscale.core.spec import Criteria
from gpuscale.core.units import duration
from gpuscale.report.point import measured_point, unmeasured_point
from gpuscale.report.results import Criterion, Report, Series
from gpuscale.report.selection import Measured, measure


def _series(run: StoredRun, index: int, points: list[Measured]) -> Series:
    plan = run.info.series[index]
    by_size = {point.workers: point for point in points}
    return Series(
        workload=plan.workload,
        device=plan.device,
        stand_in=plan.stand_in,
        transport=plan.transport,
        scaling=run.info.spec.scaling,
        shuffle=plan.shuffle,
        once=run.alone(index),
        points=tuple(
            measured_point(run, index, each, by_size[each.workers], points[0])
            if each.workers in by_size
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
            detail = f"efficiency {efficiency:.2f}, least allowed {wanted.min_efficiency:g}"
            yield judged(
                "min_efficiency", point.workers, efficiency >= wanted.min_efficiency, detail
            )
        if wanted.max_spread is not None:
            seen = "unknown with one repeat" if point.spread is None else f"{point.spread:.2f}"
            passed = point.spread is not None and point.spread <= wanted.max_spread
            detail = f"spread {seen}, most allowed {wanted.max_spread:g}"
            yield judged("max_spread", point.workers, passed, detail)
        if wanted.max_slowdown is not None:
            before = earlier.get((series.workload, series.device, series.transport, point.workers))
            if not before:
                yield judged("max_slowdown", point.workers, False, "not in the baseline run")
                continue
            slowdown = (point.seconds or 0) / statistics.median_low(before)
            interval = ratio_interval(point.trial_seconds, before, thresholds.CONFIDENCE)
            detail = f"{slowdown:.2f} times the baseline run, most allowed {wanted.max_slowdown:g}"
            detail += f" (99% interval {interval[0]:.2f} to {interval[1]:.2f})" if interval else ""
            yield judged("max_slowdown", point.workers, slowdown <= wanted.max_slowdown, detail)


def _answers_checked(run: StoredRun, series: tuple[Series, ...]) -> Finding:
    plans = (plan for each in run.info.series for plan in each.points)
    points = list(zip(plans, (point for each in series for point in each.points), strict=True))
    right = sum(point.status == "ok" and bool(plan.reference_answer) for plan, point in points)
    failed = sum(len(each.failures) for each in series)
    skipped = sum(point.status == "skipped" for _, point in points)
    return Finding(
        code=Code.ANSWERS_CHECKED,
        severity="warning" if failed else "note",
        message=f"Of {len(points)} combinations of workload, transport and size, {right} gave the "
        f"same answer as pandas and NumPy, {failed} failed and {skipped} were skipped.",
        fix="The run folder holds what a bug report needs." * bool(failed),
    )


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
        message, fix = "This run is partial: some trials are missing.", "Continue it with --resume"
        if budget := info.spec.budget:
            message = f"This run is partial: not all trials ran within {duration(budget)}."
            fix += ", and give --budget the time for the rest"
        findings.append(Finding(code=Code.PARTIAL, message=message, fix=f"{fix}."))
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
