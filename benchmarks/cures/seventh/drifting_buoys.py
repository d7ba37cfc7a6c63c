"""Strength of the surface current that a buoy meets in each forecast."""

from pathlib import Path

import numpy as np
import xarray as xr

FORECASTS = 13
SHAPE = (12, 10, 300, 400)


def store(scratch, forecast):
    return Path(scratch, "drifting_buoys", f"forecast_{forecast}.zarr")


def prepare(scratch):
    for forecast in range(FORECASTS):
        speed = np.random.default_rng(forecast).integers(0, 200, SHAPE).astype("float32")
        sea = xr.Dataset({"speed": (("hour", "level", "y", "x"), speed)})
        encoding = {"speed": {"chunks": (1, 1, *SHAPE[2:])}}
        sea.to_zarr(store(scratch, forecast), mode="w", encoding=encoding, consolidated=False)


def surface_speed(forecasts):
    sea = xr.concat([forecast.speed for forecast in forecasts], "forecast")
    return sea.isel(hour=0, level=0).max("x").mean("y").values.round(3).tolist()


def run(scratch):
    paths = [store(scratch, forecast) for forecast in range(FORECASTS)]
    forecasts = [xr.open_zarr(path, chunks="auto", consolidated=False) for path in paths]
    return surface_speed(forecasts)


def fixed(scratch):
    paths = [store(scratch, forecast) for forecast in range(FORECASTS)]
    forecasts = [xr.open_zarr(path, chunks={}, consolidated=False) for path in paths]
    return surface_speed(forecasts)
