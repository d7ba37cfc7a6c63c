"""Where shipped files and the cache are."""

import os
from pathlib import Path

from platformdirs.unix import Unix

from gpuscale.core.errors import InputError


def cache_dir() -> Path:
    """Generated snapshots, pins and calibrations."""
    if own := os.environ.get("GPUSCALE_CACHE"):
        return Path(own).absolute()
    return Unix("gpuscale").user_cache_path  # Also on macOS, where data may be pinned there.


def shipped_dir(folder: str) -> Path:
    """`configs` or `datasets`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parents[2]
    inside = package / "shipped" / folder
    return inside if inside.is_dir() else package.parent / folder


def find_shipped(name: str | Path, folder: str, what: str) -> Path:
    """A file of the user's, or else the shipped one of that name."""
    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return path
    shipped = {each.stem: each for each in sorted(shipped_dir(folder).glob("*.yaml"))}
    if path.stem in shipped and str(path.parent) in (".", folder):
        return shipped[path.stem]
    raise InputError(
        f"There is no {what} {name}. Give a YAML file, or one of: {', '.join(shipped)}."
    )
