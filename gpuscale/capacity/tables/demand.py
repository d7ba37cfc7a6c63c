"""The table of demand over time that `autoscale` takes."""

import re
from pathlib import Path

from gpuscale.capacity.autoscale.results import Demand
from gpuscale.capacity.tables.sheets import Cell, Reading, Sheet
from gpuscale.capacity.tables.times import instants, per
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding

JOBS = r"jobs?|req(?:uest)?s?|quer(?:y|ies)|tasks?|calls?|inferences?|arrivals?|runs?"
"""What a worker serves one at a time."""
DEMAND = {
    "time": r"time ?stamp|date ?time|date/time|time|ts$|t$|epoch|elapsed|offset"
    r"|(?P<unit>seconds?|minutes?|hours?)",
    "date": r"date$|day$",
    "rate": rf"(arrival |request |job )?rate|demand|load|(?P<unit>[rq]p[smh]|({JOBS})(?= ?(per\b|/)))",
}
SHORT_RATES = {f"{kind}p{per}": f"jobs/{per}" for kind in "rq" for per in "smh"}


def _rate(sheet: Sheet, cell: Cell) -> float:
    rate, unit = sheet.number(cell)
    if rate < 0:
        raise sheet.refuse(cell, "it should be 0 or more.")
    unit = unit or cell.header_unit
    return rate / per(
        sheet, cell, re.sub(rf"^(in )?({JOBS})\b", "", SHORT_RATES.get(unit, unit)), 1
    )


def _when(cells: dict[str, Cell]) -> Cell:
    date, time = cells.get("date"), cells.get("time")
    if date is None or time is None:
        only = time or cells["date"]
        return (
            only._replace(header_unit="day")
            if date and only.text.isdigit() and len(only.text) < 5
            else only
        )
    if re.match(r"\d+[-/.]\d+[-/.]", time.text):
        return time
    clock = f"{time.text}:00" if time.header_unit.startswith("hour") else time.text
    return time._replace(text=f"{date.text.removesuffix('t00:00:00')} {clock}", header_unit="")


def demand_of(sheet: Sheet) -> Demand:
    """Each rate holds until the next row; the last, for as long as the one before it."""
    if "rate" not in sheet.columns:
        raise InputError(
            f"{sheet.source} needs a column rate. Name yours with --column rate=HEADER."
        )
    whens, rates = [], []
    for line, row in sheet.lines:
        cells = sheet.cells(line, row)
        whens.append(_when(cells))
        rates.append(_rate(sheet, cells["rate"]))
    if len(rates) < 2:
        raise InputError(f"{sheet.source} needs at least two rows, to show how long a rate holds.")
    times, reading = instants(sheet, whens)
    points: dict[float, float] = {}
    for cell, time, rate in zip(whens, times, rates, strict=True):
        if time in points:
            raise sheet.refuse(cell, "give each time once.")
        points[time] = rate
    times = sorted(points)
    edges = [*times, 2 * times[-1] - times[-2]]
    notes = [Finding(code=Code.TABLE_READING, message=reading)] if reading else []
    if sheet.ignored:
        message = f"These columns of the demand were not used: {', '.join(sheet.ignored)}."
        notes.append(Finding(code=Code.IGNORED_COLUMNS, message=message))
    return Demand(
        name=Path(sheet.source).name,
        times=tuple(time - times[0] for time in edges),
        rates=tuple(points[time] for time in times),
        findings=(*sheet.findings(), *notes),
    )


def parse_demand(text: str, source: str, decimal: str | None = None) -> Demand:
    return demand_of(Sheet(text, source, DEMAND, decimal))


def read_demand(path: str | Path, decimal: str | Reading | None) -> Demand:
    reading = decimal if isinstance(decimal, Reading) else Reading(decimal)
    return demand_of(Sheet.of_file(path, "demand table", DEMAND, reading))
