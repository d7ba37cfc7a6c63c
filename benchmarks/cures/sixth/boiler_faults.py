"""Boiler pressure in the ten minutes before each reported fault."""

from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-01")
FAULTS = [START + pd.Timedelta(hours=hours) for hours in (53, 700, 1210)]
BEFORE = pd.Timedelta(minutes=10)


def prepare(scratch):
    folder = Path(scratch, "boiler_faults")
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(2)
    for number in range(56):
        first = START + pd.Timedelta(days=4 * number)
        index = pd.date_range(first, periods=4 * 28_800, freq="3s", name="time")
        table = pd.DataFrame({"pressure": rng.integers(90, 260, len(index))}, index=index)
        table.to_parquet(folder / f"part.{number:02}.parquet")


def run(scratch):
    log = dd.read_parquet(Path(scratch, "boiler_faults"))
    totals = [log.loc[fault - BEFORE : fault].pressure.sum() for fault in FAULTS]
    return [int(total) for total in dask.compute(*totals)]


def fixed(scratch):
    log = dd.read_parquet(Path(scratch, "boiler_faults"), calculate_divisions=True)
    totals = [log.loc[fault - BEFORE : fault].pressure.sum() for fault in FAULTS]
    return [int(total) for total in dask.compute(*totals)]
