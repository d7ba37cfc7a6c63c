"""A table's costs, which may be of an hour or of a whole run."""

import re
from collections.abc import Sequence

from gpuscale.capacity.tables.headers import words
from gpuscale.capacity.tables.sheets import Cell, Sheet
from gpuscale.capacity.tables.times import per

_OTHER_CURRENCY = re.compile("€|eur|£|gbp")
_CURRENCY = re.compile(rf"us\$|\$|usd|dollars?|{_OTHER_CURRENCY.pattern}")
_OF_A_RUN = re.compile(r"(/|per) ?(run|job)\b|\btotal\b|\b(run|job)(?= cost)")
_ALIKE, _UNLIKE = 1.03, 1.2
"""Ratios of the largest price to the smallest: what rounding explains, and what it does not."""


def _stated(sheet: Sheet, cell: Cell) -> tuple[str, bool]:
    """The unit of time, if there is one, and whether the cost is that of one worker."""
    for each in (sheet.number(cell)[1], cell.header_unit):
        plain = _OF_A_RUN.sub("", _CURRENCY.sub("", each))
        rest, count = re.subn(r"(/|per) ?(gpu|worker)\b", "", plain)
        if (rest := rest.strip().removesuffix("in")) or count:
            return rest, bool(count)
    return "", False


def cost_of_row(sheet: Sheet, cell: Cell, workers: int) -> float:
    """Of all its workers, and for an hour if it has a unit of time."""
    unit, of_one = _stated(sheet, cell)
    return sheet.number(cell)[0] * (workers if of_one else 1) * 3600 / per(sheet, cell, unit, 3600)


def in_another_currency(sheet: Sheet) -> bool:
    if not (column := sheet.columns.get("cost")):
        return False
    return any(
        map(_OTHER_CURRENCY.search, [sheet.header[column.index], *sheet.values(column.index)])
    )


def are_of_runs(sheet: Sheet, rows: Sequence[tuple[Cell, int, float, float | None]]) -> bool:
    """`rows` have a cost's cell, the workers, the cost and the seconds.

    A bare `cost` is of a run only if it is one price for a worker-hour in every row, and would be
    no such price as the cost of an hour.
    """
    if not rows or any(_stated(sheet, cell)[0] for cell, *_ in rows):
        return False
    header = words(sheet.header[sheet.columns["cost"].index])
    if _OF_A_RUN.search(f"{header} {rows[0][0].text}"):
        if untimed := next((cell for cell, _, _, seconds in rows if not seconds), None):
            raise sheet.refuse(untimed, "a run's cost needs its time. Add a seconds column.")
        return True
    if "hour" in header or not all(seconds for *_, seconds in rows):
        return False
    hourly = [cost / workers for _, workers, cost, _ in rows]
    timed = [cost / workers / (seconds or 1) for _, workers, cost, seconds in rows]
    return max(timed) < _ALIKE * min(timed) and max(hourly) > _UNLIKE * min(hourly)
