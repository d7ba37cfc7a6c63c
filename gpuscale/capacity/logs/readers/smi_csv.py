"""The CSV of `nvidia-smi --query-gpu`, also as a shell loop or a spreadsheet has saved it."""

import csv
import re
from collections.abc import Sequence

import numpy as np

from gpuscale.capacity.logs.fields import FIELDS, UNREADABLE, field_named
from gpuscale.capacity.logs.log import Log, numbers
from gpuscale.capacity.logs.readers.base import Reader, under_headers
from gpuscale.capacity.logs.times import seconds_from_first
from gpuscale.core.errors import InputError

_LABELS = {
    "time": "timestamp|date|datetime",
    "index": "index|gpu_index|gpu_id|gpu",
    "uuid": "(gpu_)?uuid",
    "bus_id": r"pci\.bus_id|gpu_bus_id",
    "name": "(gpu_)?name",
    "host": "host(name)?|node",
    "driver": "driver_version",
}
_HEADER = re.compile(
    r"\.(?:gpu|memory|used|total|free|draw|limit|link|errors|bus_id|active|hw_|sw_|pending)"
    r"(?:[\w.]*)(?: ?\[[^\]\n]{0,8}\])?\"? *(?:[,;\t|]|$)|_version(?<=driver_version)\"? *(?:[,;\t]|$)",
    re.MULTILINE | re.IGNORECASE,
)
_NO_HEADER = re.compile(r"^(?=[^\n]*\d( ?%| MiB| W)|[^\n,]*, [^\n,]*, )[^\n]*,[^\n]*\d[^\n]*", re.M)
_CHANGING = {"time", "utilization", "memory_used", "memory_free", "temperature", "power"}
EXAMPLE = "--fields timestamp,index,utilization.gpu,memory.used"
MOST_IN_TURN = 16
BURST = 5
"""The rows of one query follow each other at least this many times faster than the queries do."""


def _column(header: str) -> str | None:
    name = re.sub(r"\[.*", "", header[:200]).strip("# ").lower()
    labels = (key for key, pattern in _LABELS.items() if re.fullmatch(pattern, name))
    return next(labels, None) or field_named(name, "query")


def _gpus_by_time(times: Sequence[str]) -> int | None:
    """How many rows each query wrote. None if the times do not show it."""
    if not (seconds := seconds_from_first(times[: 6 * MOST_IN_TURN])):
        return None
    gaps = np.diff(seconds)
    if len(gaps) < MOST_IN_TURN and gaps.max(initial=0) < 0.05:
        return len(seconds)
    for count in range(2, min(MOST_IN_TURN, len(gaps)) + 1):
        between = np.arange(len(gaps)) % count == count - 1
        if gaps[between].min() > BURST * gaps[~between].max() and gaps[~between].max() < 0.5:
            return count
    return 1 if gaps.min() > 0 else None


