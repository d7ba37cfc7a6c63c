"""Average length of a hire at each depot of a bicycle scheme."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd


def prepare(scratch):
    folder = Path(scratch, "bicycle_hires")
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(1)
    for quarter in range(4):
        table = pd.DataFrame(
            {
                "depot": rng.integers(0, 7, 60_000),
                "hours": rng.integers(1, 60, 60_000),
                "deposit": rng.random(60_000).round(2),
            }
        )
        table.to_csv(folder / f"quarter_{quarter}.csv", index=False)


def hires(scratch):
    return dd.read_csv(str(Path(scratch, "bicycle_hires", "*.csv")))


def run(scratch):
    table = hires(scratch)
    result = {}
    for depot in table.depot.unique().compute():
        hours = table[table.depot == depot].hours.mean().compute()
        result[int(depot)] = round(float(hours), 6)
    return sorted(result.items())


def fixed(scratch):
    means = hires(scratch).groupby("depot").hours.mean().compute()
    return sorted((int(depot), round(float(hours), 6)) for depot, hours in means.items())
