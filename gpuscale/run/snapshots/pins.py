"""Finds, writes and checks the manifest of a snapshot."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from gpuscale.core.errors import GpuscaleError, InputError
from gpuscale.core.files.atomic import write_text
from gpuscale.core.files.places import cache_dir
from gpuscale.core.files.text import read_text
from gpuscale.core.snapshot import MANIFEST_FORMAT, Manifest
from gpuscale.privacy.secrets import REDACTED, redact
from gpuscale.run.snapshots.checks import differences, note_as_hashed
from gpuscale.run.snapshots.files import build_manifest, list_files

MANIFEST = "_manifest.json"
"""Inside a folder that gpuscale wrote. The underscore hides it from Parquet readers."""


def _normal(source: str) -> str:
    return source.rstrip("/") if "://" in source else os.path.abspath(os.path.expanduser(source))


def _pin_path(source: str) -> Path:
    name = hashlib.sha256(os.fsencode(_normal(source))).hexdigest()[:24]
    return cache_dir() / "pins" / f"{name}.json"


def read_manifest(path: Path) -> Manifest:
    text = read_text(path, "manifest", 2**30)
    try:
        version = json.loads(text)["format"]
        if version <= MANIFEST_FORMAT:
            manifest = Manifest.model_validate_json(text)
    except (ValueError, KeyError, TypeError, ValidationError, RecursionError):
        raise InputError(f"{path} is damaged, or not a manifest. Pin the data again.") from None
    if version > MANIFEST_FORMAT:
        raise InputError(f"{path} has the newer manifest format {version}. Upgrade gpuscale.")
    if manifest.root == ".":  # The folder can be moved with its manifest.
        folder = str(path.absolute().parent)
        return manifest.model_copy(update={"source": folder, "root": folder})
    return manifest


def seal(folder: Path, **fields: object) -> None:
    """Write the manifest of a folder that gpuscale made, inside it."""
    manifest = build_manifest(str(folder)).model_copy(update={"source": ".", "root": ".", **fields})
    write_text(folder / MANIFEST, manifest.model_dump_json(indent=1))


def pin(source: str, output: Path | None = None) -> tuple[Manifest, Path]:
    """Record the data as it is now: in `output`, or in the cache, where sweeps look for it."""
    listing = list_files(_normal(source))
    manifest, path = build_manifest(_normal(source), listing), output or _pin_path(source)
    where = {"source": manifest.source, "root": manifest.root}
    stored = manifest.model_copy(update=redact(where) if "://" in source else {})
    write_text(path, stored.model_dump_json(indent=1))
    note_as_hashed(manifest, listing)
    return manifest, path


def find_manifest(source: str) -> Manifest | None:
    """The manifest that `source` is, that was pinned for it, or that lies inside it."""
    candidates = [_pin_path(source), Path(source) / MANIFEST]
    if source.endswith(".json") and os.path.isfile(source):
        with open(source, "rb") as file:
            if b'"format"' in file.read(64):
                candidates.insert(0, Path(source))
    found = next((read_manifest(path) for path in candidates if os.path.isfile(path)), None)
    if found is None or REDACTED not in found.source:
        return found
    if "://" not in source:
        raise InputError(
            f"{source} does not store the secret in {found.source}. Give that URL itself."
        )
    return found.model_copy(update={"source": _normal(source), "root": list_files(source).root})


def require_unchanged(
    manifest: Manifest, fix: str, full: bool = False, say: Callable[[str], None] = lambda text: None
) -> None:
    if problems := differences(manifest, full, say):
        more = f"; and {len(problems) - 10} more" if len(problems) > 10 else ""
        raise GpuscaleError(
            f"The data at {redact(manifest.source)} is not as it was pinned "
            f"({'; '.join(problems[:10])}{more}). {fix}"
        )


def pinned(
    source: str, full: bool = False, say: Callable[[str], None] = lambda text: None
) -> Manifest:
    """Pins data on first use, and checks it on every later one. `say` hears of any hashing."""
    manifest = find_manifest(source)
    if manifest is None:
        say(f"Hashing {redact(source)}, to pin it")
        return pin(source)[0]
    fix = f"If that is intended, run: gpuscale snapshot pin '{redact(manifest.source)}'"
    require_unchanged(manifest, fix, full, say)
    return manifest
