"""Reads the sheets of an .xlsx workbook as rows of text."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dask.utils import format_bytes

from gpuscale.capacity.tables.headers import Row
from gpuscale.core.errors import InputError

SUFFIXES = (".xlsx", ".xlsm")
MAX_UNPACKED_BYTES = 32 * 2**20
MAX_CELLS = 2_000_000
"""Counting the empty ones before a row's last."""


class Number(str):
    """A cell that the workbook holds as a number, so that its point is surely a decimal mark."""

    unit = ""
    """That which its format shows."""
    may_be_days = False
    """pandas saves a length of time as days, in a format that shows no fraction."""


def _number(value: float, form: str) -> Number:
    number = Number(value)
    if shown := re.fullmatch(r'''[#,0.\\ ]+" ?([a-zA-Z/]+)"''', form):
        number.unit = shown[1].lower()
    number.may_be_days = form == "0" and bool(value % 1)
    return number


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if type(value) in (int, float):
        return _number(value, cell.number_format or "")
    return "" if value is None else str(value)


def _sheets(path: str | Path) -> Iterator[tuple[str, list[Row]]]:
    from openpyxl import load_workbook

    with open(path, "rb") as file:
        book, cells = load_workbook(file, read_only=True, data_only=True), 0
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs write a wrong size, which would cut rows off.
            rows = []
            for line, row in enumerate(sheet.iter_rows(), 1):
                if (cells := cells + len(row) + 1) > MAX_CELLS:
                    raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells.")
                rows += [(line, list(map(_text, row)))] * bool(row)
            yield sheet.title, rows


def read_workbook(path: str | Path, limit: int) -> dict[str, list[Row]]:
    """By sheet. A formula gives the value that was saved with it. `limit` is for the file's bytes."""
    try:
        if Path(path).stat().st_size > limit:
            raise InputError(
                f"{path} is too large for a table: the limit is {format_bytes(limit)}."
            )
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to more than the limit of {format_bytes(MAX_UNPACKED_BYTES)}."
                )
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            return dict(_sheets(path))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror or error}.") from None
    except Exception as error:  # The parsers of ZIP, XML and cells each have errors of their own.
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from None
