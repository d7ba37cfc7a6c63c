"""Reads named columns of numbers from a table as people and spreadsheets save it.

Where a cell can be read in two ways and the rest of the file does not settle it, it is refused.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gpuscale.capacity.tables import workbooks
from gpuscale.capacity.tables.headers import Names, Row, UnknownColumns, words
from gpuscale.capacity.tables.numbers import Notation, notation_of
from gpuscale.capacity.tables.rows import Remarks, filled_down, is_phrase
from gpuscale.capacity.tables.workbooks import Number
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.files.text import read_text
from gpuscale.core.finding import Finding
from gpuscale.core.units import plural

MAX_BYTES = 10 * 2**20
MAX_ROWS = 1_000_000
MAX_TIMINGS = 250_000
"""Rows of a table of timings. Each takes more work than one of demand."""
MAX_COLUMNS = 1000
MAX_CELL = 200
HEADER_WITHIN = 50
NAMED_ROWS = 20
"""Of the rows that are left out, so many are quoted, and the others given by their lines."""
_DELIMITERS = ",;\t| "
_PLUS_MINUS = re.compile(r" ?(±|\+/-) ?[\d.,]+")
_UNIT = r"ms|milliseconds|s|secs?|seconds|mins?|minutes|h|hours|days"
_UNIT_IN_TITLE = re.compile(rf"(?:\bin |\()({_UNIT})\b")
UNIT_CELL = re.compile(rf"[(\[]?((\S+ ?(/|per ) ?)?({_UNIT}))[)\]]?")
_TIMES = ("seconds", "time")
Content = str | dict[str, list[Row]]
"""The text of a table, or the sheets of a workbook."""


class Cell(NamedTuple):
    line: int
    column: str
    text: str
    header_unit: str


@dataclass(frozen=True)
class Reading:
    """What the user says about how to read a table."""

    decimal: str | None = None
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Headers, by the column that each is to be taken for."""
    where: Mapping[str, str] = field(default_factory=dict)
    """Only rows that have these values, by header, are read."""


def _plain(text: str) -> str:
    if isinstance(text, Number) or (text.isdigit() and text.isascii()):
        return text
    text = _PLUS_MINUS.sub("", text[: MAX_CELL + 1])
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
        text = re.sub("[\u200b-\u200d\ufeff]", "", text)
    return " ".join(text.lower().split()).removeprefix("=").strip("\"'“”*` ")


def _rows(text: str, delimiter: str, source: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"{source} is not a readable table: {error}.") from None


def _cleaned(rows: Iterable[Row], source: str) -> Iterator[Row]:
    for line, row in rows:
        if any(row[MAX_COLUMNS:]):
            raise InputError(
                f"{source}, line {line} has more than the limit of {MAX_COLUMNS} columns."
            )
        yield line, [_plain(cell) for cell in row[:MAX_COLUMNS]]


def _unaligned(text: str) -> str:
    """Tabs that only line columns up are no empty cells: the rows then differ in nothing else."""
    rows = [line.rstrip().split("\t") for line in text[: 2**14].split("\n")[:-1] if "\t" in line]
    widths, filled = {len(row) for row in rows}, {sum(map(bool, row)) for row in rows}
    aligned = len(filled) == 1 and len(widths) > 1 and len(rows[0]) < max(widths)
    return re.sub("\t+", "\t", text) if aligned else text


def content_of(path: str | Path, what: str) -> Content:
    if Path(path).suffix.lower() in workbooks.SUFFIXES:
        return workbooks.read_workbook(path, MAX_BYTES)
    if Path(path).suffix.lower() in (".xls", ".ods", ".numbers", ".parquet"):
        raise InputError(f"{path} is not a text table or an .xlsx workbook. Save it as either.")
    return _unaligned(read_text(path, what, MAX_BYTES))


def grids_of(content: Content, source: str, sheet: str | None) -> Iterator[list[Row]]:
    """Its cells by each delimiter in it, and by spaces if it has at most commas; or those of each sheet."""
    if isinstance(content, str):
        top = content[: 2**14]
        used = [each for each in ";\t|," if each in top]
        used += " " * (used in ([], [","]))
        return (list(_cleaned(_rows(content, each, source), source)) for each in used)
    named = (rows for name, rows in content.items() if (sheet or name).lower() == name.lower())
    return (list(_cleaned(rows, source)) for rows in named)


def _ranges(lines: list[int]) -> str:
    starts = [line for at, line in enumerate(lines) if not at or lines[at - 1] != line - 1]
    ends = [line for at, line in enumerate(lines) if lines[at + 1 : at + 2] != [line + 1]]
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))


