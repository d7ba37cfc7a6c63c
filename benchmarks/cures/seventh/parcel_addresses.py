"""Share of the parcels that goes to each depot."""

import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

DAYS = 12


def parcels(day):
    rng = np.random.default_rng(day)
    return pd.DataFrame({"postcode": rng.integers(0, 99_999, 20_000)})


def geocode(table):
    time.sleep(0.21)  # the remote address service
    found = table[table.postcode % 11 > 0]
    return found.assign(depot=found.postcode % 9)


def located():
    table = dd.from_map(parcels, range(DAYS))
    return table.map_partitions(geocode, meta={"postcode": "i8", "depot": "i8"})


def run():
    table = located()
    total = len(table)
    counts = table.groupby("depot").size().compute()
    return (counts / total).sort_index().round(8).tolist()


def fixed():
    table = located()
    total, counts = dask.compute(table.shape[0], table.groupby("depot").size())
    return (counts / total).sort_index().round(8).tolist()
