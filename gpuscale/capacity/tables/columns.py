"""Finds the sizes and timings of a table whose headers are not the ones that `tables.py` expects.

It reads the table if the headers leave no doubt. Otherwise it refuses, with flags that load it.
"""

import contextlib
import re
import shlex
from dataclasses import replace
from itertools import islice, product

from gpuscale.capacity.cost.results import Measurement
from gpuscale.capacity.tables.grid import (
    Grid,
    grid_of,
    leads,
    size_columns,
    timing_columns,
    timing_kind,
)
from gpuscale.capacity.tables.headers import UnknownColumns, words
from gpuscale.capacity.tables.series import COUNT, MAX_SERIES
from gpuscale.capacity.tables.sheets import Content, Reading, Sheet, grids_of
from gpuscale.capacity.tables.timings import TIMINGS, timings_of
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.units import listed

Timings = tuple[list[Measurement], list[Finding]]
MOST_TRIED = 12
_THE_TIME = re.compile(
    r"[# ]*((mean|avg|average|median|wall|total|elapsed|clock) ?)+(time)? ?\W?\w{0,7}\W?"
)
"""Beside such a column, other times are its parts."""


def _flags(columns: dict[str, str], decimal: str | None = None) -> str:
    flags = [word for pair in columns.items() for word in ("--column", "=".join(pair))]
    return shlex.join(flags + (["--decimal", decimal] if decimal else []))


class _Search:
    def __init__(self, content: Content, source: str, reading: Reading, scaling: str | None):
        self.content, self.source, self.reading, self.scaling = content, source, reading, scaling

    def load(self, columns: dict[str, str], decimal: str | None = None) -> Timings:
        reading = replace(
            self.reading,
            columns={**columns, **self.reading.columns},
            decimal=self.reading.decimal or decimal,
        )
        return timings_of(Sheet(self.content, self.source, TIMINGS, reading), self.scaling)

    def _given(self, name: str) -> list[str]:
        return [
            header.lower() for key, header in self.reading.columns.items() if key.lower() == name
        ]

    def sizes(self, grid: Grid) -> list[str]:
        given = list(map(words, self._given("workers")))
        return [name for name in grid.header if words(name) in given] or size_columns(grid)

    def timings(self, grid: Grid, size: str) -> list[tuple[str, str]]:
        given = [(kind, name) for kind in ("seconds", "throughput") for name in self._given(kind)]
        return given[:1] or list(timing_columns(grid, size))

    def by_usual_names(self, grid: Grid) -> Timings | None:
        """Several columns of times are a series each."""
        counts = [
            n for n in self.sizes(grid) if COUNT.fullmatch(words(n)) or self._given("workers")
        ]
        counts = [
            name for name in counts if not re.search("gpu|worker", counts[0]) or name == counts[0]
        ]
        counts = [one for one in counts[:8] if all(leads(grid, one, each) for each in counts[:8])]
        if not counts:
            return None
        told = self._given("seconds") or self._given("throughput")
        named = [
            each for each in self.timings(grid, counts[0]) if told or timing_kind(grid, each[1])
        ]
        # A time and a rate together show whether the work grew.
        both = dict(named) if sorted(kind for kind, _ in named) == ["seconds", "throughput"] else {}
        named = [each for each in named if each[0] == "seconds"] or named
        named = [each for each in named if _THE_TIME.fullmatch(words(each[1]))] or named
        if not 0 < len(named) <= MOST_TRIED:
            return None
        found, findings = list[Measurement](), list[Finding]()
        for kind, name in named:
            measured, said = self.load({"workers": counts[0], kind: name} | both)
            for each in measured if named[1:] else ():
                source = name if each.source == "worker" else f"{name}, {each.source}"
                flags = f"{_flags({kind: name})} {each.flags}".strip()
                found.append(each.model_copy(update={"source": source, "flags": flags}))
            found += [] if named[1:] else measured
            findings += (f for f in said if not (named[1:] and f.code == Code.IGNORED_COLUMNS))
        if len({each.source for each in found}) > MAX_SERIES:
            return None
        message = (
            f"{counts[0]!r} was taken for the number of workers, and "
            f"{listed([repr(name) for _, name in named])} for the "
            f"{'time' if named[0][0] == 'seconds' else 'throughput'}."
        )
        note = Finding(code=Code.TABLE_READING, message=message, fix="Choose others with --column.")
        return found, list(
            dict.fromkeys([*findings, *[note] * (not (told and self._given("workers")))])
        )

    def flags_that_load(self, grid: Grid) -> str | None:
        pairs = ((size, each) for size in self.sizes(grid) for each in self.timings(grid, size))
        for (size, (kind, name)), decimal in product(islice(pairs, MOST_TRIED), (None, ".")):
            with contextlib.suppress(InputError):
                self.load(columns := {"workers": size, kind: name}, decimal)
                return _flags(columns, decimal)
        return None


def _one_size_each(found: Timings) -> bool:
    return len({each.source for each in found[0]}) == len(found[0])


def read_table(content: Content, source: str, reading: Reading, scaling: str | None) -> Timings:
    """Raises InputError, which gives the flags that would load the table if there are any."""
    search, found, refusal = _Search(content, source, reading, scaling), None, None
    try:
        found = search.load({})
        if not _one_size_each(found) or reading.columns:
            return found
    except UnknownColumns as error:
        refusal = error
    grids = filter(None, map(grid_of, grids_of(content, source, reading.sheet)))
    grid = next(grids, None)
    if grid and grid.changed and not found:
        search.content = {reading.sheet or "": grid.rows}
    with contextlib.suppress(*([InputError] if found else [UnknownColumns])):
        # A column `gpus` that never varies may be those of each node.
        if (
            grid
            and (other := search.by_usual_names(grid))
            and not (found and _one_size_each(other))
        ):
            return other
    if found:
        return found
    if not grid:
        raise refusal or AssertionError
    if flags := search.flags_that_load(grid):
        headless = " has no header, and so" * (grid.header[0] == "column1")
        raise InputError(
            f"{source}{headless} does not say which columns are the workers and their timing. It has: "
            f"{', '.join(filter(None, grid.header))[:600]}. If these are right, it loads with: {flags}"
        )
    raise refusal or AssertionError
