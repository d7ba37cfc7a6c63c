"""The replay of a whole series, which gives a time and its range at any size."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.replay import ReplayModel, build_model, fit_capacities, replay, without
from gpuscale.analysis.report.selection import Measured
from gpuscale.analysis.stats import spread
from gpuscale.model.causes import Cause, Kind
from gpuscale.model.report import PredictedPoint
from gpuscale.model.run import StoredRun


class Forecaster:
    """Replays the graph of the largest measured size, scaled to agree with what was measured."""

    def __init__(self, run: StoredRun, points: Sequence[Measured], device: str) -> None:
        self.points, self.gpus = points, len(run.info.hardware.gpus) if device == "gpu" else None
        first, last = points[0], points[-1]
        evidence = last.evidence()
        self.shuffled_bytes = evidence.trace.shuffled_bytes
        model = build_model(evidence, last.account, first.evidence(), first.account)
        self.model = fit_capacities(model)
        self.errors = {
            point.workers: replay(self.at(point.workers), point.workers).seconds
            / point.account.seconds
            - 1
            for point in points
        }

    def at(self, workers: int) -> ReplayModel:
        """The model at a size: spilling follows its trend, and more GPUs bring more hosts."""
        model = self.model
        sizes = [point.workers for point in self.points]
        spilled = [point.account.classes[Kind.MEMORY] for point in self.points]
        if len(sizes) > 1 and spilled[-1] > 0:
            slope = (spilled[-1] - spilled[-2]) / (sizes[-1] - sizes[-2])
            expected = np.interp(workers, sizes, spilled) + slope * max(workers - sizes[-1], 0)
            model = replace(model, spill=model.spill * max(expected, 0) / spilled[-1])
        if self.gpus:
            model = replace(model, cores=model.cores * max(1, workers / self.gpus))
        return model

    def seconds(
        self, model: ReplayModel, workers: int, causes: frozenset[Cause] = frozenset()
    ) -> float:
        changed = without(model, causes, workers * model.threads) if causes else model
        error = np.interp(workers, list(self.errors), list(self.errors.values()))
        return replay(changed, workers).seconds / (1 + float(error))

    def point(
        self, workers: int, causes: frozenset[Cause], link: float | None, cores: float | None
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
        doublings = max(math.log2(workers / self.points[-1].workers), 0)
        margin = (
            thresholds.RANGE_MARGIN * (1 + doublings)
            + max(map(abs, self.errors.values())) / 2
            + max(spread(point.seconds) or thresholds.UNKNOWN_SPREAD for point in self.points) / 2
        )
        measured = {point.workers: point.account.seconds for point in self.points}
        return PredictedPoint(
            workers=workers,
            seconds=seconds,
            low=min(both) / (1 + margin),
            high=max(both) * (1 + margin),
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


def _with_link(model: ReplayModel, rate: float, shuffled_bytes: float) -> ReplayModel:
    """The model on links of another speed. P2P traffic is spread as its waits were."""
    weights = model.shuffle if model.shuffle.any() else model.packing
    seconds = shuffled_bytes * (1 - 1 / model.workers) / rate
    seconds /= 1 if model.link.shared else model.workers
    shuffle = weights * seconds / weights.sum() if weights.any() else weights
    link = replace(model.link, bytes_per_second=rate, shared_bytes_per_second=rate)
    return replace(model, link=link, shuffle=shuffle)
