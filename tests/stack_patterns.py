"""Holds a stack pattern against the source of the installed libraries, without importing them."""

import fcntl
import io
import itertools
import os
import re
import socket
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

ANY_MODULE = ("json", "_strptime", "distributed", "dask", "pyarrow", "xarray", "numpy", "pandas")
"""Where a function is looked for if its pattern names no module, after the C functions."""
C_OWNERS = (os, io.FileIO, socket.socket, time, fcntl, np, np.ndarray)
C_FUNCTIONS = [f":{name}" for owner in C_OWNERS for name in dir(owner)]


@cache
def modules(library):
    """Its files by module. Empty if it is not installed."""
    for root in map(Path, sys.path):
        if (file := root / f"{library}.py").exists():
            return {library: file}
        if (root / library / "__init__.py").exists():
            found = {}
            for folder, inner, files in os.walk(root / library):
                inner[:] = set(inner) - {"tests", "__pycache__", "include"}
                package = ".".join(Path(folder).relative_to(root).parts)
                for stem, suffix in map(os.path.splitext, files):
                    if suffix in (".py", ".pyx", ".pxi"):
                        name = f"{package}.{stem}".removesuffix(".__init__")
                        found[name] = Path(folder, stem + suffix)
            return found
    frozen = getattr(sys.modules.get(library), "__file__", None)
    return {library: Path(frozen)} if frozen else {}


@cache
def functions(file):
    text = file.read_text(errors="replace")
    return {*re.findall(r"def (\w+)", text), *["<lambda>"] * ("lambda" in text), "<module>"}


def _ways(tokens):
    """Up to the closing bracket: each way through the choices, as a tuple of (position, text)."""
    ways, parts = [], []
    for position, token in tokens:
        if token.startswith(")"):
            break
        if token == "|":
            ways, parts = [*ways, *itertools.product(*parts)], []
        else:
            parts.append(_ways(tokens) if token == "(" else [((position, token),)])
    return [sum(way, ()) for way in (*ways, *itertools.product(*parts))]


def ways(pattern):
    """An optional group is a choice too, and what a lookahead forbids must exist as well."""
    pattern = re.sub(r"\(\^\|;\)|\(;\|\$\)", lambda m: "^" if "^" in m[0] else "$", pattern)
    pattern = pattern.replace("(?!", ".*(").replace(")?", "|)")
    return _ways(enumerate(re.findall(r"[()|]|[^()|]+", pattern)))


def frames_of(way):
    return list(filter(None, re.split(r";|(?<!\\)\.\*", "".join(text for _, text in way))))


def library_of(frame):
    return re.match(r"\^?(\w*)", frame)[1]


@cache
def exists(frame):
    search, (module, colon, _) = (
        re.compile(frame).search,
        frame.replace("[.:]", r"\b").partition(":"),
    )
    if library := library_of(frame):
        found = {name: file for name, file in modules(library).items() if re.search(module, name)}
    elif any(map(search, C_FUNCTIONS)):
        return True
    else:
        found = {name: file for each in ANY_MODULE for name, file in modules(each).items()}
    return any(
        search(f"{name}:{function}")
        for name, file in found.items()
        for function in (functions(file) if colon else [""])
    )


def libraries(pattern):
    return {library_of(frame) for way in ways(pattern) for frame in frames_of(way)} - {""}


def dead_parts(pattern, unchecked):
    """The pieces of the pattern that lie on no way whose frames all exist.

    So `(a|b):(f|g)` needs no `a:g`, but each of its four names must be good for something. A piece
    that only serves the `unchecked` libraries is not judged.
    """
    judged, alive = set(), set()
    for way in ways(pattern):
        frames = [each for each in frames_of(way) if library_of(each) not in unchecked]
        if frames and not alive.issuperset(way):
            judged.update(way if frames == frames_of(way) else ())
            alive.update(way if all(map(exists, frames)) else ())
    return [text for _, text in sorted(judged - alive)]