class Sheet:
    """The rows under the header, in lower case. The first of `names` that it has is its key column."""

    def __init__(
        self,
        content: Content,
        source: str,
        names: Mapping[str, str],
        decimal: str | Reading | None,
    ) -> None:
        self.reading = decimal if isinstance(decimal, Reading) else Reading(decimal)
        self.source, self.delimiter = source, ""
        self.names = Names(names, {k.lower(): _plain(v) for k, v in self.reading.columns.items()})
        self.left_out: list[tuple[int, str]] = []
        found = self._in_text(content) if isinstance(content, str) else self._in_workbook(content)
        if not found:
            raise UnknownColumns(
                f"{source} has no header row that names at least two of the columns "
                f"{', '.join(names)}. Name yours, as with --column {next(iter(names))}=HEADER."
            )
        (line, self.header), rows = found
        cleaned = list(_cleaned(rows, source))
        below = [each for each in cleaned if each[0] > line]
        self.titles = [
            " ".join(row).strip("# ") for at, row in cleaned[:line] if at < line and any(row)
        ]
        self.columns = self.names.columns(self.header, below, self.source)
        self.sections: dict[int, str] = {}
        """By line: the title under which it stands."""
        self.lines = self._data(below[self._take_units(below) :])
        self._fill_labels()
        self._choose()
        self.unit_columns = {name: self._unit_column(name) for name in self.columns}
        if not self.lines:
            raise InputError(f"{source} has a header but no rows.")
        self.notation = Notation(self.reading.decimal) if self.reading.decimal else self._notation()

    @classmethod
    def of_file(
        cls, path: str | Path, what: str, names: Mapping[str, str], reading: Reading
    ) -> "Sheet":
        return cls(content_of(path, what), str(path), names, reading)

    def _header(self, rows: Iterable[Row]) -> Row | None:
        top = [(line, row[:MAX_COLUMNS]) for line, row in islice(rows, HEADER_WITHIN)]
        return self.names.header_among(list(_cleaned(top, self.source)))

    def _in_text(self, text: str) -> tuple[Row, Iterable[Row]] | None:
        if text.startswith("PK\x03\x04") or "\0" in text:
            raise InputError(
                f"{self.source} is not a text table. Save it as CSV, or name it .xlsx."
            )
        if self.reading.sheet:
            raise InputError(f"--sheet is for an .xlsx workbook, and {self.source} is none.")
        most = MAX_TIMINGS if "workers" in self.names.patterns else MAX_ROWS
        if text.count("\n") > most + 1:
            raise InputError(f"{self.source} has more than the limit of {most:,} rows.")
        top = "\n".join(text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN])
        for self.delimiter in _DELIMITERS:
            if header := self._header(_rows(top, self.delimiter, self.source)):
                return header, _rows(text, self.delimiter, self.source)
        return None

    def _in_workbook(self, sheets: dict[str, list[Row]]) -> tuple[Row, Iterable[Row]] | None:
        wanted = self.reading.sheet
        named = [name for name in sheets if not wanted or name.lower() == wanted.lower()]
        if wanted and not named:
            raise InputError(f"{self.source} has no sheet {wanted!r}. It has: {', '.join(sheets)}.")
        headers = {name: header for name in named if (header := self._header(sheets[name]))}
        key = next(iter(self.names.patterns))
        keyed = {
            name: header
            for name, header in headers.items()
            if any(found[0] == key for found in filter(None, map(self.names.of, header[1])))
        }
        if len(headers := keyed or headers) > 1:
            raise InputError(
                f"{self.source} has such a table on each of the sheets {', '.join(headers)}. "
                f"Choose one, as with --sheet '{next(iter(headers))}'."
            )
        return next(((header, sheets[name]) for name, header in headers.items()), None)

    def leave_out(self, line: int, row: list[str]) -> None:
        self.left_out.append((line, ", ".join(filter(None, row))[:60]))

    @property
    def key(self) -> int:
        return next(
            self.columns[name].index for name in self.names.patterns if name in self.columns
        )

    def _take_units(self, rows: list[Row]) -> int:
        """From a title, and from a row of units under the header. Returns 1 if there is such a row."""
        first = rows[0][1] if rows and not any(map(str.isdigit, "".join(rows[0][1]))) else []
        titled = _UNIT_IN_TITLE.search(" ".join(self.titles))
        taken = 0
        for name, column in self.columns.items():
            below = UNIT_CELL.fullmatch("".join(first[column.index : column.index + 1]))
            stated = below or (titled if name in _TIMES else None)
            taken |= bool(below)
            if stated and not column.unit:
                self.columns[name] = column._replace(unit=stated[1])
        return taken

    def _unit_column(self, name: str) -> int | None:
        """A bare `unit` is that of the measurement."""
        measured = next(
            (each for each in ("rate", "seconds", "throughput") if each in self.columns), None
        )
        headers = [
            f"{self.header[self.columns[name].index]} unit",
            *["unit", "units"] * (name == measured),
        ]
        return next((index for index in map(self.index_of, headers) if index is not None), None)

    def _data(self, rows: list[Row]) -> list[Row]:
        width, kept, section = len(self.header), [], "".join(self.titles[-1:])
        remarks = Remarks((row for _, row in rows), self.key)
        for line, row in rows:
            filled = [cell for cell in row if cell.strip("-:= ")]
            if not filled or row == self.header:
                continue
            if remarks.include(row, filled):
                self.leave_out(line, row)
                section = filled[0].strip("# ") if is_phrase(filled) else section
            elif any(row[width:]) or (not self.header[-1] and any(row[width - 1 :])):
                fix = " If its numbers have commas in them, quote them or separate the cells with semicolons."
                raise InputError(
                    f"{self.source}, line {line} has more cells than the header.{fix * bool(self.delimiter)}"
                )
            else:
                kept.append((line, row))
                self.sections |= {line: section} if section else {}
        return kept

    def _fill_labels(self) -> None:
        """Only left of the key column: a blank further right is a note that was not made."""
        used = {column.index for column in self.columns.values()}
        for index in set(range(self.key)) - used:
            for (_, row), label in zip(self.lines, filled_down(self.values(index)), strict=True):
                row[index : index + 1] = [label]

    def index_of(self, header: str) -> int | None:
        wanted = words(_plain(header))
        return next((at for at, cell in enumerate(self.header) if words(cell) == wanted), None)

    def values(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for _, row in self.lines]

    def _choose(self) -> None:
        for header, value in self.reading.where.items():
            if (index := self.index_of(header)) is None:
                raise InputError(
                    f"{self.source} has no column {header!r}. It has: {', '.join(self.header)}."
                )
            values, wanted = self.values(index), _plain(value)
            if wanted not in values:
                some = ", ".join(list(dict.fromkeys(values))[:20])
                raise InputError(
                    f"In {self.source}, no row has {value!r} as {header}. There are: {some}."
                )
            self.lines = [
                row for row, each in zip(self.lines, values, strict=True) if each == wanted
            ]

    def cells(self, line: int, row: list[str]) -> dict[str, Cell]:
        def at(index: int | None) -> str:
            return row[index] if index is not None and index < len(row) else ""

        return {
            name: Cell(line, name, at(index), at(self.unit_columns[name]) or unit)
            for name, (index, unit) in self.columns.items()
        }

    @property
    def rows(self) -> list[dict[str, Cell]]:
        return [self.cells(*each) for each in self.lines]

    @property
    def ignored(self) -> list[str]:
        """The headers of the columns that have none of the names."""
        used = {*(column.index for column in self.columns.values()), *self.unit_columns.values()}
        return [cell for at, cell in enumerate(self.header) if cell and at not in used]

    def findings(self) -> list[Finding]:
        if not (rows := sorted(self.left_out)):
            return []
        named = "; ".join(f"line {line} ({text})" for line, text in rows[:NAMED_ROWS])
        if rest := [line for line, _ in rows[NAMED_ROWS:]]:
            named += f"; and lines {_ranges(rest)}"
        message = f"Left out of {Path(self.source).name}: {plural(len(rows), 'row')}, {named}."
        return [Finding(code=Code.ROWS_LEFT_OUT, message=message)]

    def _notation(self) -> Notation:
        try:
            return notation_of(
                (self.values(c.index) for c in self.columns.values()), self.delimiter
            )
        except ValueError as error:
            raise InputError(f"{self.source} {error}") from None

    def refuse(self, cell: Cell, problem: str) -> InputError:
        return InputError(
            f"{self.source}, line {cell.line}: {cell.column} is {cell.text!r}; {problem}"
        )

    def number(self, cell: Cell) -> tuple[float, str]:
        """The value, and the cell's own unit."""
        try:
            return self.notation.read(cell.text if len(cell.text) <= MAX_CELL else "")
        except ValueError as error:
            raise self.refuse(cell, str(error)) from None
