"""Where the time of a job changed, in a series of runs. All sums are on logarithms."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.core.intervals import Floats

_WINDOW = 5
"""Runs. Its median follows a step at once, and ignores two odd runs in a row."""
_LEAST_STEP = math.log(thresholds.LEAST_STEP)


class Shift(NamedTuple):
    """A lasting change. The numbers are positions in the series."""

    kind: Literal["step", "drift"]
    at: int
    """The first run after it."""
    earliest: int
    latest: int
    """Between these two, the noise allows any run to be the first."""
    ratio: float
    before: range
    after: range
    """The stretches of steady time on either side."""


class Changes(NamedTuple):
    shifts: list[Shift]
    odd: dict[int, float]
    """The runs that stand out alone, each with its ratio to the usual time."""
    usual: Floats
    """Seconds that each run would have taken without noise."""
    noise: float
    """The standard deviation of one run's log time."""
    growth: float
    """The power of the input's size that was allowed for."""


class _Fit(NamedTuple):
    cost: float
    growth: float
    measured: Floats
    values: Floats
    """Both are less the input's part. In the second, the odd runs are smoothed away."""
    edges: list[int]
    noise: float


def _running_median(values: Floats) -> Floats:
    """At either end it is that of the nearest whole window."""
    medians = pd.Series(values).rolling(min(_WINDOW, len(values)), center=True).median()
    return medians.ffill().bfill().to_numpy()


def _noise(values: Floats) -> float:
    """From the differences between neighbours, of which a step or an odd run spoils only a few."""
    moves = np.diff(values)
    return max(1.4826 * float(np.median(np.abs(moves))) / math.sqrt(2), thresholds.DRIFT)


def _far(noise: float) -> float:
    return max(thresholds.ODD_RUN * noise, math.log(thresholds.UNALTERED_STEP))


def _without_odd_runs(values: Floats) -> Floats:
    """The last two stay if they agree: nothing after them shows that they were odd."""
    medians, far = _running_median(values), _far(_noise(values))
    odd = np.abs(values - medians) > far
    if np.ptp(values[-2:]) < np.abs(values - medians)[-2:].min() / 2:
        odd[-2:] = False
    return np.where(odd, medians, values)


def _squares(values: Floats) -> float:
    return float(((values - values.mean()) ** 2).sum())


def _penalty(noise: float, runs: int) -> float:
    return thresholds.STEP_PENALTY * noise**2 * math.log(runs)


def _fit(times: Floats, size: Floats, growth: float, noise: float) -> _Fit:
    from ruptures import KernelCPD

    measured = times - growth * size
    values, penalty = _without_odd_runs(measured), _penalty(noise, len(times))
    edges = [0, *map(int, KernelCPD("linear", min_size=2).fit(values).predict(pen=penalty))]
    # An odd run costs a step's penalty, or a power that makes every other run odd would fit best.
    removed = np.minimum((measured - values) ** 2, penalty).sum()
    cost = sum(_squares(values[a:b]) + penalty for a, b in pairwise(edges)) + removed
    cost += noise**2 * math.log(len(times)) * bool(growth)
    return _Fit(cost, growth, measured, values, edges, noise)


def _without_jumps(size: Floats) -> Floats:
    """An input that is suddenly another, and stays so, is a change and not growth."""
    moves, lasting = np.diff(size, prepend=size[0]), np.diff(_running_median(size), prepend=size[0])
    unusual = np.abs(moves) > _far(float(np.quantile(np.abs(moves), 0.75)))
    return size - np.cumsum(moves * (unusual & (lasting * np.sign(moves) > np.abs(moves) / 2)))


def _best_fit(times: Floats, size: Floats) -> _Fit:
    powers = np.linspace(0, thresholds.STEEPEST_GROWTH, 25) if np.ptp(size) > 0 else [0.0]
    noise = min(_noise(times - power * size) for power in powers)
    fit = min((_fit(times, size, power, noise) for power in powers), key=lambda each: each.cost)
    # A machine that is slow for several runs on end is noisier than its neighbouring runs show.
    left = sum(_squares(fit.values[a:b]) for a, b in pairwise(fit.edges))
    wider = math.sqrt(left / max(len(times) - len(fit.edges) + 1, 1))
    return _fit(times, size, fit.growth, wider) if wider > noise else fit


