"""Keeps a revision, which runs in a mirror of the checkout, from writing through the mirror's links."""

import os
import re
import sys
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_DASKS_OWN = re.compile(r"/dask-\w+-space")


def _changed(event: str, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The paths that the event changes."""
    if event == "open":
        return arguments[:1] if arguments[2] & _WRITING else ()
    if event in ("os.truncate", "shutil.rmtree", "os.mkdir", "os.remove", "os.rmdir"):
        return arguments[:1]
    return arguments[:2] if event == "os.rename" else ()


def protect(checkout: str, mirror: str, copies: str) -> None:
    """A path that the job is given in full is the same for both forms, and is let through."""

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        for given in _changed(event, arguments):
            path = "" if isinstance(given, int) else os.fsdecode(given)
            if not path or (os.path.isabs(path) and not path.startswith(mirror + os.sep)):
                continue
            if event in ("os.remove", "os.rmdir") and arguments[1] != -1:
                continue  # It is relative to an open folder, as inside `rmtree`.
            real = os.path.realpath(path).replace(copies, checkout, 1)
            theirs = real.startswith(checkout + os.sep) and not real.startswith(mirror + os.sep)
            if theirs and not _DASKS_OWN.search(real):
                raise PermissionError(
                    f"The revision would change {real}, which is in your checkout. Move that away, "
                    "or give two scripts in place of --base."
                )

    sys.addaudithook(refuse)
