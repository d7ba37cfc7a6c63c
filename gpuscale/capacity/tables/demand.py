"""The table of demand over time that `autoscale` takes."""

import re
from pathlib import Path

from gpuscale.capacity.autoscale.results import Demand
from gpuscale.capacity.tables.cells import JOBS, PER, SHORT_RATES, TIME_UNIT, Cell
from gpuscale.capacity.tables.headers import read_table
from gpuscale.capacity.tables.instants import instants
from gpuscale.capacity.tables.rows import Rows, how_read
from gpuscale.capacity.tables.table import Name, Reading
from gpuscale.core.errors import InputError

MAX_ROWS = 1_000_000
DEMAND = {
    "time": Name(
        r"(time ?stamp|date[ /]?time|time|ts$|t$|epoch|elapsed|offset)(?![a-z])"
        r"|(?=(seconds?|minutes?|hours?)\b)"
    ),
    "date": Name(r"date$|day$"),
    "rate": Name(
        rf"((arrival |request |job )?rate|demand|load)(?![a-z])|(?=[rq]p[smh]\b|{JOBS}{PER})",
        unit=rf"{PER}{TIME_UNIT}$|\b[rq]p[smh]$",
    ),
}


def _rate(cell: Cell) -> float:
    rate, unit = cell.number()
    if rate < 0:
        raise cell.refuse("it should be 0 or more.")
    unit = unit or cell.unit
    return rate / cell.seconds_in(re.sub(rf"^(in )?{JOBS}\b", "", SHORT_RATES.get(unit, unit)))


def _whens(rows: Rows) -> list[Cell]:
    """The date and the time of each row, as one cell."""
    unit = re.sub(r"\b(utc|gmt|local|unix|epoch|of day)\b", "", rows.units.get("time", ""))
    rows.units["time"] = unit.strip()
    dates, times = rows.cells("date"), rows.cells("time")
    if not (dates and times):
        return times or [
            c._replace(unit="day") if re.fullmatch(r"\d{1,4}", c.text) else c for c in dates
        ]
    minutes = ":00" * unit.startswith("hour")
    return [
        time
        if re.match(r"\d+[-/.]\d+[-/.]", time.text)
        else time._replace(
            text=f"{date.text.removesuffix(' 00:00:00')} {time.text}{minutes}", unit=""
        )
        for date, time in zip(dates, times, strict=True)
    ]


def read_demand(path: str | Path, reading: Reading) -> Demand:
    """Each rate holds until the next row; the last, for as long as the one before it."""
    table, columns = read_table(path, DEMAND, reading, MAX_ROWS), dict[str, int]()
    for name in DEMAND:
        columns |= table.only(name, table.usual(name))
    if "rate" not in columns or len(columns) < 2:
        missing = "time" if "rate" in columns else "rate"
        raise InputError(
            f"{path} needs a column {missing}. It has: {table.headers}. "
            f"Name yours with --column {missing}=HEADER."
        )
    rows = Rows(table, columns)
    whens, rates = _whens(rows), list(map(_rate, rows.cells("rate")))
    if len(rates) < 2:
        raise InputError(f"{path} needs at least two rows, to show how long a rate holds.")
    times, note = instants(whens)
    points: dict[float, float] = {}
    for cell, time, rate in zip(whens, times, rates, strict=True):
        if time in points:
            raise cell.refuse("give each time once.")
        points[time] = rate
    times = sorted(points)
    return Demand(
        name=Path(path).name,
        times=tuple(time - times[0] for time in (*times, 2 * times[-1] - times[-2])),
        rates=tuple(points[time] for time in times),
        findings=(*rows.findings(), *([how_read(note)] if note else [])),
    )
