"""Predictions for other sizes, other links, or a cause removed. Each comes with a range."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.collectives import collectives
from gpuscale.analysis.evidence.symptoms import OUTSIDE_TASKS
from gpuscale.core.causes import Cause, causes_of, class_named
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.run import StoredRun
from gpuscale.core.spec import MAX_WORKERS
from gpuscale.report.forecaster import Forecaster
from gpuscale.report.loss import one_for_each_worker
from gpuscale.report.results import Failure, PredictedPoint, PredictedSeries, Prediction, SeriesName
from gpuscale.report.selection import Measured, failures, measure

REMOVABLE = [cause for cause in Cause if cause.removable]
UNSEEN = Finding(
    code=Code.UNSEEN_LIMITS,
    message="A limit that first binds above the measured sizes (storage, a link, memory) "
    "cannot be seen, so the truth may be slower than the range.",
)


def _knee(seconds_at: Callable[[int], float], smallest: int) -> int | None:
    """The size past which neither one doubling nor two pay. One alone may be a noisy point."""
    knee, time = smallest, seconds_at(smallest)
    while 2 * knee <= MAX_WORKERS:
        for steps in (1, 2):
            size = knee * 2**steps
            if (
                size <= MAX_WORKERS
                and (later := seconds_at(size)) <= time / thresholds.KNEE_GAIN**steps
            ):
                knee, time = size, later
                break
        else:
            return knee
    return None


def _tasks_of_the_graph(points: Sequence[Measured]) -> list[int]:
    """At each size. A collective's tasks, one for each worker, and their helpers are not counted."""
    if not collectives(points[-1].evidence().trace):
        return [point.tasks for point in points]
    own = one_for_each_worker(*(point.account for point in points))
    counts = pd.concat([point.account.inside["tasks"] for point in points], axis=1, join="inner")
    return counts.drop(own).sum().astype(int).tolist()


def _skip_reason(run: StoredRun, points: Sequence[Measured]) -> Finding | None:
    if not points:
        return Finding(code=Code.NOTHING_MEASURED, message="No size of this series ran cleanly.")
    for trace in (point.evidence().trace for point in points):
        if trace.resized:
            message = (
                "Workers joined or left during the run, so it is not a measurement of one size."
            )
            return Finding(code=Code.SIZE_CHANGED, message=message, fix="Run it at a fixed size.")
        mostly = trace.client_run_seconds > thresholds.CLIENT_RUN_MAJORITY * trace.seconds
        if mostly or trace["tasks"].empty:
            message = (
                "The job works through client.run, so there is no graph of that work to replay."
            )
            return Finding(code=Code.CLIENT_RUN, message=message, fix="Sweep the sizes instead.")
    counts = _tasks_of_the_graph(points)
    if run.info.spec.scaling == "weak" or max(counts) > thresholds.GROWTH * min(counts):
        return Finding(
            code=Code.GRAPH_CHANGES,
            message="The graph changes with the number of workers, so the graph of another size "
            "is not known.",
            fix="Sweep with fixed data and partitions to predict.",
        )
    return None


def _ruled_out(failure: Failure, points: Sequence[Measured]) -> tuple[range, str]:
    """The sizes that may fail as this one did: it, and all on its side of those that ran."""
    size = failure.workers
    if points and size > points[-1].workers:
        return range(size, MAX_WORKERS + 1), "that size or a larger one"
    if points and size < points[0].workers:
        return range(size + 1), "that size or a smaller one"
    return range(size, size + 1), "that size"


def _warnings(points: Sequence[Measured], errors: dict[int, float]) -> Iterator[Finding]:
    """Each of these makes a prediction untrusted. Every size that counts goes into the fit."""
    for point in points:
        yield from point.unsound
        yield from filter(None, [point.other_answer])
    if OUTSIDE_TASKS in points[-1].findings:
        yield OUTSIDE_TASKS
    if (worst := max(map(abs, errors.values()))) > thresholds.TRUSTED_ERROR:
        message = f"The replay misses a measured size by {worst:.0%}: too poor to trust."
        yield Finding(code=Code.POOR_REPLAY, message=message, fix="Sweep the sizes instead.")
    if len(points) == 1:
        message = "One size was measured, so nothing is known of links or shared storage."
        yield Finding(code=Code.ONE_SIZE, message=message, fix="Measure at least two.")


def predict_series(
    run: StoredRun,
    series: int,
    points: Sequence[Measured],
    workers: Sequence[int],
    causes: frozenset[Cause] = frozenset(),
    link: float | None = None,
    cores: float | None = None,
    faster: float | None = None,
    find_knee: bool = True,
) -> PredictedSeries:
    plan = run.info.series[series]
    name = plan.model_dump(include=set(SeriesName.model_fields))
    findings = []
    for failure in failures(run, series):
        sizes, which = _ruled_out(failure, points)
        workers = [count for count in workers if count not in sizes]
        findings.append(failure.finding(plan.workload, f"No time is predicted for {which}."))
    if skip_reason := _skip_reason(run, points):
        findings.append(skip_reason)
    if skip_reason or not workers:
        return PredictedSeries.model_validate(name | {"findings": findings})
    forecaster = Forecaster(run, points, plan.device)
    findings += dict.fromkeys(_warnings(points, forecaster.errors))

    def at(count: int) -> PredictedPoint:
        return forecaster.point(count, causes, link, cores, faster or 1.0)

    knee = None
    if find_knee and not findings:
        knee = _knee(lambda n: at(n).seconds, points[0].workers)
    return PredictedSeries.model_validate(
        name
        | {
            "points": list(map(at, workers)),
            "knee": knee,
            "replay_error": forecaster.errors,
            "trusted": not findings,
            "limits": forecaster.limits(),
            "findings": findings,
        }
    )


def predict(
    run: StoredRun,
    workers: Sequence[int],
    remove: Sequence[str] = (),
    link: float | None = None,
    cores: float | None = None,
    workload: str | None = None,
    faster: float | None = None,
) -> Prediction:
    """`remove` names classes or causes. Raises InputError if no series can be predicted."""
    causes: frozenset[Cause] = frozenset()
    for name in map(class_named, remove):
        if not causes_of(name).intersection(REMOVABLE):
            raise InputError(
                f"Cannot remove {name!r}. Name io, communication, scheduling, memory, contention, "
                f"or a cause: {', '.join(REMOVABLE)}."
            )
        causes |= causes_of(name)
    series = tuple(
        predict_series(run, index, measure(run, index), workers, causes, link, cores, faster)
        for index, plan in enumerate(run.info.series)
        if workload in (None, plan.workload)
    )
    if not series:
        names = ", ".join(dict.fromkeys(plan.workload for plan in run.info.series))
        raise InputError(f"{run.path} has no workload {workload!r}. It has: {names}.")
    if not any(each.points for each in series):
        why = " ".join(series[0].warnings)
        raise InputError(f"Nothing in {run.path} can be predicted. {why}")
    return Prediction(
        series=series,
        without=tuple(remove),
        link_bytes_per_second=link,
        cores=cores,
        faster=faster,
        findings=(UNSEEN,),
    )
