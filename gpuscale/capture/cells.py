"""The source of notebook cells, which is in no file: IPython keeps it in Python's `linecache`."""

import linecache
import sys
from collections.abc import Iterable
from typing import NamedTuple


class Cell(NamedTuple):
    file: str
    """The name in its code objects."""
    name: str
    source: str


_LENT: dict[str, str] = {}


def cell_name(file: str) -> str | None:
    """Such as "Cell In[3]". None if it is no cell."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    words = shell and shell.compile.format_code_name(file)
    return " ".join(words) if words else _LENT.get(file)


def cells_in(pickled: bytes) -> tuple[Cell, ...]:
    """Those whose functions are in this pickle."""
    return tuple(
        Cell(file, name, "".join(linecache.getlines(file)))
        for file in list(linecache.cache)
        if (name := cell_name(file)) and file.encode() in pickled
    )


def lend(cells: Iterable[Cell]) -> None:
    """Make another process's cells known in this one, for its lines and tracebacks."""
    for file, name, source in cells:
        _LENT[file] = name
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
