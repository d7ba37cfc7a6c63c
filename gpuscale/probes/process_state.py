"""A worker's folder, import path and environment."""

import os
import sys
from typing import Any


def take_on(folder: str, import_path: list[str], variables: dict[str, str | None]) -> None:
    """What it would have inherited, had a script started it."""
    os.chdir(folder)
    sys.path[:0] = [each for each in import_path if each not in sys.path]
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def where() -> str:
    return os.getcwd()


def return_to(folders: dict[str, str], dask_worker: Any) -> int:
    """Go to this worker's folder, or another's if it joined later. Returns its process id."""
    os.chdir(folders.get(dask_worker.address) or next(iter(folders.values())))
    return os.getpid()
