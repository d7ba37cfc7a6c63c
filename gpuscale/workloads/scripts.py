"""Runs a file as `python FILE ARGS` would. It imports nothing that a script might configure first."""

import contextlib
import os
import runpy
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gpuscale.model.errors import InputError

EXITED = "The script exited"


def checked_script(name: str | Path) -> Path:
    """Its absolute path. Raises InputError if it is not a file of Python."""
    file = Path(name).expanduser().absolute()
    if file.suffix == ".ipynb":
        raise InputError(f"{name} is a notebook. Put %%gpuscale at the top of a cell instead.")
    if not file.is_file():
        hint = " Give a function as --workload FILE.py:FUNCTION." * (".py:" in str(name))
        raise InputError(f"There is no script {name}.{hint}")
    try:
        compile(file.read_bytes(), str(file), "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{name} is not valid Python: {error}.") from None
    return file


@contextlib.contextmanager
def as_main(file: Path, arguments: Sequence[str]) -> Iterator[None]:
    """Gives the script its arguments and its folder; afterwards, undoes its changes to both."""
    argv, path, folder = sys.argv, list(sys.path), os.getcwd()
    sys.argv = [str(file), *arguments]
    sys.path.insert(0, str(file.resolve().parent))
    try:
        yield
    finally:
        sys.argv, sys.path[:] = argv, path
        os.chdir(folder)


def execute(file: Path, names: dict[str, Any] | None = None) -> dict[str, Any]:
    """Returns the script's globals, which keep its results alive. Only a clean exit is caught."""
    try:
        return runpy.run_path(str(file), names, "__main__")
    except SystemExit as leaving:
        if leaving.code not in (0, None):
            raise
        return {"exit": leaving}  # Its traceback holds the script's frames.


def exit_reason(leaving: SystemExit) -> str:
    if isinstance(leaving.code, int):
        return f"{EXITED} with status {leaving.code}."
    return f"{EXITED}: {leaving.code}"
