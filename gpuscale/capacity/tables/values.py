"""The numbers in each row of a table of timings, in plain units."""

import re
from itertools import product
from typing import NamedTuple

from gpuscale.capacity.tables.costs import are_of_runs, cost_of_row
from gpuscale.capacity.tables.demand import SHORT_RATES
from gpuscale.capacity.tables.headers import words
from gpuscale.capacity.tables.rows import DID_NOT_RUN, EMPTY, untimed_rows
from gpuscale.capacity.tables.sheets import Cell, Sheet
from gpuscale.capacity.tables.times import require_one_way_with_units, seconds
from gpuscale.core.errors import InputError

_COUNTS = r"x?|(gpu|worker|node|rank|thread|core|cpu)s?"
_DEVIATION = re.compile(r"\b(std ?(dev)?|stdev|sd|standard deviation)\b")
_NODES = re.compile(r"node|machine|host|instance|server")
_IN_EACH_NODE = re.compile(rf"(n ?|num )?(gpu|worker)s ?(/|per) ?({_NODES.pattern})")
_BYTES = {
    f"{prefix}{i}b": base ** (power + 1)
    for power, prefix in enumerate("kmgt")
    for i, base in (("", 1000), ("i", 1024))
}
_MULTIPLES = {"": 1, "b": 1, "rows": 1, "k": 1e3, "m": 1e6, "g": 1e9} | _BYTES


class TimedRow(NamedTuple):
    cells: dict[str, Cell]
    workers: int
    values: dict[str, float]
    unit: str
    """Of its throughput."""
    deviation: float | None = None
    paid_by_run: bool = False
    """Its hourly cost was worked out from that of the run."""


def _throughput(sheet: Sheet, cell: Cell, workers: int) -> tuple[float, str]:
    value, unit = sheet.number(cell)
    if re.match(r"[kmg]\b|%", unit):
        raise sheet.refuse(cell, "write all throughputs in full, and in one unit.")
    unit, each = re.subn(r" ?(/|per) ?(gpu|worker)\b", "", unit or cell.header_unit)
    unit = unit.strip().removeprefix("in ")
    return value * (workers if each else 1), SHORT_RATES.get(unit, unit)


def _size(sheet: Sheet, cell: Cell) -> float | None:
    """None for a name such as `small`, which may still tell series apart."""
    try:
        value, unit = sheet.number(cell)
    except InputError:
        if re.fullmatch(r"[\d.,]+", cell.text):
            raise
        return None
    return value * _MULTIPLES[unit] if unit in _MULTIPLES and value > 0 else None


def workers_per_node(sheet: Sheet) -> str | None:
    """The header of that column, in a table whose sizes count nodes."""
    if not _NODES.search(sheet.header[sheet.columns["workers"].index]):
        return None
    return next((name for name in sheet.ignored if _IN_EACH_NODE.fullmatch(words(name))), None)


def _row(sheet: Sheet, cells: dict[str, Cell], per_node: str) -> TimedRow:
    count, its_unit = sheet.number(cells["workers"])
    if count < 1 or count % 1 or not re.fullmatch(_COUNTS, its_unit):
        raise sheet.refuse(cells["workers"], "it should be a whole number from 1 up.")
    if not re.fullmatch(r"[1-9]\d{0,3}(\.0*)?", per_node):
        raise sheet.refuse(cells["workers"], "its workers per node should be a number from 1 up.")
    workers, values, unit = int(count * float(per_node)), {}, ""
    for name, cell in cells.items():
        if name == "startup":
            values[name] = 0 if cell.text in EMPTY else seconds(sheet, cell)
        elif name == "throughput":
            values[name], unit = _throughput(sheet, cell, workers)
        elif name == "seconds":
            values[name] = seconds(sheet, cell)
        elif name == "cost" and cell.text not in EMPTY:
            values[name] = cost_of_row(sheet, cell, workers)
        elif name == "size" and (size := _size(sheet, cell)):
            values[name] = size * (workers if re.search("gpu|worker", cell.header_unit) else 1)
        if values.get(name, 1) < 0 or (values.get(name) == 0 and name != "startup"):
            unmeasured = ", or empty if it was not measured" * (values[name] == 0)
            raise sheet.refuse(cell, f"it should be above zero{unmeasured}.")
    return TimedRow(cells, workers, values, unit)


def timed_rows(sheet: Sheet) -> list[TimedRow]:
    """Rows of runs that failed or have no time are left out, here and in the sheet."""
    kept, rows = [], []
    untimed = untimed_rows({words(name): column_of(sheet, name) for name in sheet.ignored})
    header = workers_per_node(sheet)
    per_node = column_of(sheet, header) if header else ["1"] * len(sheet.lines)
    for index, (line, row) in enumerate(sheet.lines):
        cells = sheet.cells(line, row)
        times = [cells[name].text for name in ("seconds", "throughput") if name in cells]
        if (
            index in untimed
            or all(text in EMPTY for text in times)
            or any(map(DID_NOT_RUN.fullmatch, times))
        ):
            sheet.leave_out(line, row)
        else:
            kept.append((line, row))
            rows.append(_row(sheet, cells, per_node[index]))
    sheet.lines = kept
    if not rows:
        raise InputError(f"No row of {sheet.source} has a time. {sheet.findings()[0]}")
    if "seconds" in sheet.columns:
        require_one_way_with_units(sheet, [row.cells["seconds"] for row in rows])
        _require_durations(sheet, rows)
    return _with_hourly_costs(sheet, rows)


def _with_hourly_costs(sheet: Sheet, rows: list[TimedRow]) -> list[TimedRow]:
    priced = [row for row in rows if "cost" in row.values]
    costs = [
        (r.cells["cost"], r.workers, r.values["cost"], r.values.get("seconds")) for r in priced
    ]
    if not are_of_runs(sheet, costs):
        return rows
    for row in priced:
        row.values["cost"] *= 3600 / row.values["seconds"]
    return [row._replace(paid_by_run=True) for row in rows]


def _require_durations(sheet: Sheet, rows: list[TimedRow]) -> None:
    """A column headed `time` may say when each run was made."""
    cell, times = rows[0].cells["seconds"], [row.values["seconds"] for row in rows]
    of_day = (
        ":" in cell.text and "throughput" in sheet.columns and times == sorted(times) and times[1:]
    )
    if sheet.header[sheet.columns["seconds"].index] == "time" and (min(times) > 1e9 or of_day):
        raise sheet.refuse(
            cell, "that may be when it ran. Head the column timestamp, or else runtime."
        )


def column_of(sheet: Sheet, header: str) -> list[str]:
    index = sheet.index_of(header)
    return [""] * len(sheet.lines) if index is None else sheet.values(index)


def deviations(sheet: Sheet, rows: list[TimedRow]) -> tuple[str | None, list[float | None]]:
    """The header of the timing's standard deviation, and each row's as a share of its mean."""

    def stem(header: str) -> set[str]:
        return set(_DEVIATION.sub("", words(header)).split()) - {"mean", "avg", "average"}

    timed = [name for name in ("seconds", "throughput") if name in sheet.columns]
    for name, header in product(timed, sheet.ignored):
        own = stem(sheet.header[sheet.columns[name].index])
        if _DEVIATION.search(words(header)) and stem(header) <= own:
            shares: list[float | None] = []
            for row, text in zip(rows, column_of(sheet, header), strict=True):
                try:
                    (spread, unit), (mean, its) = map(
                        sheet.notation.read, (text, row.cells[name].text)
                    )
                    shares.append(abs(spread) / mean if unit == its else None)
                except ValueError:
                    shares.append(None)
            return header, shares
    return None, [None] * len(rows)
