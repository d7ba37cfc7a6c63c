"""Lists and fingerprints the files of a snapshot, local or on any fsspec file system."""

import glob
import hashlib
import os
import posixpath
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from gpuscale.core.errors import InputError
from gpuscale.core.snapshot import DataFile, Manifest
from gpuscale.privacy.secrets import Secrets, redact

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
NO_TIME = "None"
_TIMES = ("mtime", "ETag", "etag", "LastModified", "last_modified", "updated", "created")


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


def holds(source: str, folder: Path) -> bool:
    """Whether files written in this folder would count as part of the data."""
    root, inside = Path(source).resolve(), folder.resolve()
    return (
        root.is_dir()
        and inside.is_relative_to(root)
        and not _hidden("/".join(inside.relative_to(root).parts))
    )


def _stamp(name: str, info: dict[str, Any], local: bool) -> tuple[int, str]:
    """A program can set a file's time of modification back, but not that of its last change."""
    if local:
        status = os.stat(name)
        return status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}"
    return info["size"], str(next(filter(None, map(info.get, _TIMES)), NO_TIME))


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
                stamps[relative] = _stamp(name, info, "file" in fs.protocol)
    except ImportError as error:
        raise InputError(f"Cannot read {redact(source)}: {error} (for S3, the s3 extra).") from None
    except Exception as error:  # Each file system has errors of its own.
        raise InputError(Secrets(source).redact(f"Cannot list {source}: {error}")) from None
    local = "file" in fs.protocol
    return Listing(fs, root if local else fs.unstrip_protocol(root), stamps)


def digest_of(listing: Listing, relative: str) -> str:
    with listing.fs.open(f"{listing.root}/{relative}", "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _describe(listing: Listing, relative: str, hashed: bool) -> tuple[DataFile, list[str] | None]:
    size, rows, groups, raw, columns = listing.stamps[relative][0], 0, 0, 0, None
    try:
        with listing.fs.open(f"{listing.root}/{relative}", "rb") as file:
            if size and (file.read(4) == b"PAR1" or relative.endswith(PARQUET_SUFFIXES)):
                parquet = pq.ParquetFile(file)
                footer, columns = parquet.metadata, parquet.schema_arrow.names
                rows, groups = footer.num_rows, footer.num_row_groups
                raw = sum(footer.row_group(index).total_byte_size for index in range(groups))
        digest = digest_of(listing, relative) if hashed else ""
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{redact(listing.root)}/{relative} is not readable Parquet: {error} Repair or remove it."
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


def build_manifest(source: str, listing: Listing | None = None, hashed: bool = True) -> Manifest:
    """Reads every byte, or else only footers. Raises InputError if there are no files."""
    listing = listing or list_files(source)
    if not listing.stamps:
        raise InputError(f"There are no files at {redact(source)}. Give a file, folder or glob.")
    with ThreadPoolExecutor() as pool:
        described = list(pool.map(lambda name: _describe(listing, name, hashed), listing.stamps))
    schemas = [columns for _, columns in described if columns is not None]
    return Manifest(
        source=source,
        root=listing.root,
        files=tuple(file for file, columns in described if columns is not None or not schemas),
        others=tuple(file.path for file, columns in described if columns is None and schemas),
        other_files=tuple(file for file, columns in described if columns is None and schemas),
        columns=tuple(next(filter(None, schemas), ())),
    )


def paths_of(manifest: Manifest) -> list[str]:
    return [f"{manifest.root}/{file.path}" for file in manifest.files]
