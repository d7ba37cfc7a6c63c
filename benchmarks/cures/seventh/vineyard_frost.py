"""How far the nights in a wine region fall below what is usual for the month."""

import dask.array as da
import pandas as pd
import xarray as xr


def nights():
    dates = pd.date_range("2001-01-01", periods=3 * 73, freq="5D")
    values = da.random.default_rng(0).normal(8, 4, (len(dates), 30, 30), chunks=(73, 30, 30))
    return xr.DataArray(values, dims=("time", "y", "x"), coords={"time": dates})


def departures(lows):
    by_month = lows.groupby("time.month")
    return (by_month - by_month.mean()).drop_vars("month")


def coldest(anomaly):
    return anomaly.min("time").values.round(6).tolist()


def run():
    anomaly = departures(nights())
    return coldest(anomaly)


def fixed():
    lows = nights().chunk(time=-1, y=15)
    anomaly = lows.map_blocks(departures, template=lows)
    return coldest(anomaly)
