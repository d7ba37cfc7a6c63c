"""Mean salinity of a fjord on each day of a model run."""

from pathlib import Path

import numpy as np
import xarray as xr

DAYS = 15
GRID = ["lon", "lat", "area"]


def prepare(scratch):
    folder = Path(scratch, "fjord_salinity")
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    grid = {name: (("y", "x"), rng.random((120, 160))) for name in GRID}
    for day in range(DAYS):
        salt = rng.normal(33, 1, (1, 120, 160))
        model = xr.Dataset({"salt": (("day", "y", "x"), salt)}, coords={"day": [day], **grid})
        model.to_netcdf(folder / f"day_{day:03}.nc")


def files(scratch):
    return sorted(Path(scratch, "fjord_salinity").glob("*.nc"))


def daily_means(model):
    with model:
        means = (model.salt * model.area).sum(["y", "x"]) / model.area.sum()
        return means.values.round(6).tolist()


def run(scratch):
    model = xr.open_mfdataset(files(scratch), coords="different", compat="no_conflicts")
    return daily_means(model)


def fixed(scratch):
    model = xr.open_mfdataset(files(scratch), coords="minimal", compat="override")
    return daily_means(model)
