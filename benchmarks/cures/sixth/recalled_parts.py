"""Count the fitted car parts whose serial numbers are on a recall notice."""

import dask.dataframe as dd
import numpy as np
import pandas as pd


def plant(number):
    rng = np.random.default_rng(number)
    return pd.DataFrame(
        {"serial": rng.integers(0, 50_000_000, 60_000), "line": rng.integers(0, 6, 60_000)}
    )


def notice():
    return np.random.default_rng(99).integers(0, 50_000_000, 1_000_000)


def affected(serials):
    parts = dd.from_map(plant, range(4), meta={"serial": "int64", "line": "int64"})
    hits = parts[parts.serial.isin(serials)]
    return hits.groupby("line").size().compute().sort_index().tolist()


def run():
    return affected(notice().tolist())


def fixed():
    return affected(notice())
