"""Stores a snapshot's rows in another layout, in a new place, and proves that they are the same."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from gpuscale.core.errors import GpuscaleError, InputError
from gpuscale.core.files.atomic import atomically
from gpuscale.core.snapshot import Layout, Manifest
from gpuscale.privacy.secrets import redact
from gpuscale.run.snapshots.files import list_files
from gpuscale.run.snapshots.pins import MANIFEST, pin, read_manifest, seal
from gpuscale.run.snapshots.tables import tables_in

MAX_PARTITIONS = 4096
IN_ORDER = (
    {"preserve_order": True} if int(pa.__version__.split(".")[0]) >= 21 else {"use_threads": False}
)
"""Before Arrow 21, only a single thread keeps the rows in order."""


def _batches(dataset: Any, **options: Any) -> Iterator[pa.RecordBatch]:
    return dataset.to_batches(batch_readahead=1, fragment_readahead=2, **options)


def _columns(manifest: Manifest) -> dict[str, frozenset[str]]:
    """By file. Raises InputError if the files alone do not hold the rows."""
    fs, base = fsspec.core.url_to_fs(manifest.root)
    if any(fs.exists(f"{base}/{log}") for log in ("_delta_log", ".hoodie")):
        raise InputError(
            f"{redact(manifest.source)} has a transaction log, so its files may hold rows that were "
            "deleted. Export the table as plain Parquet first."
        )
    columns = {}
    for file in manifest.files:
        schema = pq.read_schema(
            f"{base}/{file.path}", filesystem=None if "file" in fs.protocol else fs
        )
        for index in (schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index.get("name") is not None:
                raise InputError(
                    f"{file.path} keeps its index {index['name']!r} as a range and not as a column, so a "
                    "rewrite would lose it. Save it with to_parquet(index=True) first."
                )
        columns[file.path] = frozenset(schema.names)
    return columns


def tables_of(manifest: Manifest) -> dict[str, list[str]]:
    """The files of each table, by its folder in a rewrite. That of a sole table is ""."""
    return tables_in(_columns(manifest))


def _partitioning(paths: list[str], columns: frozenset[str]) -> Any:
    """Polars keeps a hive key in the files too, where its type is known rather than guessed.

    Nor is it guessed if it has values such as 01234, which a number would not keep.
    """
    keys = [folder.partition("=")[0] for folder in paths[0].split("/")[:-1] if "=" in folder]
    if set(keys).isdisjoint(columns) and not any(re.search(r"=0\d+/", path) for path in paths):
        return "hive"
    others = [(key, pa.string()) for key in keys if key not in columns]
    return ds.partitioning(pa.schema(others), flavor="hive")


def _dataset(root: str, names: list[str], partitioning: Any) -> Any:
    """With the columns of all files, and INT96 times in a unit that loses nothing."""
    fs, base = fsspec.core.url_to_fs(root)

    def opened(unit: str, schema: pa.Schema | None = None) -> Any:
        return ds.dataset(
            [f"{base}/{name}" for name in names],
            schema=schema,
            format=ds.ParquetFileFormat(coerce_int96_timestamp_unit=unit),
            filesystem=None if "file" in fs.protocol else fs,
            partitioning=partitioning,
            partition_base_dir=base,
        )

    def whole(unit: str) -> Any:
        first = opened(unit)
        schemas = [first.schema, *(each.physical_schema for each in first.get_fragments())]
        return opened(unit, pa.unify_schemas(schemas, promote_options="permissive"))

    fine = whole("ns")
    if "timestamp[ns" not in fine.schema.to_string():
        return fine
    # Nanoseconds overflow outside 1677-2262, where Spark's microseconds do not.
    coarse = whole("us")
    legacy = [f.name for f in fine.schema if f.type != coarse.schema.field(f.name).type]
    for batch in _batches(coarse, columns=legacy) if legacy else ():
        try:
            batch.cast(pa.schema([fine.schema.field(name) for name in legacy]))
        except pa.ArrowInvalid:
            return coarse
    return fine


def _hashes(column: pa.Array) -> np.ndarray:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        values = pc.fill_null(column, 0).to_numpy()
    elif pa.types.is_timestamp(column.type):
        values = pc.fill_null(column.cast("int64"), 0).to_numpy()
    else:
        values = np.array([repr(each) for each in column.to_pylist()], dtype=object)
    nulls = column.is_null().to_numpy(zero_copy_only=False).astype("uint64")
    return pd.util.hash_array(values) + nulls


def row_fingerprint(dataset: Any, columns: list[str]) -> tuple[int, int]:
    """The row count, and a sum of row hashes that no order or split of the rows changes."""
    rows = total = 0
    for batch in _batches(dataset, columns=columns):
        hashes = np.zeros(len(batch), dtype="uint64")
        for column in batch.columns:
            hashes = pd.util.hash_array(hashes ^ _hashes(column))
        rows, total = rows + len(batch), (total + int(hashes.sum())) % 2**64
    return rows, total


def _write(source: Any, rows: int, layout: Layout, target: str) -> None:
    key, partitioning = layout.partition_by, None
    if key in source.schema.names:
        partitioning = ds.partitioning(pa.schema([source.schema.field(key)]), flavor="hive")
    fs, base = fsspec.core.url_to_fs(target)
    per_file = max(math.ceil(rows / layout.files), 1)
    per_group = min(layout.row_group_rows, per_file)
    form = ds.ParquetFileFormat()
    ds.write_dataset(
        pa.RecordBatchReader.from_batches(source.schema, _batches(source)),
        base,
        filesystem=None if "file" in fs.protocol else fs,
        format=form,
        file_options=form.make_write_options(compression=layout.compression),
        partitioning=partitioning,
        max_partitions=MAX_PARTITIONS,
        max_rows_per_file=per_file,
        min_rows_per_group=per_group,
        max_rows_per_group=per_group,
        **IN_ORDER,
    )
    if not rows:  # Arrow writes no file then, and the table would be lost.
        fs.makedirs(base, exist_ok=True)
        pq.write_table(source.schema.empty_table(), f"{base}/part-0.parquet", filesystem=fs)
        return
    columns = source.schema.names
    written = _dataset(target, list(list_files(target).stamps), partitioning)
    if row_fingerprint(written, columns) != row_fingerprint(source, columns):
        raise GpuscaleError("The rewritten rows differ from the original's, which is untouched.")


def _write_tables(manifest: Manifest, layout: Layout, target: str) -> None:
    """`files` counts for each table, and `partition_by` for those that have that column."""
    columns, rows = _columns(manifest), {file.path: file.rows for file in manifest.files}
    tables = tables_in(columns)
    sources = {
        name: _dataset(manifest.root, paths, _partitioning(paths, columns[paths[0]]))
        for name, paths in tables.items()
    }
    names = list(dict.fromkeys(name for source in sources.values() for name in source.schema.names))
    if layout.partition_by and layout.partition_by not in names:
        raise InputError(f"partition_by is {layout.partition_by!r}, but the columns are {names}.")
    for name, source in sources.items():
        _write(
            source, sum(map(rows.__getitem__, tables[name])), layout, f"{target}/{name}".rstrip("/")
        )


def rewrite(manifest: Manifest, layout: Layout, target: str) -> Manifest:
    """`target` is a new or empty folder or URL. The original is only read."""
    if not any(file.rows for file in manifest.files):
        raise InputError(f"{redact(manifest.source)} holds no Parquet rows to rewrite.")
    local = "://" not in target
    target = str(Path(target).expanduser().absolute()) if local else target.rstrip("/")
    inside = manifest.source == manifest.root and f"{target}/".startswith(f"{manifest.root}/")
    if inside or list_files(target).stamps:
        raise InputError(f"{target} should be a new folder outside the data. Choose another.")
    try:
        if not local:
            _write_tables(manifest, layout, target)
            return pin(target)[0]
        with atomically(Path(target)) as partial:
            _write_tables(manifest, layout, str(partial))
            seal(partial)
    except pa.ArrowException as error:
        raise InputError(
            f"Cannot rewrite {redact(manifest.source)} as {layout!r}: {error}"
        ) from None
    return read_manifest(Path(target, MANIFEST))
