"""Mean yield of the trees within reach of a packing shed."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

PLOTS = 28
TREES = 100_000


def prepare(scratch):
    folder = Path(scratch, "orchard_survey")
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    names = ["east", "north", "crop"] + [f"band_{i}" for i in range(70)]
    trees = pd.DataFrame(rng.integers(0, 1000, (TREES, len(names))) / 10, columns=names)
    for plot in range(PLOTS):
        trees["crop"] += 1
        trees.to_parquet(folder / f"plot_{plot:02}.parquet", compression="gzip")


def near_shed(trees):
    return trees[np.hypot(trees.east - 50, trees.north - 50) < 45]


def run(scratch):
    trees = dd.read_parquet(Path(scratch, "orchard_survey"))
    near = trees.map_partitions(near_shed, meta=trees._meta)
    return round(float(near["crop"].mean().compute()), 6)


def fixed(scratch):
    trees = dd.read_parquet(Path(scratch, "orchard_survey"))
    near = trees.map_partitions(near_shed, meta=trees._meta, required_columns=["east", "north"])
    return round(float(near["crop"].mean().compute()), 6)
