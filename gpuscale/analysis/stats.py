"""Small-sample statistics of trial times."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpuscale.analysis import thresholds


def lower_median_index(values: Sequence[float]) -> int:
    return sorted(range(len(values)), key=values.__getitem__)[(len(values) - 1) // 2]


def spread(values: Sequence[float]) -> float | None:
    """Range over the median; None for a single value."""
    return (max(values) - min(values)) / statistics.median_low(values) if len(values) > 1 else None


def standard_error(values: Sequence[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else 0.0


def _logs(seconds: Sequence[float]) -> list[float]:
    return [math.log(value) for value in seconds]


class Noise(NamedTuple):
    """The variance of one trial's log time, and the degrees of freedom behind it."""

    variance: float
    freedom: int


def pooled_noise(counts: Iterable[Sequence[float]]) -> Noise | None:
    """Over all worker counts of a sweep that stops early, where each has too few repeats to tell."""
    logs = [_logs(seconds) for seconds in counts if len(seconds) > 1]
    if not (freedom := sum(len(each) - 1 for each in logs)):
        return None
    variance = sum(statistics.variance(each) * (len(each) - 1) for each in logs) / freedom
    return Noise(variance, freedom)


def is_steady(seconds: Sequence[float]) -> bool:
    """Whether these repeats give their worker count's time closely enough."""
    return len(seconds) > 1 and (
        standard_error(seconds) <= thresholds.STEADY_SECONDS
        or standard_error(_logs(seconds)) <= thresholds.STEADY_ERROR
    )


def is_near(ratio: float, line: float, top: Sequence[float], bottom: Sequence[float]) -> bool:
    """Whether a ratio that comes from these times is within their noise of `line`."""
    errors = (math.hypot(standard_error(_logs(side)), thresholds.DRIFT) for side in (top, bottom))
    return abs(math.log(ratio / line)) < thresholds.STANDARD_ERRORS * math.hypot(*errors)


def _error_of_mean(logs: Sequence[float], pooled: Noise | None) -> Noise:
    variance, freedom = statistics.variance(logs), len(logs) - 1
    if pooled:
        variance, freedom = max(variance, pooled.variance), pooled.freedom
    return Noise(variance / len(logs) + thresholds.DRIFT**2, freedom)


def ratio_interval(
    top: Sequence[float],
    bottom: Sequence[float],
    confidence: float,
    pooled: tuple[Noise | None, Noise | None] = (None, None),
) -> tuple[float, float] | None:
    """Welch's t interval on log times, stretched to hold the ratio of the lower medians.

    A side with `pooled` noise is taken to be at least so noisy. Its sweep stopped just when its
    repeats happened to agree, so the interval also allows for the noise that this can hide.
    """
    if min(len(top), len(bottom)) < 2:
        return None
    from scipy.special import ndtri, stdtrit

    logs = [_logs(top), _logs(bottom)]
    errors = list(map(_error_of_mean, logs, pooled))
    variance = sum(each.variance for each in errors)
    freedom = variance**2 / sum(each.variance**2 / each.freedom for each in errors)
    half = float(stdtrit(freedom, (1 + confidence) / 2)) * math.sqrt(variance)
    hidden = sum(
        thresholds.HIDDEN_NOISE**2 / len(side) + thresholds.DRIFT**2
        for side, noise in zip(logs, pooled, strict=True)
        if noise
    )
    half = max(half, float(ndtri((1 + confidence) / 2)) * math.sqrt(hidden))
    centre = statistics.fmean(logs[0]) - statistics.fmean(logs[1])
    medians = statistics.median_low(top) / statistics.median_low(bottom)
    return min(math.exp(centre - half), medians), max(math.exp(centre + half), medians)
