"""Jobs that choose a costly operation. `NAME_cured` is each one's cure."""

import time

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import wait


def part(seed, count, keys):
    random = np.random.default_rng(seed)
    columns = {name: random.random(count) for name in "xyz"}
    return pd.DataFrame({"key": random.integers(0, keys, count), **columns})


def sales(count, keys, partitions=16):
    meta = part(0, 0, 1)
    return dd.from_map(part, range(partitions), args=[count, keys], meta=meta)


def row_by_row():
    return sales(12_000, 9).apply(lambda row: row.x * row.y, axis=1, meta=(None, "f8")).sum()


def row_by_row_cured():
    table = sales(12_000, 9)
    return (table.x * table.y).sum()


def group_by_group():
    groups = sales(30_000, 6000).groupby("key")
    return groups.apply(lambda rows: rows.x.sum() / rows.y.sum(), meta=(None, "f8")).sum()


def group_by_group_cured():
    sums = sales(30_000, 6000).groupby("key")[["x", "y"]].sum()
    return (sums.x / sums.y).sum()


def prices(partitions):
    table = pd.DataFrame({"key": np.arange(1000), "price": 1.0})
    return dd.from_pandas(table, npartitions=partitions)


def small_join():
    joined = sales(250_000, 1000).merge(prices(8), on="key")
    return (joined.x * joined.y * joined.z * joined.price).sum()


def small_join_cured():
    joined = sales(250_000, 1000).merge(prices(1), on="key")
    return (joined.x * joined.y * joined.z * joined.price).sum()


def large_join():
    """Both sides are large, so no broadcast helps."""
    return sales(60_000, 10**7).merge(sales(60_001, 10**7), on="key").sum()


def sorts_to_aggregate():
    return sales(200_000, 1000).set_index("key").groupby("key").sum().sum()


def sorts_to_aggregate_cured():
    return sales(200_000, 1000).groupby("key").sum().sum()


