"""A worker's folder."""

import os
from typing import Any

RUNS_USERS_CODE = "_GPUSCALE_USERS_CODE"
"""Set in a local worker that must end as an interpreter does, though that takes longer."""


def where() -> str:
    return os.getcwd()


def return_to(folders: dict[str, str], dask_worker: Any) -> int:
    """Go to this worker's folder, or another's if it joined later. Returns its process id."""
    os.chdir(folders.get(dask_worker.address) or next(iter(folders.values())))
    return os.getpid()
