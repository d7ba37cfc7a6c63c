"""Monthly review of disputed card payments."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

KEYS = ["country", "channel"]


def batch(number):
    rng = np.random.default_rng(number)
    table = pd.DataFrame({key: rng.integers(0, 9, 5000) for key in KEYS})
    return table.assign(cents=rng.integers(100, 90_000, 5000), risk=rng.random(5000))


def disputed():
    payments = dd.from_map(batch, range(16), meta=batch(0).iloc[:0])
    return payments[payments.risk > 0.995]


def review(cases):
    tables = [cases.groupby(key).cents.agg(["sum", "max", "count"]) for key in KEYS]
    return [table.sort_index().to_numpy().tolist() for table in dask.compute(*tables)]


def run():
    return review(disputed().persist())


def fixed():
    return review(disputed().repartition(npartitions=1).persist())
