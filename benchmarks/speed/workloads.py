"""Each built-in workload against the same result in plain Dask, and with no Dask at all."""

import gc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from benchmarks.speed.pairs import Cost, rotate, row, timed
from gpuscale.capture.probes.resets import forget_plans
from gpuscale.run.snapshots.files import paths_of
from gpuscale.run.snapshots.generate import load_recipe, make
from gpuscale.run.workloads.catalogue import BUILTINS
from gpuscale.run.workloads.jobs import find_job, load_job
from gpuscale.run.workloads.source import Source

RECIPES = {"table": "table-tiny", "square": "square-small", "tall": "tall-small"}


def _values(path: str, columns: int) -> np.ndarray:
    return pq.ParquetFile(path).read()["value"].to_numpy().reshape(-1, columns)


def _gradient(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (1 / (1 + np.exp(-(rows @ weights))) - (rows.sum(axis=1) > 0)) @ rows


def _frames(name: str, paths: list[str], read: Callable[..., Any]) -> Any:
    if name == "scan":
        return read(paths).sum()
    if name == "groupby":
        return read(paths, columns=["key", "x", "y"]).groupby("key").agg({"x": "sum", "y": "mean"})
    if name == "join":
        left, right = read(paths, columns=["ref", "x"]), read(paths, columns=["id", "y"])
        both = left.merge(right, left_on="ref", right_on="id")
        return (both["x"] * both["y"]).sum()
    ordered = read(paths, columns=["x", "y"]).sort_values("x")
    return ordered.map_partitions(len) if read is dd.read_parquet else ordered


def plain(name: str, source: Source, use_dask: bool) -> Any:
    recipe, paths = source.recipe, list(source.paths)
    assert recipe is not None
    if recipe.kind == "table":
        return dask.compute(_frames(name, paths, dd.read_parquet if use_dask else pd.read_parquet))
    blocks = [(dask.delayed(_values) if use_dask else _values)(p, recipe.columns) for p in paths]
    if name == "train":
        blocks, weights = dask.persist(*blocks), np.zeros(recipe.columns)
        step = dask.delayed(_gradient) if use_dask else _gradient
        for _ in range(10):
            weights = weights - sum(dask.compute(*(step(b, weights) for b in blocks))) / recipe.rows
        return weights
    shape = (recipe.rows // recipe.files, recipe.columns)
    matrix = np.concatenate([da.from_delayed(b, shape, float) if use_dask else b for b in blocks])
    if name == "svd":
        return da.linalg.svd(matrix)[1].compute() if use_dask else np.linalg.svdvals(matrix)
    matrix = matrix.rechunk(2 * shape[0]) if use_dask else matrix
    return dask.compute((matrix @ matrix if name == "matmul" else matrix + matrix.T).sum(axis=0))


def _cost(job: Callable[[], Any]) -> Cost:
    forget_plans()
    gc.collect()
    with threadpool_limits(1), timed() as cost:
        job()
    return cost


def workload_rows(pairs: int) -> Iterator[tuple[str, ...]]:
    """Run with a one-worker cluster as the default client."""
    for name, builtin in BUILTINS.items():
        manifest = make(load_recipe(RECIPES[builtin.shape]))
        source = Source(tuple(paths_of(manifest)), "cpu", manifest.recipe)
        jobs = {
            "ours": partial(load_job(find_job(name)), source),
            "plain Dask": partial(plain, name, source, True),
            "no Dask": partial(plain, name, source, False),
        }
        sides = {label: partial(_cost, job) for label, job in jobs.items()}
        rotate(sides, 1)
        costs = rotate(sides, pairs)
        for label, target in (("plain Dask", 1.05), ("no Dask", None)):
            yield row(f"{name}, against {label}", costs["ours"], costs[label], target)
