"""Small-sample statistics of trial times."""

import math
import statistics
from collections.abc import Sequence

from gpuscale.analysis import thresholds


def lower_median_index(values: Sequence[float]) -> int:
    return sorted(range(len(values)), key=values.__getitem__)[(len(values) - 1) // 2]


def spread(values: Sequence[float]) -> float | None:
    """Range over the median; None for a single value."""
    return (max(values) - min(values)) / statistics.median_low(values) if len(values) > 1 else None


def standard_error(values: Sequence[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else 0.0


def ratio_interval(
    top: Sequence[float], bottom: Sequence[float], confidence: float
) -> tuple[float, float] | None:
    """Welch's t interval on log times, stretched to hold the ratio of the lower medians."""
    if min(len(top), len(bottom)) < 2:
        return None
    from scipy.special import stdtrit

    logs = [[math.log(value) for value in side] for side in (top, bottom)]
    variances = [standard_error(side) ** 2 + thresholds.DRIFT**2 for side in logs]
    freedom = sum(variances) ** 2 / sum(
        variance**2 / (len(side) - 1) for variance, side in zip(variances, logs, strict=True)
    )
    half = float(stdtrit(freedom, (1 + confidence) / 2)) * math.sqrt(sum(variances))
    centre = statistics.fmean(logs[0]) - statistics.fmean(logs[1])
    medians = statistics.median_low(top) / statistics.median_low(bottom)
    return min(math.exp(centre - half), medians), max(math.exp(centre + half), medians)
