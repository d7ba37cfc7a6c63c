"""Number of ambulance calls in each hour of the day."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd


def prepare(scratch):
    folder = Path(scratch, "ambulance_calls")
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(3)
    for region in range(8):
        times = pd.to_datetime(rng.integers(1_600_000_000, 1_700_000_000, 300), unit="s")
        table = pd.DataFrame({"received": times.strftime("%Y-%m-%d %H:%M:%S"), "region": region})
        table.to_csv(folder / f"region_{region}.csv", index=False)


def calls(scratch):
    return dd.read_csv(str(Path(scratch, "ambulance_calls", "*.csv")))


def by_hour(times):
    return times.dt.hour.value_counts(split_out=1).compute().sort_index().tolist()


def run(scratch):
    times = calls(scratch).received.apply(pd.to_datetime, meta=("received", "datetime64[us]"))
    return by_hour(times)


def fixed(scratch):
    times = dd.to_datetime(calls(scratch).received, format="%Y-%m-%d %H:%M:%S")
    return by_hour(times)
