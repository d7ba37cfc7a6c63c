"""Vectorised arithmetic on time intervals."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def spans(frame: pd.DataFrame) -> tuple[Floats, Floats]:
    return frame["start"].to_numpy(), frame["stop"].to_numpy()


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and zero where bottom is zero."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


class Grid:
    """Time from 0 to `seconds`, cut at every given instant, so that all levels are flat on a cell."""

    def __init__(self, seconds: float, *cuts: Floats) -> None:
        self.times = np.unique(np.clip(np.concatenate([[0.0, seconds], *cuts]), 0, seconds))
        self.widths = np.diff(self.times)

    def _index(self, times: Floats) -> Ints:
        return np.minimum(np.searchsorted(self.times, times), len(self.widths))

    def level(self, start: Floats, stop: Floats, weight: Floats | None = None) -> Floats:
        """How many of the intervals are open on each cell, or the sum of their weights."""
        size = len(self.times)
        change = np.bincount(self._index(start), weight, size).astype(float)
        change -= np.bincount(self._index(np.maximum(start, stop)), weight, size)
        return np.maximum(np.cumsum(change, out=change)[:-1], 0)

    def total(self, level: Floats) -> float:
        return float((level * self.widths).sum())

    def integral(self, level: Floats, start: Floats, stop: Floats) -> Floats:
        """The area under a level over each interval."""
        area = np.concatenate([[0.0], np.cumsum(level * self.widths)])
        return area[self._index(np.maximum(start, stop))] - area[self._index(start)]


def overlap(start: Floats, stop: Floats, other_start: Floats, other_stop: Floats) -> Floats:
    """For each interval, the seconds in which at least one of the others is open."""
    if not len(start) or not len(other_start):
        return np.zeros(len(start))
    grid = Grid(max(float(stop.max()), 0.0), start, stop, other_start, other_stop)
    return grid.integral(np.minimum(grid.level(other_start, other_stop), 1), start, stop)


def union_seconds(start: Floats, stop: Floats) -> float:
    return float(overlap(np.zeros(1), np.array([stop.max(initial=0.0)]), start, stop)[0])


def growth(load: pd.DataFrame, column: str, workers: Ints, start: Floats, stop: Floats) -> Floats:
    """How much a worker's running total in the `load` table grew over each interval."""
    grown = np.zeros(len(start))
    for worker, rows in load.groupby("worker"):
        here = workers == worker
        curve = rows["time"].to_numpy(), rows[column].to_numpy()
        grown[here] = np.interp(stop[here], *curve) - np.interp(start[here], *curve)
    return grown
