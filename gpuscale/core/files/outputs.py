"""Refuses to write a result over anything that it was made from."""

import contextlib
import fnmatch
import os
from collections.abc import Iterable
from pathlib import Path

from gpuscale.core.errors import InputError


def _is_part_of(file: Path, source: str) -> bool:
    """Of a run folder, only what the run needs counts: a page or an export there may be replaced."""
    given = Path(os.path.abspath(os.path.expanduser(source)))
    if given.is_dir():
        data = not (given / "run.json").exists() and not file.name.startswith(("_", "."))
        return data and given.resolve() in file.resolve().parents
    if given.exists():
        return given.samefile(file)
    return any(fnmatch.fnmatch(str(each), str(given)) for each in (file, *file.parents))


def require_no_input(output: str | Path, inputs: Iterable[object]) -> None:
    """Raises InputError. `inputs` are files, folders and globs; anything else in it is passed over."""
    file = Path(os.path.abspath(output))
    real = file.resolve()
    runs = [each.parent for each in (real, *real.parents) if each.name in ("run.json", "trials")]
    if run := next((each for each in runs if (each / "run.json").exists()), None):
        raise InputError(f"{output} is part of the run {run}. Write to another file.")
    if not file.is_file():
        return
    for source in (os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike)):
        replaced = False
        with contextlib.suppress(OSError, ValueError):  # Any text may be among them.
            replaced = bool(source) and _is_part_of(file, source)
        if replaced:
            raise InputError(
                f"{output} is an input, and would be overwritten. Write to another file."
            )
