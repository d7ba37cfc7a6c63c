"""Lists and fingerprints the files of a snapshot, local or on any fsspec file system."""

import glob
import hashlib
import os
import posixpath
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from gpuscale.model.errors import InputError
from gpuscale.model.snapshot import DataFile, Manifest
from gpuscale.store.secrets import redact

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


@dataclass(frozen=True)
class Listing:
    fs: Any
    root: str
    """With its protocol, unless local."""
    stamps: dict[str, tuple[int, str]]
    """Size and modification mark, by path relative to the root."""


def _hidden(relative: str) -> bool:
    """As for Spark and Arrow: `_SUCCESS`, `.crc` files and `_temporary/`, but not `_day=1/`."""
    return any(
        p.startswith(".") or (p.startswith("_") and "=" not in p) for p in relative.split("/")
    )


def list_files(source: str) -> Listing:
    """The files in a folder, matching a glob, or the one file. May be empty."""
    try:
        fs, path = fsspec.core.url_to_fs(source)
        fs.invalidate_cache()
        path = path.rstrip("/") or "/"
        if fs.isdir(path):
            root, found = path, fs.find(path, detail=True)
        elif fs.exists(path):
            root, found = posixpath.dirname(path), {path: fs.info(path)}
        else:
            root, found = posixpath.dirname(path), {}
            while glob.has_magic(root) and not fs.isdir(root):
                root = posixpath.dirname(root)
            for name, info in fs.glob(glob.escape(root) + path[len(root) :], detail=True).items():
                found |= fs.find(name, detail=True) if info["type"] == "directory" else {name: info}
        stamps: dict[str, tuple[int, str]] = {}
        for name, info in sorted(found.items()):
            relative = posixpath.relpath(name, root)
            if info.get("islink") and os.path.isdir(name):
                inner = list_files(name + "/.").stamps
                stamps |= {f"{relative}/{key}": value for key, value in inner.items()}
            elif name == path or not _hidden(relative):
                size = os.path.getsize(name) if info.get("islink") else info["size"]
                stamps[relative] = (size, str(info.get("mtime") or info.get("ETag")))
    except ImportError as error:
        raise InputError(f"Cannot read {redact(source)}: {error} (for S3, the s3 extra).") from None
    except Exception as error:  # Each file system has errors of its own.
        raise InputError(f"Cannot list {redact(source)}: {error}") from None
    local = "file" in fs.protocol
    return Listing(fs, root if local else fs.unstrip_protocol(root), stamps)


def digest_of(listing: Listing, relative: str) -> str:
    with listing.fs.open(f"{listing.root}/{relative}", "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _describe(listing: Listing, relative: str) -> tuple[DataFile, list[str] | None]:
    size, rows, groups, raw, columns = listing.stamps[relative][0], 0, 0, 0, None
    try:
        with listing.fs.open(f"{listing.root}/{relative}", "rb") as file:
            if size and (file.read(4) == b"PAR1" or relative.endswith(PARQUET_SUFFIXES)):
                parquet = pq.ParquetFile(file)
                footer, columns = parquet.metadata, parquet.schema_arrow.names
                rows, groups = footer.num_rows, footer.num_row_groups
                raw = sum(footer.row_group(index).total_byte_size for index in range(groups))
        digest = digest_of(listing, relative)
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{listing.root}/{relative} is not readable Parquet: {error} Repair or remove it."
        ) from None
    described = DataFile(
        path=relative,
        bytes=size,
        sha256=digest,
        rows=rows,
        row_groups=groups,
        uncompressed_bytes=raw,
    )
    return described, columns


def build_manifest(source: str) -> Manifest:
    """Reads every byte and changes none. Raises InputError if there are no files."""
    listing = list_files(source)
    if not listing.stamps:
        raise InputError(f"There are no files at {redact(source)}. Give a file, folder or glob.")
    with ThreadPoolExecutor() as pool:
        described = list(pool.map(lambda name: _describe(listing, name), listing.stamps))
    schemas = [columns for _, columns in described if columns is not None]
    return Manifest(
        source=source,
        root=listing.root,
        files=tuple(file for file, columns in described if columns is not None or not schemas),
        others=tuple(file.path for file, columns in described if columns is None and schemas),
        columns=tuple(next(filter(None, schemas), ())),
    )


def differences(manifest: Manifest) -> list[str]:
    """Each changed, missing or extra file. Content is hashed: size and time can lie."""
    listing = list_files(manifest.source)
    pinned = {file.path: file for file in manifest.files}

    def problem(file: DataFile) -> str | None:
        if file.path not in listing.stamps:
            return f"missing: {file.path}"
        same_size = listing.stamps[file.path][0] == file.bytes
        same = same_size and digest_of(listing, file.path) == file.sha256
        return None if same else f"changed: {file.path}"

    with ThreadPoolExecutor() as pool:
        problems = list(filter(None, pool.map(problem, pinned.values())))
    known = {*pinned, *manifest.others}
    return problems + [f"extra: {name}" for name in listing.stamps if name not in known]


def paths_of(manifest: Manifest) -> list[str]:
    return [f"{manifest.root}/{file.path}" for file in manifest.files]
