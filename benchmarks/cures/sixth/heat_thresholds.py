"""The temperature that each grid cell exceeds on one summer day in ten."""

import dask.array as da
import xarray as xr


def summer():
    values = da.random.default_rng(9).normal(24, 4, (60, 100, 120), chunks=(60, 25, 60))
    return xr.DataArray(values, dims=("day", "lat", "lon"))


def run():
    limit = summer().quantile(0.9, dim="day", method="median_unbiased")
    return round(float(limit.mean().compute()), 6)


def fixed():
    limit = summer().quantile(0.9, dim="day", method="median_unbiased", skipna=False)
    return round(float(limit.mean().compute()), 6)
