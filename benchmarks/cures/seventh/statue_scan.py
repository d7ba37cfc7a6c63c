"""Positions of the landmarks on a statue, from photographs."""

import dask
import numpy as np

LANDMARKS = 750


def locate(landmark):
    rng = np.random.default_rng(landmark)
    rays = rng.normal(size=(8, 4))
    point = np.linalg.svd(rays)[2][-1]
    return round(float(np.abs(point[:3]).sum()), 6)


def locate_all(landmarks):
    return [locate(landmark) for landmark in landmarks]


def run():
    points = [dask.delayed(locate)(landmark) for landmark in range(LANDMARKS)]
    return list(dask.compute(*points))


def fixed():
    groups = [range(i, min(i + 50, LANDMARKS)) for i in range(0, LANDMARKS, 50)]
    points = [dask.delayed(locate_all)(group) for group in groups]
    return [point for group in dask.compute(*points) for point in group]
