"""Drops files from the operating system's page cache. Needs no privileges."""

import os


def can_evict() -> bool:
    return hasattr(os, "posix_fadvise")


def evict(paths: list[str]) -> None:
    for path in paths:
        file = os.open(path, os.O_RDONLY)
        try:
            os.fsync(file)  # Dirty pages would stay.
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(file)
