"""Mean length of the rides from each docking station."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

MONTHS = 12
RIDES = 300_000


def prepare(scratch):
    folder = Path(scratch, "bicycle_hires")
    folder.mkdir(parents=True, exist_ok=True)
    names = ["station", "seconds", "bicycle", "member", "pence", "metres", "dock", "battery"]
    for month in range(MONTHS):
        values = np.random.default_rng(month).integers(0, 200, (RIDES, len(names)))
        pd.DataFrame(values, columns=names).to_parquet(folder / f"month_{month:02}.parquet")


def run(scratch):
    rides = dd.read_parquet(Path(scratch, "bicycle_hires")).compute()
    means = rides.groupby("station").seconds.mean()
    return means.sort_index().round(6).tolist()


def fixed(scratch):
    rides = dd.read_parquet(Path(scratch, "bicycle_hires"))
    means = rides.groupby("station").seconds.mean().compute()
    return means.sort_index().round(6).tolist()
