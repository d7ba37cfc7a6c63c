"""Load ratings for the bridges that are due for review."""

import time

import dask.dataframe as dd
import numpy as np
import pandas as pd

DECADES = 8


def register(decade):
    rng = np.random.default_rng(decade)
    wear = rng.permutation(np.linspace(0, 1, 200))
    due = wear > (0.6 if decade == 0 else 0.99)
    return pd.DataFrame({"span": rng.uniform(10, 90, 200), "wear": wear, "due": due})


def rate(bridges):
    time.sleep(0.022 * len(bridges))  # the GPU kernel
    return (1000 / bridges.span * (2 - bridges.wear)).rename("rating")


def ratings(bridges):
    result = bridges.map_partitions(rate, meta=("rating", "f8")).compute()
    return sorted(result.round(6))


def run():
    bridges = dd.from_map(register, range(DECADES))
    due = bridges[bridges.due]
    return ratings(due)


def fixed():
    bridges = dd.from_map(register, range(DECADES))
    due = dd.from_pandas(bridges[bridges.due].compute().reset_index(drop=True), DECADES)
    return ratings(due)
