"""Count the flaws in camera frames of woven fabric."""

import time

import dask
import dask.array as da
import numpy as np


def frames():
    return da.random.default_rng(7).random((48, 200, 200), chunks=(4, 200, 200))


def inspect(frame):
    """Stand in for the mill's inspection service."""
    time.sleep(0.036)
    return int((frame > 0.999).sum())


def flaws(stack):
    return np.array([inspect(frame) for frame in stack], dtype="int64")


def run():
    counts = dask.delayed(flaws)(frames())
    return counts.compute().tolist()


def fixed():
    counts = frames().map_blocks(flaws, drop_axis=(1, 2), meta=np.empty(0, "int64"))
    return counts.compute().tolist()