class QueryCsv(Reader):
    def __init__(self, log: Log, fields: Sequence[str] = ()) -> None:
        super().__init__(log)
        self.given, self.header = bool(fields), list(fields)
        self.columns = list(map(_column, fields))
        self.delimiter, self.unheaded = "" if fields else ",", ""
        self.in_turn = self.rows = 0
        if fields and not any(self.columns):
            raise InputError(f"--fields names no field of nvidia-smi. Write it as in {EXAMPLE}.")

    def feed(self, block: str) -> None:
        if not self.columns and not self.log.formats and not self.unheaded:
            found = _NO_HEADER.search(block[:2000])
            self.unheaded = found[0] if found else ""
        lines: list[str] = []
        for header, below in under_headers(block, _HEADER):
            if header is not None and not re.search("nvidia-smi|--|=", header):
                delimiter = max(",;\t|", key=header.count)
                cells = self._split([header], delimiter)[0]
                if not any(name in (*FIELDS, "bus_id", "driver") for name in map(_column, cells)):
                    below = [header, *below]
                elif list(map(_column, cells)) == self.columns and self.delimiter:
                    below = ["\f", *below]
                else:
                    self._take(lines)
                    self.header, self.columns = cells, list(map(_column, cells))
                    self.delimiter, self.given, self.in_turn, lines = delimiter, False, 0, []
            lines += below if self.columns else ()
        self._take(lines)

    def _split(self, lines: list[str], delimiter: str) -> list[list[str]]:
        try:
            return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{self.log.source} is not readable as CSV: {error}.") from None

    def _take(self, lines: list[str]) -> None:
        filled = [line for line in lines if line.strip(",;|\t\f -:")]
        if not filled:
            return
        self.delimiter = self.delimiter or max(";\t,", key="".join(filled[:50]).count)
        rows, width = self._split(filled, self.delimiter), len(self.columns)
        whole = [row for row in rows if len(row) >= width and not any(row[width:])]
        if self.given and not self.rows and not whole and not self.log.formats:
            raise InputError(
                f"--fields names {width} fields, but the rows of {self.log.source} have "
                f"{len(rows[-1])}, as in: {filled[-1][:200]}"
            )
        for row in rows if len(whole) < len(rows) else ():
            if len(row) > 1 and (len(row) < width or any(row[width:])):
                self.log.coverage.leave_out(self.delimiter.join(row))
        if whole and (columns := self._readable(whole)):
            self._add(columns, lines)

    def _readable(self, rows: list[list[str]]) -> dict[str, Sequence[str]]:
        """The columns, without the rows in which a cell is not of its field's kind."""
        table = list(zip(*rows, strict=False))
        at = {name: n for n, name in reversed(list(enumerate(self.columns))) if name}
        bad = np.zeros(len(rows), dtype=bool)
        for name in (each for each in at if each in FIELDS):
            wrong = numbers(name, table[at[name]]) == UNREADABLE
            if wrong.mean() > 0.5 and not self.rows and (self.given or len(at) > 1):
                raise InputError(
                    f"In {self.log.source}, {table[at[name]][wrong.argmax()][:40]!r} is no value of "
                    f"{self.header[at[name]].strip()}. "
                    + (
                        "Give --fields in the order of the query."
                        if self.given
                        else "Check the header."
                    )
                )
            bad |= wrong
        if bad.any():
            self.log.coverage.leave_out(self.delimiter.join(rows[bad.argmax()]), int(bad.sum()))
            kept = (row for row, wrong in zip(rows, bad, strict=True) if not wrong)
            table = list(zip(*kept, strict=False))
        return {name: table[n] for name, n in at.items()} if table else {}

    def _add(self, columns: dict[str, Sequence[str]], lines: list[str]) -> None:
        count = len(next(iter(columns.values())))
        if not {"index", "uuid", "bus_id"} & columns.keys():
            self.in_turn = self.in_turn or self._gpus_in_turn(columns, lines, count)
            if self.in_turn > 1:
                columns["index"] = [str((self.rows + n) % self.in_turn) for n in range(count)]
        if "driver" in columns:
            self.log.versions["driver"] = columns["driver"][0].strip()[:40]
        for header, column in zip(self.header, self.columns, strict=True):
            if not column and header.strip():
                self.log.coverage.pass_over(header)
        self.rows += count
        self.log.is_in("nvidia-smi --query-gpu")
        self.log.add(columns)

    def _gpus_in_turn(self, columns: dict[str, Sequence[str]], lines: list[str], rows: int) -> int:
        """With no index, a query's rows are its GPUs in order, and must be told from later samples."""
        headers = [n for n, line in enumerate(each for each in lines if each) if line == "\f"]
        count = _gpus_by_time(columns["time"]) if "time" in columns else None
        if count is None and headers and 0 < headers[0] <= MOST_IN_TURN:
            count = headers[0]
        if count is None and (rows == 1 or not _CHANGING & columns.keys()):
            count = rows
        fix = "Add index to the query."
        if count is None:
            self.log.say(
                f"The rows of {self.log.source} do not say which GPU each is of, so those of one "
                "name were taken for samples of one GPU.",
                fix,
            )
        elif count > 1 and count < rows:
            self.log.say(f"The rows of {self.log.source} were taken for {count} GPUs in turn.", fix)
        return count or 1

    def finish(self) -> None:
        if self.columns and not (self.given or self.log.formats or self.log.coverage.left_out):
            raise InputError(f"{self.log.source} has the header of --query-gpu, but no sample.")
        if self.unheaded and not self.columns and not self.log.formats:
            raise InputError(
                f"{self.log.source} looks like nvidia-smi's CSV with no header, so its "
                f"{self.unheaded.count(',') + 1} columns are not known: {self.unheaded[:200]}. Give "
                f"the fields of its --query-gpu, in their order, as in {EXAMPLE}."
            )
