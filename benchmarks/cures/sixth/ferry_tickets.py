"""Spread between the dearest and the cheapest ticket of each ferry sailing."""

import dask.dataframe as dd
import numpy as np
import pandas as pd


def week(number):
    rng = np.random.default_rng(number)
    return pd.DataFrame(
        {"sailing": rng.integers(0, 7000, 100_000), "fare": rng.integers(500, 9000, 100_000)}
    )


def tickets():
    return dd.from_map(week, range(8), meta={"sailing": "int64", "fare": "int64"})


def spread(fares):
    return fares.max() - fares.min()


def run():
    spreads = tickets().groupby("sailing").fare.apply(spread, meta=("fare", "int64"))
    return spreads.compute().sort_index().tolist()


def fixed():
    ends = tickets().groupby("sailing").fare.agg(["min", "max"])
    return (ends["max"] - ends["min"]).compute().sort_index().tolist()
