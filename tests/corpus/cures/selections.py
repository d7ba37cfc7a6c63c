"""Jobs that do much to keep little. `NAME_cured` is each one's cure."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import wait

from tests.corpus.cures.operations import sales

KEYS = 8


def key_by_key():
    table = sales(300_000, KEYS, 4).persist()
    return [table[table.key == key].x.sum().compute() for key in range(KEYS)]


def key_by_key_cured():
    return sales(300_000, KEYS, 4).persist().groupby("key").x.sum(split_out=1)


def marks_each_key():
    table = sales(300_000, KEYS, 4).persist()
    return [(table.key == key).mean().compute() for key in range(KEYS)]


def cells():
    import xarray as xr

    values = da.random.default_rng(0).gamma(2, size=(40_000, 24), chunks=(-1, 12))
    return xr.DataArray(values, {"cell": np.arange(24)}, ("time", "cell"))


def cell_by_cell():
    import xarray as xr

    return cells().groupby("cell").map(lambda cell: xr.DataArray(np.ptp(cell.values))).values


def cell_by_cell_cured():
    return cells().data.map_blocks(np.ptp, axis=0, drop_axis=0, dtype=float)


def grid():
    return da.random.default_rng(0).random((80, 500, 500), chunks=(10, -1, -1))


def selects_last():
    waves = np.tan(np.sin(grid() * 40))
    return waves.vindex[:, [3, 70, 412], [250, 9, 77]].sum()


def selects_last_cured():
    points = grid().vindex[:, [3, 70, 412], [250, 9, 77]]
    return np.tan(np.sin(points * 40)).sum()


def low_frequencies():
    spectra = abs(da.fft.fft2(grid()))
    return spectra[:, :4, :4].sum()


def examples():
    order = np.random.default_rng(0).permutation(2800)
    return da.random.default_rng(0).random((2800, 100), chunks=(200, -1)), order


def out_of_order():
    values, order = examples()
    return values[order].sum()


def out_of_order_cured():
    values, order = examples()
    return values[np.sort(order)].sum()


def top_rows():
    ranked = sales(200_000, 9, 8).sort_values("x").persist()
    wait(ranked)
    return ranked.head(20)


def top_rows_cured():
    return sales(200_000, 9, 8).nsmallest(20, "x")


def rare_rows():
    table = sales(1000, 100, 100)
    return table[table.key == 3]


def summary(kept):
    return (kept.x * kept.y).sum().compute()


def emptied():
    return summary(rare_rows().persist())


def emptied_cured():
    return summary(rare_rows().repartition(npartitions=2).persist())


def write_seconds(folder):
    for number in range(32):
        index = np.arange(number * 200_000, (number + 1) * 200_000)
        table = pd.DataFrame({"x": np.arange(200_000) % 97}, index=index)
        table.rename_axis("second").to_parquet(folder / f"part.{number:02}.parquet")


def spans_of(table):
    return dask.compute(*(table.loc[at : at + 600].x.sum() for at in (5, 900_000, 4_100_000)))


def searches_all():
    return spans_of(dd.read_parquet("scratch"))


def searches_all_cured():
    return spans_of(dd.read_parquet("scratch", calculate_divisions=True))


def among(keys):
    table = sales(20_000, 10**7, 4)
    return table.key.isin(keys).sum()


def isin_a_list():
    return among(list(range(0, 3_000_000, 3)))


def isin_a_list_cured():
    return among(np.arange(0, 3_000_000, 3))
