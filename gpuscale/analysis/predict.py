"""Predictions for other sizes, other links, or a cause removed. Each comes with a range."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gpuscale.analysis.loss import GROWTH
from gpuscale.analysis.measured import Measured, measure
from gpuscale.analysis.replay import fit_capacities, replay
from gpuscale.analysis.replay_model import Model, build_model, without
from gpuscale.analysis.stats import spread
from gpuscale.analysis.symptoms import OUTSIDE_TASKS, symptoms
from gpuscale.model.causes import CAUSES, causes_of, class_named
from gpuscale.model.errors import InputError
from gpuscale.model.finding import Finding
from gpuscale.model.report import PredictedPoint, PredictedSeries, Prediction, SeriesName
from gpuscale.model.run import StoredRun
from gpuscale.model.spec import MAX_WORKERS

TRUSTED_ERROR = 0.2
KNEE_GAIN = 1.25
"""Past the knee, doubling the workers speeds the job up by less than this."""
QUICK_TASKS = 20_000
"""Reports replay graphs up to this size unasked; `predict` replays any."""
REMOVABLE = [name for name, cause in CAUSES.items() if cause.kind not in ("useful", "unexplained")]
UNSEEN = Finding(
    code="unseen_limits",
    message="A limit that first binds above the measured sizes (storage, a link, memory) "
    "cannot be seen, so the truth may be slower than the range.",
)


class Forecaster:
    """Replays the graph of the largest measured size, scaled to agree with what was measured."""

    def __init__(self, run: StoredRun, points: Sequence[Measured], device: str) -> None:
        self.points, self.gpus = points, len(run.info.hardware.gpus) if device == "gpu" else None
        first, last = points[0], points[-1]
        trace = run.trace(last.trial)
        self.shuffled_bytes = trace.shuffled_bytes
        model = build_model(trace, last.account, run.trace(first.trial), first.account)
        self.model = fit_capacities(model)
        self.errors = {
            point.workers: replay(self.at(point.workers), point.workers).seconds
            / point.account.seconds
            - 1
            for point in points
        }

    def at(self, workers: int) -> Model:
        """The model at a size: spilling follows its trend, and more GPUs bring more hosts."""
        model = self.model
        sizes = [point.workers for point in self.points]
        spilled = [point.account.classes["memory"] for point in self.points]
        if len(sizes) > 1 and spilled[-1] > 0:
            slope = (spilled[-1] - spilled[-2]) / (sizes[-1] - sizes[-2])
            expected = np.interp(workers, sizes, spilled) + slope * max(workers - sizes[-1], 0)
            model = replace(model, spill=model.spill * max(expected, 0) / spilled[-1])
        if self.gpus:
            model = replace(model, cores=model.cores * max(1, workers / self.gpus))
        return model

    def seconds(self, model: Model, workers: int, causes: frozenset[str] = frozenset()) -> float:
        changed = without(model, causes, workers * model.threads) if causes else model
        error = np.interp(workers, list(self.errors), list(self.errors.values()))
        return replay(changed, workers).seconds / (1 + float(error))

    def point(
        self, workers: int, causes: frozenset[str], link: float | None, cores: float | None
    ) -> PredictedPoint:
        model = self.at(workers)
        if cores:
            model = replace(model, cores=cores)
        if link:
            model = _with_link(model, link, self.shuffled_bytes)
        seconds = self.seconds(model, workers, causes)
        # Few workers cannot tell one shared link from a link each; the range holds both.
        other = replace(model, link=replace(model.link, shared=not model.link.shared))
        both = (seconds, self.seconds(other, workers, causes))
        doubt = (
            0.05
            + max(map(abs, self.errors.values())) / 2
            + max(spread(point.seconds) or 0.1 for point in self.points) / 2
            + 0.05 * max(math.log2(workers / self.points[-1].workers), 0)
        )
        measured = {point.workers: point.account.seconds for point in self.points}
        return PredictedPoint(
            workers=workers,
            seconds=seconds,
            low=min(both) / (1 + doubt),
            high=max(both) * (1 + doubt),
            measured_seconds=measured.get(workers),
        )

    def limits(self) -> tuple[str, ...]:
        model, link = self.model, self.model.link
        found = [f"the scheduler takes {model.scheduler_cpu * 1e3:.2f} ms a task"]
        if math.isfinite(model.cores):
            found.append(f"the measured machine has {model.cores:g} cores")
        names = {"storage": "storage", "blocked": "something that the tasks share"}
        found += [
            f"{names[k]} keeps up with {v:.1f} tasks at a time" for k, v in model.capacity.items()
        ]
        if math.isfinite(link.bytes_per_second):
            rate = link.shared_bytes_per_second if link.shared else link.bytes_per_second
            found.append(
                f"links carry {rate / 1e6:,.1f} MB/s {'in all' if link.shared else 'each'}"
            )
        if link.message_seconds > link.latency:
            found.append(f"a small result costs its sender {link.message_seconds * 1e3:.0f} ms")
        return tuple(found)


def _with_link(model: Model, rate: float, shuffled_bytes: float) -> Model:
    """The model on links of another speed. P2P traffic is spread as its waits were."""
    weights = model.shuffle if model.shuffle.any() else model.packing
    seconds = shuffled_bytes * (1 - 1 / model.workers) / rate
    seconds /= 1 if model.link.shared else model.workers
    shuffle = weights * seconds / weights.sum() if weights.any() else weights
    link = replace(model.link, bytes_per_second=rate, shared_bytes_per_second=rate)
    return replace(model, link=link, shuffle=shuffle)


def _knee(seconds_at: Callable[[int], float], smallest: int) -> int | None:
    """The size past which neither one doubling nor two pay. One alone may be a noisy point."""
    knee, time = smallest, seconds_at(smallest)
    while 2 * knee <= MAX_WORKERS:
        for steps in (1, 2):
            size = knee * 2**steps
            if size <= MAX_WORKERS and (later := seconds_at(size)) <= time / KNEE_GAIN**steps:
                knee, time = size, later
                break
        else:
            return knee
    return None


def _obstacle(run: StoredRun, points: Sequence[Measured]) -> Finding | None:
    if not points:
        return Finding(code="nothing_measured", message="No size of this series ran cleanly.")
    traces = (run.trace(point.trial) for point in points)
    if any(each.client_run_seconds > each.seconds / 2 or each["tasks"].empty for each in traces):
        message = "The job works through client.run, so there is no graph of that work to replay."
        return Finding(code="client_run", message=message, fix="Sweep the sizes instead.")
    counts = [point.account.inside["tasks"].sum() for point in points]
    if run.info.spec.scaling == "weak" or max(counts) > GROWTH * min(counts):
        return Finding(
            code="graph_changes",
            message="The graph changes with the number of workers, so the graph of another size "
            "is not known.",
            fix="Sweep with fixed data and partitions to predict.",
        )
    return None


def predict_series(
    run: StoredRun,
    series: int,
    points: Sequence[Measured],
    workers: Sequence[int],
    causes: frozenset[str] = frozenset(),
    link: float | None = None,
    cores: float | None = None,
) -> PredictedSeries:
    plan = run.info.series[series]
    name = plan.model_dump(include=set(SeriesName.model_fields))
    if obstacle := _obstacle(run, points):
        return PredictedSeries.model_validate(name | {"findings": [obstacle]})
    forecaster = Forecaster(run, points, plan.device)
    trace = run.trace(points[-1].trial)

    knee = _knee(lambda n: forecaster.point(n, causes, link, cores).seconds, points[0].workers)
    found = symptoms(trace, plan.device)
    doubts = [each for each in found if each.severity == "unsound" or each == OUTSIDE_TASKS]
    if (worst := max(map(abs, forecaster.errors.values()))) > TRUSTED_ERROR:
        message = f"The replay misses a measured size by {worst:.0%}: too poor to trust."
        doubts.append(Finding(code="poor_replay", message=message, fix="Sweep the sizes instead."))
    if len(points) == 1:
        message = "One size was measured, so nothing is known of links or shared storage."
        doubts.append(Finding(code="one_size", message=message, fix="Measure at least two."))
    return PredictedSeries.model_validate(
        name
        | {
            "points": [forecaster.point(count, causes, link, cores) for count in workers],
            "knee": knee,
            "replay_error": forecaster.errors,
            "trusted": not doubts,
            "limits": forecaster.limits(),
            "findings": doubts,
        }
    )


def predict(
    run: StoredRun,
    workers: Sequence[int],
    remove: Sequence[str] = (),
    link: float | None = None,
    cores: float | None = None,
    workload: str | None = None,
) -> Prediction:
    """`remove` names classes or causes. Raises InputError if no series can be predicted."""
    causes: frozenset[str] = frozenset()
    for name in map(class_named, remove):
        if not causes_of(name).intersection(REMOVABLE):
            raise InputError(
                f"Cannot remove {name!r}. Name io, communication, scheduling, memory, contention, "
                f"or a cause: {', '.join(REMOVABLE)}."
            )
        causes |= causes_of(name)
    series = tuple(
        predict_series(run, index, measure(run, index), workers, causes, link, cores)
        for index, plan in enumerate(run.info.series)
        if workload in (None, plan.workload)
    )
    if not series:
        names = ", ".join(dict.fromkeys(plan.workload for plan in run.info.series))
        raise InputError(f"{run.path} has no workload {workload!r}. It has: {names}.")
    if not any(each.points for each in series):
        raise InputError(f"Nothing in {run.path} can be predicted. {series[0].warnings[0]}")
    return Prediction(
        series=series,
        without=tuple(remove),
        link_bytes_per_second=link,
        cores=cores,
        findings=(UNSEEN,),
    )
