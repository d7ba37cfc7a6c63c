"""Reads named columns of numbers from a table as people and spreadsheets save it.

Where a cell can be read in two ways and the rest of the file does not settle it, it is refused.
"""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gpuscale.model.errors import InputError

MAX_BYTES = 10 * 2**20
MAX_CELL = 200
HEADER_WITHIN = 50
_DELIMITERS = ",;\t| "
_NUMBER = re.compile(r"([^\d.,+-]*)([-+]?[.,]?\d(?:[\d.,'_ ]*\d)?\.?(?:e[-+]?\d+)?)(\D*)")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_REMARK = re.compile(r"#|(grand |sub)?total|sum\b|average|mean\b|note|source")


@dataclass(frozen=True)
class Cell:
    line: int
    column: str
    text: str
    header_unit: str


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    text = re.sub("[\u200b-\u200d\ufeff]", "", text)
    return " ".join(text.lower().split()).removeprefix("=").strip("\"'“”*` ")


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        yield reader.line_num, [_plain(cell[: MAX_CELL + 1]) for cell in row]


class Sheet:
    """`names` maps each column to a pattern for its header; what follows the match is its unit."""

    def __init__(
        self, text: str, source: str, names: Mapping[str, str], decimal: str | None
    ) -> None:
        self.source, self.patterns = source, names
        if text.startswith("PK\x03\x04") or "\0" in text:
            raise InputError(f"{source} is not a text table. Save it as CSV.")
        try:
            self.delimiter, line, header = self._find_header(text)
            self.columns = self._columns(header)
            self.ignored = [cell for cell in header if cell and not self._name(cell)]
            rows = [each for each in _rows(text, self.delimiter) if each[0] > line]
        except csv.Error as error:
            raise InputError(f"{source} is not a readable table: {error}.") from None
        self.rows = [self._cells(at, row, header) for at, row in rows if self._is_data(row, header)]
        if not self.rows:
            raise InputError(f"{source} has a header but no rows.")
        self.decimal = decimal or self._decimal_mark()

    def _name(self, cell: str) -> tuple[str, str] | None:
        words = " ".join(re.sub(r"[_()\[\],:.-]", " ", cell).split())
        for name, pattern in self.patterns.items():
            if found := re.match(rf"(?:{pattern})(?![a-z])", words):
                return name, words[found.end() :].strip()
        return None

    def _find_header(self, text: str) -> tuple[str, int, list[str]]:
        top = "\n".join(text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN])
        for delimiter in _DELIMITERS:
            rows = list(_rows(top, delimiter))
            # A title may use the same words; the header is the last such line above numbers.
            for index, (line, row) in enumerate(rows):
                named = {found[0] for found in map(self._name, row) if found}
                below = next(
                    (r for _, r in rows[index + 1 :] if any(c.strip("-: ") for c in r)), []
                )
                if len(named) >= 2 and (below == row or sum(map(bool, map(self._name, below))) < 2):
                    return delimiter, line, row
        raise InputError(
            f"{self.source} has no header row that names at least two of the columns "
            f"{', '.join(self.patterns)}."
        )

    def _columns(self, header: list[str]) -> dict[str, tuple[int, str]]:
        columns: dict[str, tuple[int, str]] = {}
        for index, cell in enumerate(header):
            if found := self._name(cell):
                if found[0] in columns:
                    other = header[columns[found[0]][0]]
                    raise InputError(
                        f"In {self.source}, both {other!r} and {cell!r} could be the column "
                        f"{found[0]}. Rename or remove one."
                    )
                columns[found[0]] = (index, found[1])
        return columns

    def _is_data(self, row: list[str], header: list[str]) -> bool:
        filled = [cell for cell in row if cell.strip("-:= ")]
        if not filled or row == header or _REMARK.match(filled[0]):
            return False
        return len(filled) > 1 or not filled[0][0].isalpha()  # A lone phrase is a footnote.

    def _cells(self, line: int, row: list[str], header: list[str]) -> dict[str, Cell]:
        if any(row[len(header) :]) or (not header[-1] and any(row[len(header) - 1 :])):
            raise InputError(
                f"{self.source}, line {line} has more cells than the header. If its numbers "
                "have commas in them, quote them or separate the cells with semicolons."
            )
        row = row + [""] * len(header)
        return {name: Cell(line, name, row[at], unit) for name, (at, unit) in self.columns.items()}

    def _decimal_mark(self) -> str | None:
        marks = set()
        for cell in (cell for row in self.rows for cell in row.values()):
            found = _NUMBER.fullmatch(cell.text)
            used = re.findall("[.,]", found[2]) if found else []
            if found and used and not _AMBIGUOUS.fullmatch(found[2]):
                repeated = used.count(used[-1]) > 1
                marks.add({".": ",", ",": "."}[used[-1]] if repeated else used[-1])
        if len(marks) > 1:
            raise InputError(f"{self.source} uses both '.' and ',' as decimal marks. Use one.")
        return marks.pop() if marks else None

    def refuse(self, cell: Cell, problem: str) -> InputError:
        return InputError(
            f"{self.source}, line {cell.line}: {cell.column} is {cell.text!r}; {problem}"
        )

    def number(self, cell: Cell) -> tuple[float, str]:
        """The value, and the cell's own unit."""
        found = _NUMBER.fullmatch(cell.text) if len(cell.text) <= MAX_CELL else None
        if not found or found[1].strip() not in ("", "$", "us$", "usd", "€", "eur", "£", "gbp"):
            raise self.refuse(cell, "it should be a number.")
        digits, mark = found[2], self.decimal
        if (
            mark is None
            and _AMBIGUOUS.fullmatch(digits)
            and ("," in digits or self.delimiter == ";")
        ):
            raise self.refuse(
                cell, "that is ambiguous: a decimal mark, or thousands? Pass --decimal . or ,"
            )
        whole, _, fraction = digits.partition(mark or ".")
        grouped = re.fullmatch(r"[-+]?(\d*|\d{1,3}([.,'_ ]\d{3})+)(e[-+]?\d+)?", whole)
        try:
            value = float(re.sub(r"[.,'_ ]", "", whole) + (f".{fraction}" if fraction else ""))
        except ValueError:
            value = math.nan
        if not grouped or not (value == 0 or 1e-12 < abs(value) < 1e18):
            raise self.refuse(cell, f"it should be a number with {mark or '.'!r} as decimal mark.")
        return value, f"{found[1]} {found[3]}".strip()
