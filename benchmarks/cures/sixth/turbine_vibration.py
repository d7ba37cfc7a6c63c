"""Highest sustained vibration at each bearing of a gas turbine."""

import dask.array as da
import pandas as pd
import xarray as xr

SPAN = 200


def signal():
    values = da.random.default_rng(10).gamma(2, 1, (100_000, 8), chunks=(25_000, 8))
    return xr.DataArray(values, dims=("time", "bearing"))


def level(block):
    return pd.DataFrame(block).rolling(SPAN).mean().to_numpy()


def run():
    sustained = signal().rolling(time=SPAN).mean()
    return sustained.max("time").compute().round(6).values.tolist()


def fixed():
    raw = signal()
    data = raw.data.map_overlap(
        level, depth={0: (SPAN - 1, 0), 1: 0}, boundary="none", dtype="float64"
    )
    return raw.copy(data=data).max("time").compute().round(6).values.tolist()
