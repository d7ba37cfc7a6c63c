"""The dataframe workloads. Dask's `dataframe.backend` decides between pandas and cuDF."""

import glob
import math
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.utils import parse_bytes

from gpuscale.answers.copies import to_host
from gpuscale.run.workloads.source import Source


def _read_files(paths: list[str], device: str, columns: list[str] | None = None) -> Any:
    if device == "gpu":
        import cudf

        return cudf.read_parquet(paths, columns=columns, dataset_kwargs={"partitioning": None})
    import fsspec
    import pyarrow.parquet as pq

    fs, _ = fsspec.core.url_to_fs(paths[0])
    if "file" in fs.protocol:
        return pq.read_table(paths, columns=columns, partitioning=None).to_pandas()
    keys = [path.split("://", 1)[1] for path in paths]
    return pq.read_table(keys, columns=columns, filesystem=fs, partitioning=None).to_pandas()


def _splitting(source: Source, partition_size: str | int | None) -> dict[str, Any]:
    """Arguments that split large files. Given a blocksize, dask-cudf would merge small ones too."""
    if not partition_size:
        return {"blocksize": None, "split_row_groups": False}
    if source.device != "gpu":
        return {"blocksize": partition_size, "split_row_groups": "adaptive"}
    import fsspec
    import pyarrow.parquet as pq

    fs, path = fsspec.core.url_to_fs(source.paths[0])
    with fs.open(path) as file:
        footer = pq.read_metadata(file)
    sizes = [footer.row_group(index).total_byte_size for index in range(footer.num_row_groups)]
    groups = parse_bytes(partition_size) // max([*sizes, 1])
    return {"blocksize": None, "split_row_groups": max(groups, 1)}


def read(
    source: Source,
    columns: list[str] | None,
    partition_size: str | int | None,
    files_per_partition: int,
) -> Any:
    """One partition a file, unless asked otherwise: dask-cudf's default would merge files.

    Only the files' own columns are read. Arrow would guess a hive key's type for each file apart,
    which fails for a null key, and clashes with a column of the same name in the file.
    """
    paths = list(source.paths)
    # Dask takes a folder called "data [v2]" for a pattern, and a pattern follows no links.
    if files_per_partition > 1 or (not partition_size and any(map(glob.has_magic, paths))):
        starts = range(0, len(paths), files_per_partition)
        groups = [paths[start : start + files_per_partition] for start in starts]
        meta = _read_files(paths[:1], source.device, columns).head(0)
        return dd.from_map(
            _read_files,
            groups,
            args=[source.device],
            columns=columns,
            meta=meta,
            label="read_parquet",
            enforce_metadata=False,
        )
    return dd.read_parquet(
        [glob.escape(path) for path in paths],
        columns=columns,
        index=False,
        dataset={"partitioning": None},
        parquet_file_extension=None,
        **_splitting(source, partition_size),
    )


def _totals(part: Any) -> np.ndarray:
    """The row count, and the sum of all finite numbers. Every column has been decoded by now."""
    total = 0.0
    for name, dtype in part.dtypes.items():
        if getattr(dtype, "kind", "O") in "iuf":
            column = part[name].astype("float64") if dtype.kind != "f" else part[name]
            if not math.isfinite(value := float(column.sum())):
                value = float(column[column.abs() < math.inf].sum())
            total += value
    return np.array([[len(part), total]])


def _collect(frame: Any, summarise: Any) -> np.ndarray:
    """One small host row from each partition, in order."""
    return frame.map_partitions(summarise, meta=np.empty((0, 0))).compute()


def scan(
    source: Source, partition_size: str | int | None = None, files_per_partition: int = 1
) -> dict[str, float]:
    """Read every column of any Parquet; count the rows and sum the numbers."""
    # Converting would turn nested and decimal columns into their text.
    with dask.config.set({"dataframe.convert-string": False}):
        parts = _collect(read(source, None, partition_size, files_per_partition), _totals)
    if source.rows not in (None, rows := int(parts[:, 0].sum())):
        raise ValueError(f"Dask read {rows} rows, but the files hold {source.rows}")
    return {"rows": rows, "sum": float(parts[:, 1].sum())}


def groupby(
    source: Source,
    partition_size: str | int | None = None,
    files_per_partition: int = 1,
    split_out: int = 1,
) -> pd.DataFrame:
    """The sum of x and the mean of y for each key."""
    table = read(source, ["key", "x", "y"], partition_size, files_per_partition)
    result = table.groupby("key").agg({"x": "sum", "y": "mean"}, split_out=split_out)
    return to_host(result.compute())


def _products(part: Any) -> np.ndarray:
    return np.array([[len(part), float((part["x"] * part["y"]).sum())]])


def join(
    source: Source, partition_size: str | int | None = None, files_per_partition: int = 1
) -> dict[str, float]:
    """Join each row to the row that its `ref` names, shuffling both sides."""
    left = read(source, ["ref", "x"], partition_size, files_per_partition)
    right = read(source, ["id", "y"], partition_size, files_per_partition)
    parts = _collect(left.merge(right, left_on="ref", right_on="id", broadcast=False), _products)
    return {"rows": int(parts[:, 0].sum()), "sum": float(parts[:, 1].sum())}


def _ranked(part: Any) -> np.ndarray:
    y = part["y"].values
    return np.array([[len(y), float(y.sum()), float((y * np.arange(len(y), like=y)).sum())]])


def sort(
    source: Source, partition_size: str | int | None = None, files_per_partition: int = 1
) -> dict[str, float]:
    """Sort by x. The checksum weighs each y by its rank, so it holds only in the right order."""
    table = read(source, ["x", "y"], partition_size, files_per_partition)
    rows, sums, weighted = _collect(table.sort_values("x"), _ranked).T
    before = np.cumsum(rows) - rows
    return {
        "rows": int(rows.sum()),
        "checksum": float((weighted + before * sums).sum() / rows.sum()),
    }
