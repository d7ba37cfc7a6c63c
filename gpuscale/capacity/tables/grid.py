"""What the columns of a table look like, whatever its headers: which may be sizes, and which timings."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from gpuscale.capacity.tables.headers import SECONDS, SPREAD, Row, words
from gpuscale.capacity.tables.series import COUNT, COUNTED
from gpuscale.capacity.tables.sheets import HEADER_WITHIN, MAX_TIMINGS, UNIT_CELL
from gpuscale.core.errors import InputError

_SIZE_HEADER = re.compile(rf"(?:({COUNTED}|[np]) ?=? ?)?(\d{{1,5}})(?: ?x)?(?: ?({COUNTED}))?")
_RATE = re.compile(
    r"throughput|flops|bandwidth|\b([rqfi]ps|gbps)\b|(/|\bper) ?(\w+ )?(s|sec|second|min|h|hour)\b"
)
_TIME = re.compile(r"time(?!stamp|out)|elapsed|duration|latency|\b(wall|sec|secs|seconds|ms|s)\b")
_DERIVED = re.compile(
    r"speed ?up|efficiency|ideal|ratio|%|\b(min|id|seed|repeats?|trial|start|end)\b"
)
_DURATION = re.compile(rf"(\d[\d.,]* ?({'|'.join(SECONDS)}),? ?){{1,4}}|\d+:\d\d:[\d.]+")
_NUMERIC = re.compile(
    rf"\W?(\d{{1,3}}([ ']\d{{3}})+|\d)[\d.,]*(e[-+]?\d+)?( ?[a-zµμ%/]{{1,12}})?|{_DURATION.pattern}"
)
_BLANK = ("", "-", "n/a", "na", "nan", "oom")


class Grid(NamedTuple):
    """A table with a header, whatever it says. `rows` are all of the file's, the header's too."""

    header: list[str]
    body: list[Row]
    rows: list[Row]
    changed: bool = False

    def column(self, index: int) -> list[str]:
        cells = ("".join(row[index : index + 1]) for _, row in self.body[:5000])
        return [cell for cell in cells if cell not in _BLANK]


def _is_data(row: list[str]) -> bool:
    return sum(bool(_NUMERIC.fullmatch(cell)) for cell in row) >= 2


def _are_units(row: list[str]) -> bool:
    return all(cell in _BLANK or cell in ("%", "x") or UNIT_CELL.fullmatch(cell) for cell in row)


def _sizes_across(header: list[str]) -> dict[int, int]:
    """Headers such as `2 GPUs`, by column. Bare numbers count only if they begin 1, 2 or 2, 4."""
    found = {n: m for n, cell in enumerate(header) if (m := _SIZE_HEADER.fullmatch(cell))}
    sizes = [int(each[2]) for each in found.values()]
    named = any(each[1] or each[3] for each in found.values())
    doubling = sizes[:2] in ([1, 2], [2, 4]) and len(sizes) > 2 and 0 not in found
    return dict(zip(found, sizes, strict=True)) if len(sizes) > 1 and (named or doubling) else {}


def _lengthwise(rows: list[Row], at: int, sizes: dict[int, int]) -> Grid:
    """A table with a column for each size, as one with a row for each. Its cells are `cells`."""
    line, header = rows[at]
    kept = [n for n in range(len(header)) if n not in sizes]
    counted = "gpus" if "gpu" in " ".join(header) else "workers"
    head = [*(header[n] or "series" * (n == 0) for n in kept), counted, "cells"]
    body = [
        (number, [*(row[n] for n in kept), str(size), row[column]])
        for number, row in rows[at + 1 :]
        if len(row) == len(header) and row != header and any(map(_NUMERIC.fullmatch, row))
        for column, size in sizes.items()
    ]
    if len(body) > MAX_TIMINGS:
        raise InputError(f"The table has more than the limit of {MAX_TIMINGS:,} timings.")
    return Grid(head, body, [*rows[:at], (line, head), *body], changed=True)


def grid_of(rows: list[Row]) -> Grid | None:
    filled = [each for each in rows if any(cell.strip("-:=+ ") for cell in each[1])]
    for at, (_, row) in enumerate(filled[:HEADER_WITHIN]):
        if (sizes := _sizes_across(row)) and filled[at + 1 :] and _is_data(filled[at + 1][1]):
            return _lengthwise(filled, at, sizes)
        if _is_data(row):
            body = [each for each in filled[at:] if _is_data(each[1])]
            at -= at > 1 and _are_units(filled[at - 1][1])
            if at and len(above := filled[at - 1][1]) >= len(row) - 1 and len(above) > 1:
                return Grid(above, body, rows)
            head = [f"column{n + 1}" for n in range(len(row))]
            return Grid(head, body, [(0, head), *body], changed=True)
    return None


def _value(cell: str) -> float:
    found = re.search(r"\d+(\.\d+)?(e[-+]?\d+)?", re.sub("[, ']", "", cell))
    return float(found[0]) if found else 0.0


def _numeric(grid: Grid) -> dict[str, list[str]]:
    columns = {name: grid.column(n) for n, name in enumerate(grid.header) if name}
    return {
        name: cells
        for name, cells in columns.items()
        if sum(bool(_NUMERIC.fullmatch(cell)) for cell in cells) > len(cells) / 2
    }


def size_columns(grid: Grid) -> list[str]:
    """Columns of small whole numbers that vary: those named as counts first, GPUs before nodes."""
    whole = [
        name
        for name, cells in _numeric(grid).items()
        if len(set(cells)) > 1
        and all(re.fullmatch(r"[1-9]\d{0,5}([.,]0+)?( ?[a-z]+)?", c) for c in cells)
    ]
    order = COUNTED.split("|")

    def place(name: str) -> int:
        places = (
            n for n, word in enumerate(order) if re.search(rf"\b(n|num)?({word})\b", words(name))
        )
        return next(places, len(order)) + 100 * (not COUNT.fullmatch(words(name)))

    return sorted(whole, key=place)


def timing_kind(grid: Grid, name: str) -> str | None:
    """By its header, or by the units in its cells."""
    if _RATE.search(words(name)):
        return "throughput"
    cells = grid.column(grid.header.index(name))[:20]
    in_units = all(_DURATION.fullmatch(cell) and not cell.endswith("m") for cell in cells)
    return "seconds" if _TIME.search(words(name)) or in_units else None


def timing_columns(grid: Grid, size: str) -> Iterator[tuple[str, str]]:
    """Each column that may be a timing, with its kind. Without a name, what falls is a time."""
    index = grid.header.index(size)
    names = [
        name
        for name in _numeric(grid)
        if name != size
        and not COUNT.fullmatch(words(name))
        and not SPREAD.search(words(name))
        and not _DERIVED.search(words(re.sub(r"[(\[]min[)\]]", "", name)))
    ]
    for name in sorted(names, key=lambda each: (not timing_kind(grid, each), "total" not in each)):
        at = grid.header.index(name)
        pairs = sorted(
            (_value(r[index]), _value(r[at]))
            for _, r in grid.body[:5000]
            if len(r) > max(at, index)
        )
        ends = [
            median([v for n, v in pairs if n == end] or [0]) for end, _ in pairs[:1] + pairs[-1:]
        ]
        yield (
            timing_kind(grid, name)
            or ("throughput" if ends and ends[1] > 1.5 * ends[0] else "seconds"),
            name,
        )


def leads(grid: Grid, one: str, other: str) -> bool:
    """Whether the other count only follows this one, as nodes follow ranks."""
    cells = zip(*(grid.column(grid.header.index(name)) for name in (one, other)), strict=False)
    pairs = sorted({(_value(a), _value(b)) for a, b in cells})
    return all(a[0] < b[0] and a[1] <= b[1] for a, b in pairwise(pairs))
