"""Advice whose row says what it can change. Where that does not apply, the calls must work."""

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import xarray as xr

from tests.advice.cases import array, field, files, keeps, read, rows, table, unordered, values
from tests.advice.frames import shuffles


@keeps("give_the_date_format", "format= to to_datetime", "date_format= beside parse_dates=")
@keeps("vectorize_rows", "dd.to_datetime(column, format=...)")
def dates():
    days, form = (
        pd.DataFrame({"day": ["31/01/24", None, "13/02/24", "31/01/24"], "x": 1}),
        "%d/%m/%y",
    )
    each = days.day.map(lambda day: pd.to_datetime(day, dayfirst=True))
    for parsed in (
        dd.to_datetime(dd.from_pandas(days, npartitions=2).day, format=form),
        dd.read_csv(files("csv", 2, days), parse_dates=["day"], date_format=form).day,
    ):
        yield list(map(str, each)), list(map(str, parsed.compute()))


@keeps("read_fewer_columns", "usecols=", "columns=")
@keeps("open_files_at_once", "list of paths")
def some_columns_of_all_files():
    for kind, option in (("csv", "usecols"), ("parquet", "columns")):
        reader, paths = getattr(dd, f"read_{kind}"), files(kind, 3)
        looped = dd.concat([reader(each) for each in paths])
        yield read(looped[["key", "x"]]), read(reader(paths, **{option: ["key", "x"]}))


@keeps("use_more_partitions", "a record on each line")
def json_in_blocks():
    paths = files("json", 1, rows()[["key", "id"]], orient="records", lines=True)
    blocks = dd.read_json(paths, blocksize=200)
    assert blocks.npartitions > 1
    yield read(dd.read_json(paths)), read(blocks)


@keeps("write_a_file_for_each_partition", '"out-*.csv"')
@keeps("compute_once", "compute=False")
def writes():
    table().to_csv("one.csv", single_file=True)
    dask.compute(*(table().to_csv(f"{name}-*.csv", compute=False) for name in ("out", "other")))
    yield read(dd.read_csv("one.csv")), read(dd.read_csv("out-*.csv"))


@keeps("write_fewer_files", "shuffle on their columns first")
def one_file_in_each_folder():
    for name, frame in {"many": table(), "few": table().shuffle("key")}.items():
        frame.to_parquet(name, partition_on="key")
    many, few = dd.read_parquet("many"), dd.read_parquet("few")
    assert many.npartitions > few.npartitions == rows().key.nunique()
    yield unordered(many[["id", "name", "x"]]), unordered(few[["id", "name", "x"]])


@keeps("keep_a_small_result_whole", "split_out=1")
def one_tree():
    for reduce in (
        lambda **how: table().name.unique(**how).to_frame(),
        lambda **how: table().name.value_counts(**how).reset_index(),
        lambda **how: table()[["key", "name"]].drop_duplicates(**how),
        lambda **how: table().groupby("name").agg({"x": "mean"}, **how).reset_index(),
    ):
        assert shuffles(reduce(split_out=3)) and not shuffles(reduce(split_out=1))
        yield unordered(reduce(split_out=3)), unordered(reduce(split_out=1))


def by_key():
    """Each key lies in one partition."""
    frame, ends = rows().set_index("key").sort_index(), [0, 4, 8, 10]
    return [frame.loc[:3], frame.loc[4:7], frame.loc[8:]], ends


@keeps("group_by_the_index_name", "Pass the index's name")
def the_name_of_the_index():
    parts, ends = by_key()
    frame = dd.from_map(lambda part: part, parts, divisions=ends).x
    both = [frame.groupby(e).apply(np.nanmax, meta=("x", float)) for e in (frame.index, "key")]
    assert list(map(shuffles, both)) == [True, False]
    yield tuple(each.compute().sort_index() for each in both)


@keeps("join_on_known_divisions", "give each table its divisions=")
def matching_partitions():
    parts, ends = by_key()
    frames = (dd.from_map(lambda part: part, parts, divisions=each) for each in (None, ends))
    both = [each.join(each.add_prefix("other_")) for each in frames]
    assert list(map(shuffles, both)) == [True, False]
    yield tuple(map(unordered, both))


@keeps("fold_instead_of_group", "foldby or frequencies")
def folded():
    names = db.from_sequence(["b", None, "a", "b", None, "b"], npartitions=3)
    grouped = {name: len(group) for name, group in names.groupby(lambda e: e, shuffle="tasks")}
    yield grouped, dict(names.frequencies())
    yield grouped, dict(names.foldby(lambda e: e, lambda n, _: n + 1, 0, lambda a, b: a + b, 0))


@keeps("pass_isin_an_array", "a NumPy array of the column's type")
def wanted_values():
    for column, wanted in (("x", [5.0, np.nan, 5.0, 1.0]), ("name", ["c", "a"])):
        yield tuple(table()[column].isin(each).compute() for each in (wanted, np.array(wanted)))


@keeps("skip_traversing", "traverse=False")
@keeps("make_the_task_once", "pure=True")
def wrapped_once():
    items, count = [3, None, 3, [1]], dask.delayed(len, pure=True)
    assert count(items).key == count(items).key
    yield dask.delayed(len)(items).compute(), count(dask.delayed(items, traverse=False)).compute()


@keeps("keep_the_array_lazy", 'dask="parallelized"')
@keeps("work_inside_the_chunks", 'dask="parallelized"')
def inside_the_chunks():
    options = {"input_core_dims": [["day"]], "kwargs": {"axis": -1}, "dask": "parallelized"}
    lazy = xr.apply_ufunc(np.nanmax, field((12, 2)), **options)
    yield np.nanmax(np.asarray(array()), axis=0), lazy.values


@keeps("group_within_each_chunk", "xr.map_blocks")
def groups_in_each_chunk():
    def means(x):
        return x.groupby("month").mean()

    x = field((12, 2)).assign_coords(month=("day", np.arange(12) * 5 % 3))
    yield means(x).values, xr.map_blocks(means, x, template=means(x).chunk(month=-1)).values


@keeps("ask_the_lazy_collection", "the lazy collection knows")
def shapes():
    yield (values().shape, values().dtype), (field().shape, field().dtype)


@keeps("avoid_the_file_lock", "lock=False")
def stored_with_no_lock():
    da.store(array(), target := np.zeros((12, 8)), lock=False)
    yield values(), target
