"""Writes that either happen whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from gpuscale.core.errors import GpuscaleError

PARTIAL = ".partial-"


def _flush(path: Path) -> None:
    if path.is_dir():
        for inner in path.iterdir():
            _flush(inner)
    else:
        with open(path, "rb+") as file:
            os.fsync(file.fileno())


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            path.unlink()


@contextlib.contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yields a path at which to make a file or folder; it then takes the target's place.

    Raises GpuscaleError, leaving nothing behind, if the disk is full or not writable.
    """
    partial = target.with_name(f"{PARTIAL}{target.name}-{uuid.uuid4().hex[:8]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        _flush(partial)
        os.replace(partial, target)
    except OSError as error:
        raise GpuscaleError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        remove(partial)


def write_text(target: Path, text: str) -> None:
    if target.exists() and not target.is_file() and not target.is_dir():  # Such as /dev/stdout.
        target.write_text(text, encoding="utf-8")
        return
    with atomically(target) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")
