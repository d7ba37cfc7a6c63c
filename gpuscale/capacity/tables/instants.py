"""Points in time, as a table of demand gives them."""

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np
from dateutil import parser

from gpuscale.capacity.tables.cells import CLOCK, Cell, clock_seconds, require_units

DAY = 86400
NO_YEAR = 1971
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d+|\d{8}t\d|.*[a-z]{3}.*[ -]\d{2,4}\b")
_DAY_OR_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{2,4}\b")
_EPOCHS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3))
"""From which size a count since 1970 is in which unit: in the next larger, it is past the year 5000."""


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:  # CST and IST each stand for several.
        raise ValueError(name)
    return offset


@lru_cache(1024)
def _parsed(text: str, day_first: bool) -> datetime:
    """Raises ValueError where dateutil would make up a day or a month, or swap the two."""
    ordered = _DAY_OR_MONTH.match(text)
    one, other = (
        parser.parse(
            text.upper(), default=default, dayfirst=day_first and bool(ordered), tzinfos=_zone
        )
        for default in (datetime(NO_YEAR, 1, 1), datetime(NO_YEAR, 3, 15))
    )
    if one != other or (ordered and int(ordered[3 if day_first else 1]) > 12):
        raise ValueError(text)
    return one


def _moment(cell: Cell, day_first: bool) -> datetime:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(cell.text.upper())
    date, _, time = cell.text.rpartition(" ")
    with contextlib.suppress(ValueError, ArithmeticError):
        if (clock := CLOCK.fullmatch(time)) and len(clock[1]) < 3:  # Many rows share their date.
            return _parsed(date, day_first) + timedelta(seconds=clock_seconds(clock))
        if _DATE.match(cell.text):
            return _parsed(cell.text, day_first)
    raise cell.refuse("write dates as 2026-01-31 09:00, or give seconds.")


def _dates(cells: Sequence[Cell]) -> list[float]:
    """A day above 12 settles which comes first, and so do dots. For one day it does not matter."""
    dates = {found[0]: (found, c) for c in cells[::-1] if (found := _DAY_OR_MONTH.match(c.text))}
    day_first = not any(int(found[3]) > 12 for found, _ in dates.values())
    if (
        day_first
        and len(dates) > 1
        and all(int(f[1]) < 13 and f[2] != "." for f, _ in dates.values())
    ):
        first = min(cell for _, cell in dates.values())
        raise first.refuse("day and month could be either way: write dates as 2026-01-31 09:00.")
    moments = [_moment(cell, day_first) for cell in cells]
    for cell, moment in zip(cells, moments, strict=True):
        if (moment.tzinfo is None) != (moments[0].tzinfo is None):
            raise cell.refuse("give every time a time zone, or none.")
        if (moment.year == NO_YEAR) != (moments[0].year == NO_YEAR):
            raise cell.refuse("give every date a year, or none.")
    times = [each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in moments]
    return np.unwrap(times, period=365 * DAY).tolist() if moments[0].year == NO_YEAR else times


def _through_midnight(cells: Sequence[Cell], times: list[float]) -> list[float]:
    """Times of day, oldest or newest first. A jump back by over 12 hours is a midnight."""
    steps = np.diff(times)
    if max(times) >= DAY or all((steps > -DAY / 2) & (steps < 0)):
        return times
    past_noon = (np.array(times[:-1]) >= DAY / 2) & (steps > -DAY / 2) & (steps < -DAY / 3)
    if any(past_noon) and max(times) < 13 * 3600:
        problem = "that may be in the afternoon. Add am and pm, or write 13:00."
        raise cells[int(past_noon.argmax()) + 1].refuse(problem)
    if all((steps > 0) | (steps % DAY <= DAY / 2)):
        return np.cumsum([0, *steps % DAY]).tolist()
    if all(-steps % DAY <= DAY / 2):
        return (-np.cumsum([0, *-steps % DAY])).tolist()
    if max(times) - min(times) > DAY / 2:
        problem = "it is out of order, so its day is not known. Sort the rows, or add dates."
        raise cells[int((steps < 0).argmax()) + 1].refuse(problem)
    return times


def _through_the_week(cells: Sequence[Cell]) -> list[float] | None:
    """For times such as `Mon 09:00`, in order. One that is earlier than the last is of the next week."""
    times, names = [], parser.parserinfo()
    for cell in cells:
        day, _, time = cell.text.partition(" ")
        weekday = names.weekday(day[:3])
        if (
            weekday is None
            or not day.rstrip(".,").isalpha()
            or not (clock := CLOCK.fullmatch(time or "0:00"))
        ):
            return None
        times.append(weekday * DAY + clock_seconds(clock))
    return np.cumsum([0, *np.diff(times) % (7 * DAY)]).tolist()


def _counted(cells: Sequence[Cell]) -> list[float]:
    """Lengths of time from any origin, which may be 1970."""
    require_units(cells)
    times = [cell.seconds() for cell in cells]
    if cells[0].unit:
        return times
    first, second = sorted(times)[:2]
    if 30_000 < first < 70_000 and (second - first <= 1 or max(times) < first + 1000):
        raise cells[0].refuse(
            "that may be a spreadsheet's date. Write 2026-01-31 09:00, or add (s) to its header."
        )
    least, unit = next((each for each in _EPOCHS if max(times) >= each[0]), (first, 1))
    if first < least:
        raise cells[times.index(first)].refuse("give all timestamps in one unit.")
    return [(time - first) * unit for time in times]


def instants(cells: Sequence[Cell]) -> tuple[list[float], str | None]:
    """In seconds from any origin, with a sentence on how they were read if they do not say so."""
    texts, unit = [cell.text for cell in cells], cells[0].unit
    if week := _through_the_week(cells):
        return week, None
    if any(map(_DATE.match, texts)):
        return _dates(cells), None
    if not unit and all(re.fullmatch(r"20[0-4]\d{5}(\d\d){0,3}", text) for text in texts):
        with contextlib.suppress(ValueError):
            moments = [datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S") for text in texts]
            times = [(each - moments[0]).total_seconds() for each in moments]
            return times, f"Times such as {texts[0]} were read as dates."
    if (
        not unit
        and all(re.fullmatch(r"[012]\d[0-5]\d", text) for text in texts)
        and min(texts) < "1"
    ):
        texts = [f"{text[:2]}:{text[2:]}" for text in texts]
    clocks = list(filter(None, map(CLOCK.fullmatch, texts)))
    if len(clocks) < len(texts) or re.fullmatch("mm? ss", unit):
        return _counted(cells), None
    short = next((clock[0] for clock in clocks if not (clock[3] or clock[4])), None)
    times = _through_midnight(cells, list(map(clock_seconds, clocks)))
    return times, short and f"Times such as {short} were read as hours and minutes."
