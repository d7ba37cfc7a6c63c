"""Turns a text file, a workbook or a data frame into rows of lower-case text."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dask.utils import format_bytes

from gpuscale.capacity.tables.cells import MaybeDays, Number
from gpuscale.core.errors import InputError
from gpuscale.core.files.text import read_text

MAX_BYTES = 10 * 2**20
MAX_UNPACKED_BYTES = 32 * 2**20
MAX_CELLS = 2_000_000
MAX_COLUMNS = 1000
MAX_CELL = 200
Row = tuple[int, list[str]]
"""A line's number, and its cells."""
Grids = dict[str, Iterator[Row]]
"""Where the table may be: by sheet of a workbook, or by delimiter of a text."""


def plain(text: str) -> str:
    """Without a `± 0.1`, quotes, Markdown's emphasis or typographic characters."""
    if isinstance(text, Number) or (text.isdigit() and text.isascii()):
        return text
    text = unicodedata.normalize("NFKC", text[:MAX_CELL] + "?" * (len(text) > MAX_CELL))
    text = re.sub(r" ?(±|\+/-) ?[\d.,]+|[\u200b-\u200d\ufeff]", "", text)
    text = text.replace("\u2212", "-").replace("\u2019", "'")
    return " ".join(text.lower().split()).removeprefix("=").strip("\"'“”*` ")


def _filled(rows: Iterable[Row], source: str) -> Iterator[Row]:
    """Without the empty rows, and those that only draw a line."""
    try:
        for line, row in rows:
            if "".join(row).strip("-:=+ "):
                yield line, [plain(cell) for cell in row[: MAX_COLUMNS + 1]]
    except csv.Error as error:
        raise InputError(f"{source} is not a readable table: {error}.") from None


def text_grids(text: str, source: str, max_rows: int) -> Grids:
    """A sniffer would count the lines above the header too, and they can outnumber the rows."""
    if "\0" in text:
        raise InputError(f"{source} is not a text table. Save it as CSV, or name it .xlsx.")
    if text.count("\n") > max_rows + 1:
        raise InputError(f"{source} has more than the limit of {max_rows:,} rows.")
    top = text[: 2**16]
    tabbed = [line.rstrip().split("\t") for line in top.split("\n")[:-1] if "\t" in line]
    if len({sum(map(bool, row)) for row in tabbed}) == 1 and len(tabbed[0]) < max(map(len, tabbed)):
        text = re.sub("\t+", "\t", text)  # These tabs only line the columns up.

    def split(delimiter: str) -> Iterator[Row]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        return _filled(((reader.line_num, row) for row in reader), source)

    return {delimiter: split(delimiter) for delimiter in ";\t|, " if delimiter in top}


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if type(value) not in (int, float):
        return "" if value is None else str(value)
    if unit := re.fullmatch(r'''[#,0.\\ ]+" ?([a-zA-Z/]+)"''', cell.number_format or ""):
        return Number(f"{value} {unit[1].lower()}")
    return MaybeDays(value) if cell.number_format == "0" and value % 1 else Number(value)


def _sheets(path: str) -> Iterator[tuple[str, Iterator[Row]]]:
    from openpyxl import load_workbook

    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        unpacked, cells = sum(part.file_size for part in zipfile.ZipFile(file).infolist()), 0
        if Path(path).stat().st_size > MAX_BYTES or unpacked > MAX_UNPACKED_BYTES:
            limits = f"{format_bytes(MAX_BYTES)}, or {format_bytes(MAX_UNPACKED_BYTES)} unpacked"
            raise InputError(f"{path} is larger than the limit of {limits}.")
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some programs write a wrong size, which would cut rows off.
            rows = []
            for line, row in enumerate(sheet.iter_rows(), 1):
                if (cells := cells + len(row) + 1) > MAX_CELLS:
                    raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells.")
                rows.append((line, list(map(_text, row))))
            yield sheet.title, _filled(rows, path)


def is_workbook(path: str) -> bool:
    return path.lower().endswith((".xlsx", ".xlsm"))


def file_grids(path: str, max_rows: int) -> Grids:
    if path.lower().endswith((".xls", ".ods", ".numbers", ".parquet")):
        raise InputError(f"{path} is not a text table or an .xlsx workbook. Save it as either.")
    if not is_workbook(path):
        return text_grids(read_text(path, "table", MAX_BYTES), path, max_rows)
    try:
        return dict(_sheets(path))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror or error}.") from None
    except Exception as error:  # The parsers of ZIP, XML and cells each have errors of their own.
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from None
