"""Paired timings on noisy cores."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import psutil
from scipy.stats import t

COLUMNS = ("what", "seconds", "against", "ratio (95%)", "CPU ratio (95%)", "target", "result")


@dataclass
class Cost:
    wall: float = 0.0
    cpu: float = 0.0
    """Of the whole machine, so that workers and fork servers count."""


@contextmanager
def timed() -> Iterator[Cost]:
    def busy() -> float:
        times = psutil.cpu_times()
        return times.user + times.system + times.softirq

    cost, wall, cpu = Cost(), time.perf_counter(), busy()
    yield cost
    cost.wall, cost.cpu = time.perf_counter() - wall, max(busy() - cpu, 0.01)


def rotate(sides: Mapping[str, Callable[[], Cost]], pairs: int) -> dict[str, list[Cost]]:
    """Each side once in every round, each round starting with another."""
    costs: dict[str, list[Cost]] = {name: [] for name in sides}
    names = list(sides)
    for turn in range(pairs):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            costs[name].append(sides[name]())
    return costs


def _interval(ratios: list[float]) -> tuple[float, float, float]:
    logs = [math.log(ratio) for ratio in ratios]
    mean = statistics.fmean(logs)
    half = t.ppf(0.975, len(logs) - 1) * statistics.stdev(logs) / math.sqrt(len(logs))
    return math.exp(mean), math.exp(mean - half), math.exp(mean + half)


def row(what: str, ours: list[Cost], theirs: list[Cost], target: float | None) -> tuple[str, ...]:
    wall, cpu = (
        _interval([getattr(a, kind) / getattr(b, kind) for a, b in zip(ours, theirs, strict=True)])
        for kind in ("wall", "cpu")
    )
    result = "-"
    if target:
        result = "met" if wall[2] <= target else "missed" if wall[1] > target else "inconclusive"
    return (
        what,
        *(f"{statistics.median(cost.wall for cost in side):.2f}" for side in (ours, theirs)),
        *("{:.3f} ({:.3f}-{:.3f})".format(*each) for each in (wall, cpu)),
        str(target or "-"),
        result,
    )