def _jump(values: Floats, start: int, at: int, stop: int) -> float:
    return float(np.median(values[at:stop]) - np.median(values[start:at]))


def _large_enough(values: Floats, edges: list[int], altered: Callable[[int], bool]) -> list[int]:
    """The smallest step is merged away first, which changes those beside it."""

    @cache
    def excess(start: int, at: int, stop: int) -> float:
        jump, unaltered = abs(_jump(values, start, at, stop)), math.log(thresholds.UNALTERED_STEP)
        return jump - (
            _LEAST_STEP if _LEAST_STEP <= jump < unaltered and altered(at) else unaltered
        )

    edges = list(edges)
    while jumps := [excess(*edges[n : n + 3]) for n in range(len(edges) - 2)]:
        if min(jumps) >= 0:
            break
        del edges[1 + jumps.index(min(jumps))]
    return edges


def _shift(fit: _Fit, start: int, at: int, stop: int) -> Shift:
    """It is a drift if a straight line fits both stretches better than a step does."""
    values, places = fit.values[start:stop], np.arange(stop - start)
    slack, jump = thresholds.PLAUSIBLE_NIGHT * fit.noise**2, _jump(fit.values, start, at, stop)
    line = np.polyval(np.polyfit(places, values, 1), places)
    if _squares(values - line) + slack < sum(map(_squares, np.split(values, [at - start]))):
        ends = range(start, start + 1), range(stop - 1, stop)
        return Shift("drift", at, start + 1, stop - 1, math.exp(line[-1] - line[0]), *ends)
    # Smoothing moves a step towards an odd run beside it, so the runs themselves give the night.
    off = fit.measured[start:stop] - np.median(values[: at - start])
    old, new = (np.minimum(each**2, _far(fit.noise) ** 2) for each in (off, off - jump))
    costs = np.cumsum(old - new)[:-1]
    plausible = start + 1 + np.flatnonzero(costs <= costs.min() + slack)
    at, sides = start + 1 + int(costs.argmin()), (int(plausible[0]), int(plausible[-1]))
    return Shift("step", at, *sides, math.exp(jump), range(start, at), range(at, stop))


def _joined(shifts: Sequence[Shift], values: Floats) -> Iterator[Shift]:
    """One drift is cut into several steps by the search."""
    for (kind, _), group in groupby(shifts, lambda each: (each.kind, each.ratio > 1)):
        first, *_, last = (found := list(group)) + found[-1:]
        if kind == "step":
            yield from found
            continue
        start, stop = first.before.start, last.after.stop
        slope = np.polyfit(np.arange(stop - start), values[start:stop], 1)[0]
        few = min(_WINDOW, (stop - start) // 2)
        ends = range(start, start + few), range(stop - few, stop)
        ratio = math.exp(slope * (stop - start - 1))
        yield Shift("drift", first.at, start + 1, stop - 1, ratio, *ends)


def changes_in(
    seconds: Sequence[float],
    sizes: Sequence[float] | None = None,
    altered: Callable[[int], bool] = lambda _: False,
) -> Changes:
    """Of at least `thresholds.LEAST_HISTORY` runs. `sizes` are those of their inputs.

    `altered` says whether the job or its set-up changed at a run.
    """
    times = np.log(seconds)
    size = _without_jumps(np.log(sizes)) if sizes else np.zeros(len(times))
    fit = _best_fit(times, size := size - size.mean())
    edges = _large_enough(fit.values, fit.edges, altered)
    found = []
    for n in range(len(edges) - 2):
        found.append(_shift(fit, *edges[n : n + 3]))
        edges[n + 1] = found[-1].at
    levels = [np.full(b - a, np.median(fit.values[a:b])) for a, b in pairwise(edges)]
    usual, shifts = np.concatenate(levels), list(_joined(found, fit.values))
    for drift in (each for each in shifts if each.kind == "drift"):
        runs = np.arange(drift.before.start, drift.after.stop)
        usual[runs] = np.polyval(np.polyfit(runs, fit.values[runs], 1), runs)
    off = times - (usual := usual + fit.growth * size)
    odd = {int(n): math.exp(off[n]) for n in np.flatnonzero(np.abs(off) > _far(fit.noise))}
    return Changes(shifts, odd, np.exp(usual), fit.noise, round(float(fit.growth), 2))
