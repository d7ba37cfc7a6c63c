"""Milk delivered by each dairy herd, corrected for its fat content."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

ROWS = 380_000


def prepare(scratch):
    folder = Path(scratch, "dairy_yields")
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(4)
    for month in range(8):
        table = pd.DataFrame(
            {
                "herd": rng.integers(0, 40, ROWS),
                "litres": rng.integers(50, 400, ROWS) / 10,
                "fat": rng.integers(30, 55, ROWS) / 10,
                "protein": rng.integers(28, 40, ROWS) / 10,
            }
        )
        table.to_parquet(folder / f"month_{month}.parquet")


def deliveries(milkings):
    corrected = milkings.litres * (0.25 + 0.122 * milkings.fat + 0.077 * milkings.protein)
    totals = milkings.assign(corrected=corrected).groupby("herd").corrected.sum()
    return totals.compute().sort_index().round(0).tolist()


def run(scratch):
    table = pd.read_parquet(Path(scratch, "dairy_yields"))
    return deliveries(dd.from_pandas(table, npartitions=8))


def fixed(scratch):
    return deliveries(dd.read_parquet(Path(scratch, "dairy_yields")))