def ledger(number):
    rows = part(number, 200_000, 1)[["x"]]
    return rows.set_axis(pd.Index(np.arange(200_000) // 100 + 2000 * number, name="account"))


def accounts():
    ends = [*range(0, 32_000, 2000), 31_999]
    return dd.from_map(ledger, range(16), meta=ledger(0).iloc[:0], divisions=ends)


def index_object():
    table = accounts()
    return table.groupby(table.index).transform("sum", meta={"x": "f8"}).x.mean()


def index_object_cured():
    return accounts().groupby("account").transform("sum", meta={"x": "f8"}).x.mean()


def many_groups():
    """On two cores, split_out costs more in shuffling than it saves."""
    return sales(300_000, 10**9, 8).groupby("key").sum(split_out=1).max()


def few_groups():
    return sales(2000, 5, 40).key.unique().count()


def few_groups_cured():
    return sales(2000, 5, 40).key.unique(split_out=1).count()


def numbers():
    return db.range(200_000, npartitions=16)


def bag_groups():
    return numbers().groupby(lambda n: n % 7).map(lambda pair: (pair[0], sum(pair[1])))


def bag_groups_cured():
    return numbers().foldby(lambda n: n % 7, lambda a, b: a + b)


def rechunks():
    values = da.random.default_rng(0).random((32, 1000, 1000), chunks=(1, -1, -1))
    return values.rechunk((-1, 32, -1)).std(axis=0).mean()


def rechunks_cured():
    values = da.random.default_rng(0).random((32, 1000, 1000), chunks=(-1, 32, -1))
    return values.std(axis=0).mean()


def dates(seed):
    days = pd.date_range("2020-01-01", periods=3000, freq="min") + pd.Timedelta(days=seed)
    return pd.DataFrame({"at": days.strftime("%d %b %Y at %H:%M")})


def guesses_dates():
    table = dd.from_map(dates, range(8), meta=dates(0).iloc[:0])
    return dd.to_datetime(table["at"], format="mixed").max()


def guesses_dates_cured():
    table = dd.from_map(dates, range(8), meta=dates(0).iloc[:0])
    return dd.to_datetime(table["at"], format="%d %b %Y at %H:%M").max()


def boost(client, x, y, rounds, **params):
    from xgboost import collective
    from xgboost import dask as boosting

    trained = boosting.train(
        client,
        {"tree_method": "hist", **params},
        boosting.DaskDMatrix(client, x, y),
        num_boost_round=rounds,
        coll_cfg=collective.Config(tracker_host_ip="127.0.0.1"),
    )
    return trained["booster"].num_boosted_rounds()


def on_rows(client, chunks):
    x = da.random.default_rng(1).random((sum(chunks), 20), chunks=(chunks, 20), dtype="f4")
    return boost(client, x, x.sum(axis=1), 40, max_depth=4, max_bin=64)


def boost_skew(client):
    return on_rows(client, (180_000, 20_000))


def boost_skew_cured(client):
    return on_rows(client, (100_000, 100_000))


def on_wide_data(client, where):
    x = da.random.default_rng(0).random((4000, 200), chunks=(1000, 200), dtype="f4")
    x, y = client.persist([x, x[:, 0] + x[:, 1] * x[:, 2]], workers=where)
    wait([x, y])
    if where is None:
        client.rebalance()
    return boost(client, x, y, 15, max_depth=5, nthread=1)


def boost_wide(client):
    return on_wide_data(client, None)


def boost_wide_cured(client):
    return on_wide_data(client, sorted(client.nthreads())[:1])


def names(seed, dtype):
    random, shops = np.random.default_rng(seed), [f"shop number {n}" for n in range(200)]
    codes = random.integers(0, len(shops), 900_000)
    keys = {"shop": codes, "seller": codes[::-1]}
    keys = {name: pd.Categorical.from_codes(each % 30, shops) for name, each in keys.items()}
    return pd.DataFrame(keys).astype(dtype).assign(units=1)


def by_names(dtype):
    table = dd.from_map(names, range(12), args=[dtype], meta=names(0, dtype).iloc[:0])
    return table.groupby(["shop", "seller"], observed=True).units.sum(split_out=1)


def text_keys():
    return by_names("string")


def text_keys_cured():
    return by_names("category")


def totals_by_key(method):
    table = sales(4000, 9000, 30)
    table = table.set_index("key", divisions=list(range(0, 9001, 300)), shuffle_method=method)
    return table.map_partitions(lambda rows: rows.groupby(level=0).x.sum()).max()


def shuffles_by_tasks():
    return totals_by_key("tasks")


def shuffles_by_tasks_cured():
    return totals_by_key("p2p")


def many_folders():
    table = sales(20_000, 250, 8)
    table.to_parquet("scratch/out", partition_on=["key"], overwrite=True)


def many_folders_cured():
    table = sales(20_000, 250, 8)
    table.assign(band=table.key // 100).to_parquet(
        "scratch/out", partition_on=["band"], overwrite=True
    )


def rate(totals):
    time.sleep(len(totals) * 5e-5)
    return totals > 1


def works_on_one_result():
    totals = sales(30_000, 60_000, 4).groupby("key").x.sum()
    return totals.map_partitions(rate, meta=("x", bool)).sum()


def works_on_one_result_cured():
    totals = sales(30_000, 60_000, 4).groupby("key").x.sum(split_out=4)
    return totals.map_partitions(rate, meta=("x", bool)).sum()


def revenue(table):
    return sum(row.x * row.y for _, row in table.iterrows())


def iterates_rows():
    return revenue(sales(10_000, 9, 4))


def iterates_rows_cured():
    return sales(10_000, 9, 4).map_partitions(revenue, meta=(None, float)).sum()


def few_totals():
    return sales(2000, 9, 32).groupby("key").agg({"x": ["sum", "max"]})


def few_totals_cured():
    return sales(2000, 9, 32).groupby("key").agg({"x": ["sum", "max"]}, split_out=1)


def field():
    import xarray as xr

    values = da.random.default_rng(0).random((40, 200, 200), chunks=(-1, 50, 100))
    return xr.DataArray(values, {"day": np.arange(40.0)}, ("day", "y", "x"))


def skips_gaps():
    return field().quantile(0.9, "day", method="hazen").data.sum()


def skips_gaps_cured():
    return field().quantile(0.9, "day", method="hazen", skipna=False).data.sum()


def fills_gaps():
    values = field()
    return values.where(values > 0.1).interpolate_na("day").data.sum()


def series():
    return dd.from_pandas(part(0, 24_000, 9), npartitions=8).x


def window_by_window():
    return series().rolling(10).apply(lambda window: window.max() - window.min()).sum()


def window_by_window_cured():
    windows = series().rolling(10)
    return (windows.max() - windows.min()).sum()


def total_of(seed):
    return da.random.default_rng(seed).random((400, 400), chunks=100).sum().compute()


def computes_in_tasks():
    return [dask.delayed(total_of)(seed) for seed in range(16)]


def plain_total_of(seed):
    return np.random.default_rng(seed).random((400, 400)).sum()


def computes_in_tasks_cured():
    return [dask.delayed(plain_total_of)(seed) for seed in range(16)]


def numbered(number, column):
    index = np.arange(number * 200_000, (number + 1) * 200_000)
    return pd.DataFrame({column: index % 7}, index=index)


def made_and_joined():
    left, right = (dd.from_map(numbered, range(8), args=[column]) for column in "xy")
    return left.join(right).sum()


def made_and_joined_cured():
    known = [*range(0, 1_600_000, 200_000), 1_599_999]
    left, right = (dd.from_map(numbered, range(8), args=[each], divisions=known) for each in "xy")
    return left.join(right).sum()
