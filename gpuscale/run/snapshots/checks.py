"""Checks that pinned data is unchanged: in full, or by the files' sizes, times and Parquet footers."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpuscale.core.errors import GpuscaleError
from gpuscale.core.files.atomic import write_text
from gpuscale.core.files.places import cache_dir
from gpuscale.core.snapshot import DataFile, Manifest
from gpuscale.run.snapshots.files import NO_TIME, Listing, digest_of, list_files

MOST_FOOTER_BYTES = 2**22


def _footer_digest(listing: Listing, relative: str) -> str:
    """Empty if the file does not end as Parquet does."""
    path, size = f"{listing.root}/{relative}", listing.stamps[relative][0]

    def last(count: int) -> bytes:
        if "://" in listing.root:
            return listing.fs.cat_file(path, start=size - count, end=size)
        with open(path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), count, size - count)

    if size < 12 or (end := last(8))[4:] != b"PAR1":
        return ""
    length = min(int.from_bytes(end[:4], "little") + 8, size, MOST_FOOTER_BYTES)
    return hashlib.sha256(last(length)).hexdigest()[:16]


def _stamps(listing: Listing, names: list[str]) -> dict[str, str]:
    """A file with neither a time nor a footer has none, and so is always hashed."""

    def stamp(name: str) -> str:
        (size, time), footer = listing.stamps[name], _footer_digest(listing, name)
        return f"{size} {time} {footer}" if footer or time != NO_TIME else ""

    with ThreadPoolExecutor(32) as pool:  # Threads pay only where each read is a request.
        stamps = (pool.map if "://" in listing.root else map)(stamp, names)
        return {name: each for name, each in zip(names, stamps, strict=True) if each}


def _stamps_path(manifest: Manifest) -> Path:
    """In the cache, not the manifest: a copy of the data has the same hashes, but other times."""
    name = hashlib.sha256(os.fsencode(f"{manifest.root}\0{manifest.digest}")).hexdigest()[:24]
    return cache_dir() / "stamps" / f"{name}.json"


def _keep(manifest: Manifest, stamps: dict[str, str]) -> None:
    with contextlib.suppress(GpuscaleError):  # Without them, the next check only takes longer.
        write_text(_stamps_path(manifest), json.dumps(stamps))


def note_as_hashed(manifest: Manifest, listing: Listing) -> None:
    """`listing` is from before the hashing, so a file that was written to meanwhile is hashed again."""
    _keep(
        manifest, _stamps(listing, [file.path for file in (*manifest.files, *manifest.other_files)])
    )


def differences(
    manifest: Manifest, full: bool = True, say: Callable[[str], None] = lambda text: None
) -> list[str]:
    """Each changed, missing or extra file.

    Unless `full` is set, a file is hashed only if its size, times or footer are not those that it had
    when it was last hashed. So a file that was only touched or copied is still accepted.
    """
    listing, hashed = list_files(manifest.source), dict[str, str]()
    sizes = {name: size for name, (size, _) in listing.stamps.items()}
    pinned = (*manifest.files, *manifest.other_files)
    alike = [file for file in pinned if sizes.get(file.path) == file.bytes]
    stamps = _stamps(listing, [file.path for file in alike])
    with contextlib.suppress(OSError, ValueError):
        hashed = {} if full else json.loads(_stamps_path(manifest).read_bytes())
    doubted = [file for file in alike if stamps.get(file.path, "") != hashed.get(file.path)]

    def has_changed(file: DataFile) -> bool:
        return digest_of(listing, file.path) != file.sha256

    same = {file.path for file in alike}
    if doubted:
        say(f"Hashing {len(doubted):,} of the data's {len(pinned):,} files")
        with ThreadPoolExecutor() as pool:
            same -= {
                f.path
                for f, bad in zip(doubted, pool.map(has_changed, doubted), strict=True)
                if bad
            }
        _keep(manifest, {name: stamp for name, stamp in stamps.items() if name in same})
    known = {*(file.path for file in manifest.files), *manifest.others}
    return [
        *(
            f"{'changed' if f.path in sizes else 'missing'}: {f.path}"
            for f in pinned
            if f.path not in same
        ),
        *(f"extra: {name}" for name in sizes if name not in known),
    ]
