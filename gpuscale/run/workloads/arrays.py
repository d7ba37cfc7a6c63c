"""The array workloads. Dask's `array.backend` decides between NumPy and CuPy."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import dask
import dask.array as da
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpuscale.answers.copies import to_host
from gpuscale.run.workloads.source import Source


def read_block(path: str, columns: int, device: str) -> Any:
    if device == "gpu" and find_spec("cudf"):
        import cudf

        return cudf.read_parquet(path)["value"].to_cupy().reshape(-1, columns)
    with fsspec.open(path) if "://" in path else pa.OSFile(path) as file:
        values = pq.ParquetFile(file).read().column("value").to_numpy().reshape(-1, columns)
    if device == "gpu":
        import cupy

        return cupy.asarray(values)
    return values


def _matrix(source: Source, paths: tuple[str, ...]) -> Any:
    """The files stacked as blocks of rows."""
    assert source.recipe is not None
    rows, columns = source.recipe.rows // source.recipe.files, source.recipe.columns
    name = f"read_block-{dask.tokenize.tokenize(paths, source.device)}"
    graph = {(name, i, 0): (read_block, p, columns, source.device) for i, p in enumerate(paths)}
    meta = da.utils.meta_from_array(da.empty((0, 0), dtype="float64"))
    return da.Array(graph, name, ((rows,) * len(paths), (columns,)), meta=meta)


def _squares(source: Source) -> Iterator[Any]:
    """Square matrices in square tiles: one, or under weak scaling one for each copy."""
    assert source.recipe is not None
    files = source.recipe.files
    tile = 2 * source.recipe.rows // files
    for first in range(0, len(source.paths), files):
        yield _matrix(source, source.paths[first : first + files]).rechunk(tile, method="tasks")


def _computed(array: Any) -> np.ndarray:
    return array.map_blocks(to_host, meta=np.empty((0,) * array.ndim)).compute()


def matmul(source: Source) -> np.ndarray:
    """The column sums of A @ A."""
    return _computed(da.concatenate([(a @ a).sum(axis=0) for a in _squares(source)]))


def transpose_sum(source: Source) -> np.ndarray:
    """The column sums of A + A.T: little arithmetic, and most tiles change worker."""
    return _computed(da.concatenate([(a + a.T).sum(axis=0) for a in _squares(source)]))


def svd(source: Source) -> np.ndarray:
    """The singular values of a tall matrix."""
    return _computed(da.linalg.svd(_matrix(source, source.paths), coerce_signs=False)[1])


def gradient(block: Any, weights: np.ndarray) -> np.ndarray:
    """Logistic regression: predict the sign of a row's sum from the row."""
    labels = block.sum(axis=1) > 0
    predicted = 1 / (1 + np.exp(-(block @ np.asarray(weights, like=block))))
    return to_host((predicted - labels) @ block)


def train(source: Source, steps: int = 10) -> np.ndarray:
    """Data-parallel gradient descent: each step reduces the gradients of all blocks."""
    rows = _matrix(source, source.paths).persist()
    weights = np.zeros(rows.shape[1])
    blocks = rows.to_delayed(optimize_graph=False).ravel()  # Dask 2025.2 would lose the futures.
    for _ in range(steps):
        # One task adds them up: an array's tree of sums costs more than these few bytes do.
        total = dask.delayed(sum)([dask.delayed(gradient)(block, weights) for block in blocks])
        weights = weights - total.compute() / rows.shape[0]
    return weights
