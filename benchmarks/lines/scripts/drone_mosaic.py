"""Assemble the frames of a survey flight into one coverage map."""

import time
from functools import reduce

import dask
import numpy as np
from dask.distributed import Client, LocalCluster


def read_frame(number):
    time.sleep(0.02)
    return np.random.default_rng(number).random((64, 64))


def undistort(frame):
    time.sleep(0.015)
    return frame - frame.mean()


def project(frame):
    time.sleep(0.015)
    return np.abs(frame)


def blend(left, right):
    time.sleep(0.09)
    return np.maximum(left, right)


def sharpness(frame):
    time.sleep(0.06)
    return float(np.diff(frame).std())


def main(count=24):
    frames = [dask.delayed(read_frame)(number) for number in range(count)]
    frames = [dask.delayed(undistort)(frame) for frame in frames]
    frames = dask.persist(*frames)
    scores = dask.compute(*[dask.delayed(sharpness)(frame) for frame in frames])
    usable = [frame for frame, score in zip(frames, scores, strict=True) if score > 0.1]
    print(len(usable), "usable frames")

    tiles = [dask.delayed(project)(frame) for frame in usable]
    mosaic = reduce(dask.delayed(blend), tiles)
    coverage = (mosaic > 0.45).mean()
    print(f"coverage {coverage.compute():.1%}")


if __name__ == "__main__":
    with LocalCluster(host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster):
        main()
