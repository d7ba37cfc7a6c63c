"""The report of a stored run, worked out afresh from its raw events."""

from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding
from gpuscale.core.run import StoredRun
from gpuscale.report.answers import summed_up
from gpuscale.report.criteria import criteria
from gpuscale.report.point import measured_point, unmeasured_point
from gpuscale.report.results import Report, Series
from gpuscale.report.selection import Measured, measure
from gpuscale.report.wording import sweeps as wording


def _series(run: StoredRun, index: int, points: list[Measured]) -> Series:
    plan = run.info.series[index]
    by_workers = {point.workers: point for point in points}
    judged = [point.answer for point in points[1:] or points if not run.alone(index)]
    answer = summed_up(judged) if judged else None
    return Series(
        workload=plan.workload,
        device=plan.device,
        stand_in=plan.stand_in,
        transport=plan.transport,
        scaling=run.info.spec.scaling,
        shuffle=plan.shuffle,
        once=run.alone(index),
        same_answer=answer.same if answer else None,
        answer=answer.sentence if answer else None,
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
        criteria=tuple(
            c for n, each in enumerate(series) for c in criteria(run, n, each, measured[n])
        ),
        config=info.spec.model_dump(mode="json"),
        hardware=info.hardware,
        versions=info.versions,
        checks=info.checks,
        findings=tuple(findings),
    )
