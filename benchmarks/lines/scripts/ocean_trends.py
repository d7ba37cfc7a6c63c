"""Warming trend of a bias-corrected sea surface temperature record."""

import time

import dask.array as da
import numpy as np
import xarray as xr
from dask.distributed import Client

MONTHS, LATS, LONS = 240, 32, 48


def open_record():
    noise = da.random.default_rng(3).normal(288, 1, (MONTHS, LATS, LONS), chunks=(30, -1, -1))
    coords = {"time": np.arange(MONTHS), "lat": np.linspace(-60, 60, LATS)}
    return xr.DataArray(noise, dims=("time", "lat", "lon"), coords=coords, name="sst")


def correct_bias(field):
    time.sleep(field.size * 7.2e-6)
    return field - 0.17


def robust_slope(series):
    time.sleep(series.size * 6.5e-6)
    half = series.shape[-1] // 2
    return np.median(series[..., half:] - series[..., :half], axis=-1) / half


def main():
    with Client(n_workers=4, host="127.0.0.1", dashboard_address=None):
        sst = open_record() - 273.15
        sst = xr.apply_ufunc(correct_bias, sst, dask="parallelized", output_dtypes=[float])
        anomaly = sst - 14.7
        slope = xr.apply_ufunc(
            robust_slope,
            anomaly.chunk(time=-1),
            input_core_dims=[["time"]],
            dask="parallelized",
            output_dtypes=[float],
        )
        per_decade = slope * 120
        weights = np.cos(np.deg2rad(sst["lat"]))
        trend = per_decade.weighted(weights).mean()
        print(f"trend {float(trend.compute()):+.4f} K per decade")


if __name__ == "__main__":
    main()
