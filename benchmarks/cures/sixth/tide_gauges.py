"""Highest surge of the year at each tide gauge on a coast."""

import time

import dask
import numpy as np

GAUGES = 16


def readings(gauge):
    """Stand in for the hydrographic office's archive."""
    time.sleep(0.11)
    hours = np.arange(8760)
    return np.sin(hours * 2 * np.pi / 12.42) + np.random.default_rng(gauge).gumbel(0, 0.1, 8760)


def surge(levels):
    phase = np.arange(len(levels)) * 2 * np.pi / 12.42
    basis = np.column_stack([np.sin(phase), np.cos(phase)])
    weights = np.linalg.lstsq(basis, levels)[0]
    return round(float((levels - basis @ weights).max()), 6)


def run():
    levels = [dask.delayed(readings(gauge)) for gauge in range(GAUGES)]
    return list(dask.compute(*[dask.delayed(surge)(series) for series in levels]))


def fixed():
    levels = [dask.delayed(readings)(gauge) for gauge in range(GAUGES)]
    return list(dask.compute(*[dask.delayed(surge)(series) for series in levels]))
