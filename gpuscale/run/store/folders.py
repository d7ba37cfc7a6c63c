"""Where a new run goes."""

import os
import uuid
from datetime import datetime
from pathlib import Path

from gpuscale.core.errors import InputError
from gpuscale.core.files.atomic import PARTIAL

LOCK, UNRECORDED = ".lock", "unrecorded.json"
RUNS = Path("gpuscale-runs")


def new_folder(kind: str = "sweep") -> Path:
    return RUNS / f"{kind}-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"


def _is_ours(name: str) -> bool:
    return name in (LOCK, UNRECORDED) or name.startswith(PARTIAL)


def require_unused(folder: Path) -> None:
    """Raises InputError unless the folder is new or empty."""
    if (folder / "run.json").exists():
        raise InputError(
            f"{folder} already holds a run. Choose another --out, or continue it with --resume."
        )
    if folder.exists() and (
        not folder.is_dir() or any(not _is_ours(each.name) for each in folder.iterdir())
    ):
        raise InputError(f"{folder} is not an empty folder. Choose another --out.")


def unused_folder(out: str | Path | None, kind: str) -> Path:
    """For a run that is stored when it ends: what would stop that raises InputError now."""
    folder = Path(out).expanduser() if out else new_folder(kind)
    if (folder / "run.json").exists():
        raise InputError(f"{folder} already holds a run. Choose another --out.")
    require_unused(folder)
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"Cannot store the run in {folder}: {existing} is not a writable folder.")
    return folder
