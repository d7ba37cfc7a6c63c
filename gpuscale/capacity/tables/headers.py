"""Finds the table in a file: its sheet or delimiter, and its header."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from gpuscale.capacity.tables import grids
from gpuscale.capacity.tables.grids import Row, plain
from gpuscale.capacity.tables.table import (
    COUNTED,
    EMPTY,
    NUMERIC,
    UNIT_CELL,
    Name,
    Reading,
    Table,
    is_data,
    usual_name,
    words,
)
from gpuscale.core.errors import InputError

HEADER_WITHIN = 50
_WORKER_COUNT = re.compile(rf"(?:({COUNTED}|[np]) ?=? ?)?(\d{{1,5}})(?: ?x)?(?: ?({COUNTED}))?")


def _are_units(row: list[str]) -> bool:
    return all(cell in (*EMPTY, "#", "%", "x") or UNIT_CELL.fullmatch(cell) for cell in row)


def _score(row: list[str], names: Mapping[str, Name], reading: Reading) -> int:
    """0 unless the row names two columns. It is more with the key, and most with its usual name."""
    chosen = {words(plain(header)): name.lower() for name, header in reading.columns.items()}
    usual = {chosen.get(words(cell)) or usual_name(cell, names) for cell in row} - {None}
    named = usual | {n for n in names if any(re.search(names[n].other, words(c)) for c in row)}
    key = next(iter(names))
    return 1 + (key in named) + (key in usual) if len(named) > 1 and not is_data(row) else 0


def _named_header(top: list[Row], names: Mapping[str, Name], reading: Reading) -> tuple[int, int]:
    """Its score and place. A title may use the same words, so the last of equals above data wins."""
    best, above_data = (0, 0), True
    for at, (_, row) in enumerate(top):
        # A delimiter that splits none of the rows below is only a character of a title.
        splits = at + 1 == len(top) or any(len(below) > 1 for _, below in top[at + 1 :])
        score = _score(row, names, reading) if splits else 0
        if score > best[0] or (score == best[0] and above_data and not _are_units(row)):
            best, above_data = (score, at), True
        elif any(map(NUMERIC.fullmatch, row)):
            above_data = False
    return best


def _counts_across(row: list[str]) -> dict[int, str]:
    """Headers such as `2 GPUs`, by column. Bare numbers count only if they begin 1, 2 or 2, 4."""
    found = {at: match for at, cell in enumerate(row) if (match := _WORKER_COUNT.fullmatch(cell))}
    counts = [each[2] for each in found.values()]
    doubling = counts[:2] in (["1", "2"], ["2", "4"]) and counts[2:] and 0 not in found
    named = counts[1:] and any(each[1] or each[3] for each in found.values())
    return dict(zip(found, counts, strict=True)) if named or doubling else {}


def _lengthwise(rows: Iterator[Row]) -> Iterator[Row]:
    """A table with a column for each worker count, as one with a row for each."""
    line, header = next(rows)
    counts = _counts_across(header)
    labels = [at for at in range(len(header)) if at not in counts]
    counted = "gpus" if "gpu" in " ".join(header) else "workers"
    yield line, [*(header[at] or "series" * (at == 0) for at in labels), counted, "cells"]
    for line, row in rows:
        if len(row) == len(header) and row != header and any(map(NUMERIC.fullmatch, row)):
            yield from ((line, [*(row[n] for n in labels), counts[at], row[at]]) for at in counts)


def _other_header(top: list[Row], rest: Iterator[Row]) -> tuple[int, Iterator[Row]] | None:
    """The place of a header of unknown words, and the rows from it on. It is made up if there is none."""
    for at, (_, row) in enumerate(top):
        if _counts_across(row):
            return at, _lengthwise(chain(top[at:], rest))
        if is_data(row):
            units = at > 1 and _are_units(top[at - 1][1])
            if at and len(top[above := at - 1 - units][1]) >= max(2, len(row) - 1):
                return above, chain(top[above:], rest)
            return 0, chain([(0, [f"column{n + 1}" for n in range(len(row))])], top[at:], rest)
    return None


def read_table(
    table: str | Path | pd.DataFrame, names: Mapping[str, Name], reading: Reading, max_rows: int
) -> Table:
    """From the sheet with the best header, or by the first delimiter that gives one."""
    if wrong := next((name for name in reading.columns if name.lower() not in names), None):
        raise InputError(f"--column sets one of {', '.join(names)}, not {wrong!r}.")
    if isinstance(table, pd.DataFrame):
        source, reading = "The data frame", replace(reading, decimal=".")
        found = grids.text_grids(table.to_csv(index=any(table.index.names)), source, max_rows)
    else:
        found = grids.file_grids(source := str(table), max_rows)
    sheets = list(found) if grids.is_workbook(source) else []
    if reading.sheet:
        found = {name: found[name] for name in sheets if name.lower() == reading.sheet.lower()}
        if not found:
            has = f"It has: {', '.join(sheets)}" if sheets else "--sheet is for an .xlsx workbook"
            raise InputError(f"{source} has no sheet {reading.sheet!r}. {has}.")
    tables: dict[int, list[tuple[str, list[Row], Iterator[Row]]]] = {}
    for name, rest in found.items():
        score, at = _named_header(top := list(islice(rest, HEADER_WITHIN)), names, reading)
        if start := (at, chain(top[at:], rest)) if score else _other_header(top, rest):
            rank = score if sheets else min(score, 1)
            tables.setdefault(rank, []).append((name, top[: start[0]], start[1]))
    if not tables:
        raise InputError(
            f"{source} has no header row that names at least two of the columns "
            f"{', '.join(names)}. Name yours, as with --column {next(iter(names))}=HEADER."
        )
    (name, above, rows), *rivals = tables[max(tables)]
    if sheets and rivals:
        raise InputError(
            f"{source} has such a table on each of the sheets {name}, "
            f"{', '.join(each[0] for each in rivals)}. Choose one, as with --sheet '{name}'."
        )
    _, header = next(rows)
    if any(header[grids.MAX_COLUMNS :]):
        raise InputError(f"{source} has more than the limit of {grids.MAX_COLUMNS:,} columns.")
    body = list(islice((each for each in rows if each[1] != header), max_rows + 1))
    if len(body) > max_rows:
        raise InputError(f"{source} has more than the limit of {max_rows:,} rows.")
    if not body:
        raise InputError(f"{source} has a header but no rows.")
    titles = [" ".join(row).strip("# ") for _, row in above]
    return Table(source, names, reading, "" if sheets else name, titles, header, body)
