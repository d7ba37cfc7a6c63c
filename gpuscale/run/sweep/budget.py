"""Keeps a sweep within its time, by not starting a trial that is expected to overrun it."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpuscale.core.spec import Spec


class _Seen(NamedTuple):
    seconds: float
    """Of the latest trial, with the collecting of its events."""
    in_tasks: float
    """Worker-seconds."""


def by_value(worker_counts: Sequence[int]) -> list[int]:
    """The verdict needs the largest and the smallest worker count. The others only shape the curve."""
    return list(dict.fromkeys([worker_counts[-1], worker_counts[0], *reversed(worker_counts)]))


class Budget:
    """`worker_counts` are those that can run, for each series. With no budget, everything is affordable."""

    def __init__(
        self,
        spec: Spec,
        worker_counts: Sequence[Sequence[int]],
        began: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.spec, self.clock = spec, clock
        self.deadline = began + (spec.budget or math.inf)
        self.startup = 0.0
        self.seen: list[dict[int, _Seen]] = [{} for _ in worker_counts]
        self.owed = {
            (series, workers)
            for series, own in enumerate(worker_counts)
            for workers in (by_value(own)[:2] if own else ())
        }
        """The worker counts that a verdict needs, and that have no timed trial yet."""
        self.any_timed = False

    def saw(self, series: int, workers: int, seconds: float, in_tasks: float) -> None:
        self.seen[series][workers] = _Seen(seconds, in_tasks)

    def paid(self, series: int, workers: int, timed: bool = True) -> None:
        """The worker count has a timed trial, or will get none."""
        self.owed.discard((series, workers))
        self.any_timed |= timed

    def _trial_seconds(self, series: int, workers: int) -> float:
        """Fewer workers share the same tasks. More are not expected to be any faster."""
        seen, strong = self.seen[series], self.spec.scaling == "strong"
        if not seen:
            return 0.0
        nearest = min((each for each in seen if each >= workers), default=max(seen))
        longer = seen[nearest].in_tasks * max(1 / workers - 1 / nearest, 0) * strong
        return seen[nearest].seconds + longer

    def _first_time(self, series: int, workers: int) -> float:
        return self.startup + (self.spec.warmup + 1) * self._trial_seconds(series, workers)

    def _left(self, series: int, workers: int) -> float:
        """Less what the verdict's own worker counts will need, unless this is one of them."""
        left = self.deadline - self.clock()
        if (series, workers) in self.owed:
            return left
        needs = (self._first_time(*each) for each in self.owed)
        return left - sum(need for need in needs if need <= left)

    def affords_cluster(self, series: int, workers: int) -> bool:
        """Whether its warm-ups and one timed trial fit. The first always runs."""
        left = self._left(series, workers)
        return not self.any_timed or self._first_time(series, workers) <= left

    def affords_trial(self, series: int, workers: int) -> bool:
        return self._trial_seconds(series, workers) <= self._left(series, workers)
