"""An archive of daily pollen maps."""

import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import xarray as xr

DAYS = 12


def download(day):
    time.sleep(0.11)  # remote storage
    return np.random.default_rng(day).random((1, 120, 120))


def pollen_map(day):
    grains = da.from_delayed(dask.delayed(download)(day), (1, 120, 120), "f8")
    return xr.Dataset({"grains": (("day", "y", "x"), grains)}, coords={"day": [day]})


def daily_totals(path):
    saved = xr.open_zarr(path, chunks=None, consolidated=False)
    return saved.grains.sum(["y", "x"]).values.round(6).tolist()


def run(scratch):
    path = Path(scratch, "pollen_archive.zarr")
    maps = [pollen_map(day) for day in range(DAYS)]
    maps[0].to_zarr(path, mode="w", consolidated=False)
    for later in maps[1:]:
        later.to_zarr(path, append_dim="day", consolidated=False)
    return daily_totals(path)


def fixed(scratch):
    path = Path(scratch, "pollen_archive.zarr")
    maps = [pollen_map(day) for day in range(DAYS)]
    xr.concat(maps, "day").to_zarr(path, mode="w", consolidated=False)
    return daily_totals(path)
