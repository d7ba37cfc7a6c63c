"""The rows of data in a table, without its totals, remarks and section titles."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Literal

from gpuscale.capacity.tables.cells import Cell, decimal_marks
from gpuscale.capacity.tables.grids import Row, plain
from gpuscale.capacity.tables.table import UNIT_CELL, Table, words
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.units import plural

QUOTED_ROWS = 20
"""Of the rows that are left out, so many are quoted, and the others given by their lines."""
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|avg|mean|median):?")
_REMARK = re.compile(rf"#|({_SUMMARY.pattern}|notes?|sources?)\b")
_UNIT_IN_TITLE = re.compile(
    r"(?:\bin |\()(ms|milliseconds|s|secs?|seconds|mins?|minutes|h|hours|days)\b"
)


class Rows:
    """`columns` has the place of each named column. The first is the key."""

    def __init__(self, table: Table, columns: Mapping[str, int]) -> None:
        self.table, self.columns = table, columns
        self.key = next(iter(columns.values()))
        self.left_out: list[Row] = []
        self.sections: dict[int, str] = {}
        """By line: the title under which it stands."""
        self.units, body = self._units()
        self.rows = list(self._data(body))
        for header, value in table.reading.where.items():
            values, wanted = self.texts(table.index_of(header)), plain(str(value))
            if wanted not in values:
                some = ", ".join(list(dict.fromkeys(values))[:20])
                raise InputError(
                    f"In {table.source}, no row has {value!r} as {header}. There are: {some}."
                )
            self.rows = [row for row, each in zip(self.rows, values, strict=True) if each == wanted]
        if not self.rows:
            raise InputError(f"{table.source} has no rows of data.")
        self.marks = table.reading.decimal or decimal_marks(
            map(self.texts, columns.values()), table.delimiter, table.source
        )
        self.others = {
            words(h): at for at, h in enumerate(table.header) if h and at not in columns.values()
        }
        """The place of each column that has none of the names, by its header."""
        self.unit_columns = {name: self._unit_column(name) for name in columns}

    def _units(self) -> tuple[dict[str, str], list[Row]]:
        """From the header, a row under it or a title; and the rows after that of the units."""
        table, units, has_unit_row = self.table, {}, False
        first = [] if re.search(r"\d", "".join(table.body[0][1])) else table.body[0][1]
        titled = _UNIT_IN_TITLE.search(" ".join(table.titles))
        for name, at in self.columns.items():
            below = UNIT_CELL.fullmatch("".join(first[at : at + 1]))
            stated = below or (titled if name in ("seconds", "time") else None)
            in_header = table.names[name].unit_in(table.header[at])
            units[name] = in_header or (stated[1] if stated else "")
            has_unit_row |= bool(below)
        return units, table.body[has_unit_row:]

    def _unit_column(self, name: str) -> int | None:
        """A bare `unit` is that of the measurement."""
        measured = next(each for each in ("rate", "seconds", "throughput") if each in self.columns)
        headers = [f"{self.header(name)} unit", *["unit", "units"] * (name == measured)]
        return next((self.others.pop(each) for each in headers if each in self.others), None)

    def _data(self, body: list[Row]) -> Iterator[Row]:
        """A label such as `total` marks a sum, unless it is on several rows: then it names a series.

        Left of the key, a label that is written once stands for the rows below it too.
        """
        table, section = self.table, "".join(self.table.titles[-1:])
        sums = Counter(cell for _, row in body for cell in row[:3] if _SUMMARY.fullmatch(cell))
        labels = {at: "" for at in range(self.key) if at not in self.columns.values()}
        for line, row in body:
            first, *more = [cell for cell in row if cell.strip("-:= ")] or [""]
            is_title = not more and first.lstrip("# ")[:1].isalpha()
            key = "".join(row[self.key : self.key + 1])
            remark = _REMARK.match(first) and (first == key or not re.search(r"\d", key))
            if is_title or remark or sums[first] == 1 or first.startswith(("subtotal", "# ")):
                self.left_out.append((line, row))
                section = first.strip("# ") if is_title else section
            elif any(row[len(table.header) - (not table.header[-1]) :]):
                fix = " If its numbers have commas in them, quote them or separate the cells with semicolons."
                problem = f"{table.source}, line {line} has more cells than the header."
                raise InputError(problem + fix * bool(table.delimiter))
            elif first:
                for at in labels:
                    labels[at] = "".join(row[at : at + 1]) or labels[at]
                self.sections[line] = section
                yield line, [labels.get(at, cell) for at, cell in enumerate(row)] if labels else row

    def header(self, name: str) -> str:
        return words(self.table.header[self.columns[name]])

    def texts(self, at: int | None) -> list[str]:
        return [row[at] if at is not None and at < len(row) else "" for _, row in self.rows]

    def other(self, header: str) -> list[str]:
        """The texts of a column that has none of the names. They are empty if there is none."""
        return self.texts(self.others.get(header))

    def cells(self, name: str) -> list[Cell]:
        if name not in self.columns:
            return []
        texts, units = self.texts(self.columns[name]), self.texts(self.unit_columns[name])
        return [
            Cell(self.table.source, line, name, text, unit or self.units[name], self.marks)
            for (line, _), text, unit in zip(self.rows, texts, units, strict=True)
        ]

    def leave_out(self, places: Container[int]) -> None:
        self.left_out += [row for at, row in enumerate(self.rows) if at in places]
        self.rows = [row for at, row in enumerate(self.rows) if at not in places]

    def findings(self, used: Container[str] = ()) -> Iterator[Finding]:
        """What was not read. `used` has the headers of other columns that were."""
        if rows := sorted(self.left_out):
            count, name = plural(len(rows), "row"), Path(self.table.source).name
            message = f"Left out of {name}: {count}, {'; '.join(_described(rows))}."
            yield Finding(code=Code.ROWS_LEFT_OUT, message=message)
        filtered = set(map(self.table.index_of, self.table.reading.where))
        unused = (at for each, at in self.others.items() if each not in used and at not in filtered)
        if headers := ", ".join(self.table.header[at] for at in unused):
            of_what = " of the demand" if "rate" in self.columns else ""
            message = f"These columns{of_what} were not used: {headers}."
            yield Finding(code=Code.IGNORED_COLUMNS, message=message)


def _described(rows: list[Row]) -> Iterator[str]:
    for line, row in rows[:QUOTED_ROWS]:
        yield f"line {line} ({', '.join(filter(None, row))[:60]})"
    lines = [line for line, _ in rows[QUOTED_ROWS:]]
    for _, adjacent in groupby(enumerate(lines), lambda each: each[1] - each[0]):
        first, *more = (line for _, line in adjacent)
        yield f"lines {first}-{more[-1]}" if more else f"line {first}"


def how_read(
    message: str, fix: str = "", severity: Literal["note", "warning"] = "warning"
) -> Finding:
    return Finding(code=Code.TABLE_READING, message=message, fix=fix, severity=severity)
