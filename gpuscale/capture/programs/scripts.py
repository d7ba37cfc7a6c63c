"""Finds what Python is to run: a file, a console script or a package. It imports none of them."""

import importlib.util
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from gpuscale.core.errors import InputError

EXITED = "The script exited"
_ENTRY_POINT = re.compile(
    rb"^ *from (\w+)[\w.]* import (\w+)$.*sys\.exit\(\2[\w.]*\(\)\)", re.M | re.S
)
"""What pip and uv write for a console script."""
_INTERPRETER = re.compile(rb"#!(?:/bin/sh\n.{0,12}?)?(/[^\n'\"]*)/python[\d.]*\b")


class Program(NamedTuple):
    name: str
    words: tuple[str, ...]
    """What follows `python`, before the program's own arguments."""
    root: str
    """The folder that Python puts first on its import path."""
    packages: tuple[str, ...]
    """Those whose lines are the user's, wherever they are installed."""

    @property
    def file(self) -> Path | None:
        """None for a module."""
        return None if self.words[0] == "-m" else Path(self.words[0]).absolute()


def sources_of(package: str, root: str) -> list[Path] | None:
    """The files of a package or module, as Python would find it from `root`. None if it would not."""
    top, *inner = package.split(".")
    if not all(map(str.isidentifier, (top, *inner))):
        return None
    if not (spec := PathFinder.find_spec(top, [root, *sys.path]) or importlib.util.find_spec(top)):
        return None
    bases = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    files = [file for base in bases for file in (base.with_suffix(".py"), *base.rglob("*.py"))]
    return sorted(file for file in files or [Path(spec.origin or "")] if file.is_file()) or None


def checked_packages(own: Sequence[str], root: str) -> tuple[str, ...]:
    for package in own:
        if not sources_of(package, root):
            raise InputError(
                f"--own names {package!r}, which is not installed. Give the name that you import."
            )
    return tuple(own)


def _console_script(name: str) -> str | None:
    """This Python's own comes first, also if its environment is not activated."""
    if os.sep in name:
        return None
    if own := shutil.which(name, path=sysconfig.get_path("scripts")):
        return own
    if found := shutil.which(name):
        with open(found, "rb") as file:
            start = file.read(1024)
        if not (start.startswith(b"#!") and b"python" in b"".join(start.split(b"\n")[:2])):
            raise InputError(f"{found} is not a Python program. Give a script, or -m PACKAGE.")
        theirs = _INTERPRETER.match(start)
        if theirs and os.fsdecode(theirs[1]) != os.path.dirname(sys.executable):
            raise InputError(
                f"{found} belongs to the Python in {os.fsdecode(theirs[1])}. Install gpuscale "
                "in that environment, and run it from there."
            )
    return found


def script_program(name: str, own: Sequence[str] = ()) -> Program:
    """A file, or a console script. Raises InputError if there is neither."""
    if name.endswith(".ipynb"):
        raise InputError(f"{name} is a notebook. Put %%gpuscale at the top of a cell instead.")
    path = os.path.expanduser(name)
    if not (os.path.isfile(path) or Path(path, "__main__.py").is_file()):
        if not (found := _console_script(name)):
            hint = " Give a function as --workload FILE.py:FUNCTION." * (".py:" in name)
            hint += " Give a package as --module PACKAGE." * bool(sources_of(name, os.getcwd()))
            raise InputError(f"There is no script {name}.{hint}")
        path = found
    file = Path(path).absolute()
    root = str(file if file.is_dir() else file.parent)
    entry = file.is_file() and not file.suffix and _ENTRY_POINT.search(file.read_bytes())
    packages = (entry[1].decode(),) if entry else ("__main__",)
    path = os.path.join(".", path) if path.startswith("-") else path
    return Program(file.name, (path,), root, packages + checked_packages(own, root))


def module_program(name: str, own: Sequence[str] = ()) -> Program:
    """What `python -m NAME` runs."""
    packages = (name.partition(".")[0], *checked_packages(own, os.getcwd()))
    return Program(name, ("-m", name), os.getcwd(), packages)


def exit_reason(status: object) -> str:
    """From the code of a SystemExit, or the status of a process."""
    return f"{EXITED} with status {status}." if isinstance(status, int) else f"{EXITED}: {status}"
