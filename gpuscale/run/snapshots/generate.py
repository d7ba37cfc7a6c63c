"""Writes seeded Parquet from a recipe, in parallel and in bounded memory."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from dask.utils import format_bytes
from filelock import FileLock

from gpuscale.capture.probes.threads import usable_cores
from gpuscale.config.settings import read_mapping, validated
from gpuscale.core.errors import InputError
from gpuscale.core.files.atomic import PARTIAL, atomically, remove
from gpuscale.core.files.places import cache_dir, find_shipped
from gpuscale.core.snapshot import TABLE_COLUMNS, Manifest, Recipe
from gpuscale.run.snapshots.checks import note_as_hashed
from gpuscale.run.snapshots.files import list_files
from gpuscale.run.snapshots.pins import MANIFEST, read_manifest, require_unchanged, seal

MEMORY_BUDGET = 2**31
"""For the row groups being written at one time; one is always allowed."""
MAX_GROUP_VALUES = 2**26


def load_recipe(name: str | Path) -> Recipe:
    path = find_shipped(name, "datasets", "recipe")
    return validated(Recipe, read_mapping(path, "recipe"), str(path))


def _row_group(recipe: Recipe, first: int, end: int) -> pa.Table:
    """Seeded by its first row, so the result does not depend on which thread writes it."""
    random, count = np.random.default_rng([recipe.seed, first]), end - first
    if recipe.kind == "matrix":
        return pa.table({"value": random.standard_normal(count * recipe.columns)})

    def skewed(limit: int) -> np.ndarray:
        return (random.random(count) ** (1 / (1 - recipe.skew)) * limit).astype("int64")

    columns = (
        np.arange(first, end),
        skewed(recipe.keys),
        skewed(recipe.rows),
        random.random(count),
        random.standard_normal(count),
    )
    return pa.table(dict(zip(TABLE_COLUMNS, columns, strict=True)))


def _write_file(recipe: Recipe, index: int, folder: Path) -> None:
    first, end = (each * recipe.rows // recipe.files for each in (index, index + 1))
    cuts = [first + (end - first) * k // recipe.row_groups for k in range(recipe.row_groups + 1)]
    with pq.ParquetWriter(
        folder / f"part-{index:07d}.parquet",
        _row_group(recipe, 0, 0).schema,
        compression=recipe.compression,
        use_dictionary=["key"],
    ) as writer:
        for start, stop in pairwise(cuts):
            writer.write_table(_row_group(recipe, start, stop), row_group_size=MAX_GROUP_VALUES)


def _generate(recipe: Recipe, copies: int, folder: Path) -> None:
    group_bytes = recipe.row_bytes * recipe.rows // (recipe.files * recipe.row_groups)
    if group_bytes > 8 * MAX_GROUP_VALUES:
        raise InputError(
            f"A row group would be {format_bytes(group_bytes)}; the limit is 512 MiB. "
            "Raise files or row_groups in the recipe."
        )
    needed, free = recipe.row_bytes * recipe.rows * copies, shutil.disk_usage(folder.parent).free
    if needed > free:
        raise InputError(
            f"The snapshot needs about {format_bytes(needed)}, but {folder.parent} has "
            f"{format_bytes(free)} free. Use a smaller recipe, or set GPUSCALE_CACHE."
        )
    threads = max(1, min(round(usable_cores()), MEMORY_BUDGET // (3 * group_bytes)))
    with atomically(folder) as partial:
        partial.mkdir()
        pool = ThreadPoolExecutor(threads)
        try:
            list(pool.map(lambda i: _write_file(recipe, i, partial), range(recipe.files * copies)))
        finally:
            pool.shutdown(cancel_futures=True)
        seal(partial, recipe=recipe, copies=copies)


def cached_folder(recipe: Recipe, copies: int = 1) -> Path:
    digest = hashlib.sha256(f"{recipe.model_dump_json()}{copies}".encode()).hexdigest()
    return cache_dir() / "snapshots" / f"{recipe.shape}-{digest[:16]}"


def make(recipe: Recipe, copies: int = 1, out: Path | None = None, full: bool = False) -> Manifest:
    """Make the snapshot, or verify and reuse it. Of two processes, the second waits and reuses."""
    folder = (out or cached_folder(recipe, copies)).absolute()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_name(f".{folder.name}.lock")).acquire()
    except OSError as error:
        raise InputError(f"Cannot write to {folder.parent}: {error.strerror}.") from None
    with lock:
        if (folder / MANIFEST).exists():
            manifest = read_manifest(folder / MANIFEST)
            if (manifest.recipe, manifest.copies) != (recipe, copies):
                raise InputError(f"{folder} holds another snapshot. Choose another --out.")
            require_unchanged(manifest, "Delete that folder to have it made again.", full)
            return manifest
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not an empty folder. Choose another --out.")
        for leftover in folder.parent.glob(f"{PARTIAL}{folder.name}-" + "?" * 8):
            remove(leftover)
        _generate(recipe, copies, folder)
        manifest = read_manifest(folder / MANIFEST)
        note_as_hashed(manifest, list_files(manifest.source))
    return manifest
