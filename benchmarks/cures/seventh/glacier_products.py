"""Three map products from the radar images of a glacier."""

import time
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr


def focus(echoes):
    time.sleep(0.25)  # the GPU kernel
    return np.sqrt(echoes + 1)


def products():
    echoes = da.random.default_rng(0).random((8, 100, 100), chunks=(1, 100, 100))
    image = xr.DataArray(echoes.map_blocks(focus, meta=echoes._meta), dims=("orbit", "y", "x"))
    layers = {"brightness": image**2, "decibels": 10 * np.log10(image), "melt": image - 1}
    return xr.DataTree.from_dict({k: v.to_dataset(name="value") for k, v in layers.items()})


def publish(scratch, tree):
    totals = []
    for name, product in tree.children.items():
        path = Path(scratch, "glacier_products", f"{name}.zarr")
        product.to_dataset().to_zarr(path, mode="w", consolidated=False)
        saved = xr.open_zarr(path, chunks=None, consolidated=False)
        totals.append(round(float(saved.value.sum()), 4))
    return totals


def run(scratch):
    tree = products()
    return publish(scratch, tree)


def fixed(scratch):
    tree = products().persist()
    return publish(scratch, tree)
