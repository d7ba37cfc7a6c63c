"""Lengths of time and points in time, as tables give them."""

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import accumulate, pairwise

from dateutil import parser

from gpuscale.capacity.tables.headers import SECONDS, UnknownColumns
from gpuscale.capacity.tables.sheets import Cell, Sheet

DAY = 86400
YEAR = 365 * DAY
NO_YEAR = 1971
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = re.compile(rf"({'|'.join(_WEEKDAYS)})[a-z]*[.,]?(?: (.*))?")
_CLOCK = re.compile(r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?")
_PARTS = re.compile(
    r"(?:(\d+) ?d(?:ays?)?,? ?)?(?:(\d+) ?h(?:(?:ou)?rs?)?,? ?)?(?:(\d+) ?m(?:in(?:ute)?s?)?,? ?)?"
    r"(?:(\d+(?:[.,]\d+)?) ?s(?:ec(?:ond)?s?)?)?"
)
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d+|\d{8}t\d|.*[a-z]{3}.*[ -]\d{2,4}\b")
_DAY_OR_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{2,4}\b")
_EPOCHS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3))
"""From which size a count since 1970 is in which unit: in the next larger, it is past the year 5000."""


def per(sheet: Sheet, cell: Cell, unit: str, default: float) -> float:
    """The seconds in a unit such as `min`, `in ms`, `/h` or `per hour`."""
    word = re.sub(r"^(/|per\b|in\b)", "", unit.strip()).strip(" .")
    if word and word not in SECONDS:
        error = sheet.refuse(cell, f"its unit {unit.strip()!r} is not one of time (ms, s, min, h).")
        headed = cell.column == "seconds" and unit == cell.header_unit  # As in `time_total`.
        raise UnknownColumns(str(error)) if headed else error
    return SECONDS.get(word, default)


def _clock(found: re.Match[str]) -> float:
    hours = int(found[1]) % 12 + 12 * (found[4] == "p") if found[4] else int(found[1])
    return hours * 3600 + int(found[2]) * 60 + float((found[3] or "0").replace(",", "."))


def seconds(sheet: Sheet, cell: Cell) -> float:
    """From a number with any unit, `h:mm:ss` or `5m30s`; `1:30` only if the header says which."""
    days, text = re.fullmatch(r"(?:(\d+)(?:-| days?,? )(?=\d+:))?(.*)", cell.text).groups()  # type: ignore[union-attr]
    if clock := _CLOCK.fullmatch(text):
        if clock[3] or re.fullmatch("hh? mm", cell.header_unit):
            return int(days or 0) * DAY + _clock(clock)
        if re.fullmatch("mm? ss", cell.header_unit):
            return _clock(clock) / 60
    parts = _PARTS.fullmatch(cell.text)
    if parts and sum(map(bool, parts.groups())) > 1:
        sizes = zip(parts.groups("0"), (DAY, 3600, 60, 1), strict=True)
        return sum(float(part.replace(",", ".")) * size for part, size in sizes)
    if ":" in cell.text:
        raise sheet.refuse(cell, "that is ambiguous. Write seconds, or h:mm:ss.")
    value, unit = sheet.number(cell)
    if getattr(cell.text, "may_be_days", False) and not cell.header_unit:
        problem = "that may be days, as pandas saves a timedelta. Add (days) or (s) to its header."
        raise sheet.refuse(cell, problem)
    return value * per(sheet, cell, unit or cell.header_unit, 1)


def require_one_way_with_units(sheet: Sheet, cells: Sequence[Cell]) -> None:
    """Beside `2 min`, a bare `1.1` may be minutes or seconds."""
    bare = next(
        (c for c in cells if not c.header_unit and re.fullmatch(r"[\d.,]*[1-9][\d.,]*", c.text)),
        None,
    )
    for cell in cells if bare else ():
        found = re.fullmatch(r"[\d.,]+ ?([a-z]+)", cell.text)
        if bare and found and SECONDS.get(found[1], 1) != 1:
            raise sheet.refuse(
                bare, f"it has no unit, and line {cell.line} is in {found[1]}. Give each one."
            )


def _day_first(sheet: Sheet, cells: Sequence[Cell]) -> bool:
    """A day above 12 settles it, and so do dots. It does not matter if all rows are of one day."""
    dates = [(found, cell) for cell in cells if (found := _DAY_OR_MONTH.match(cell.text))]
    if not dates or any(int(found[3]) > 12 for found, _ in dates):
        return False
    if len({found[0] for found, _ in dates}) == 1 or any(
        int(f[1]) > 12 or f[2] == "." for f, _ in dates
    ):
        return True
    raise sheet.refuse(
        dates[0][1], "day and month could be either way: write dates as 2026-01-31 09:00."
    )


@lru_cache(1024)
def _spelled_out(text: str, day_first: bool) -> datetime:
    """In the year NO_YEAR if it names none. Raises ValueError unless it names a day and a month."""
    ordered = _DAY_OR_MONTH.match(text)
    if ordered and int(ordered[3 if day_first else 1]) > 12:
        raise ValueError(text)
    one, other = (
        parser.parse(text, default=default, dayfirst=day_first and bool(ordered), tzinfos=_zone)
        for default in (datetime(NO_YEAR, 1, 1), datetime(NO_YEAR, 3, 15))
    )
    if one != other:
        raise ValueError(text)
    return one


def _moment(text: str, day_first: bool) -> datetime:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    if not _DATE.match(text):
        raise ValueError(text)
    date, _, time = text.rpartition(" ")
    if (clock := _CLOCK.fullmatch(time)) and len(clock[1]) < 3:  # Many rows share their date.
        return _spelled_out(date.upper(), day_first) + timedelta(seconds=_clock(clock))
    return _spelled_out(text.upper(), day_first)


def _dates(sheet: Sheet, cells: Sequence[Cell]) -> list[float]:
    day_first, stamps, zoned = _day_first(sheet, cells), list[float](), None
    for cell in cells:
        try:
            moment = _moment(cell.text, day_first)
            stamp = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            raise sheet.refuse(cell, "write dates as 2026-01-31 09:00, or give seconds.") from None
        if zoned == (moment.tzinfo is None):
            raise sheet.refuse(cell, "give every time a time zone, or none.")
        if moment.year == NO_YEAR and stamps:  # December may be followed by January.
            stamp += round((stamps[-1] - stamp) / YEAR) * YEAR
        stamps.append(stamp)
        zoned = moment.tzinfo is not None
    return stamps


def _through_the_week(cells: Sequence[Cell]) -> list[float] | None:
    """For times such as `Mon 09:00`, in order. One that is earlier than the last is of the next week."""
    times = []
    for cell in cells:
        found = _WEEKDAY.fullmatch(cell.text)
        if not (found and (clock := _CLOCK.fullmatch(found[2] or "0:00"))):
            return None
        times.append(_WEEKDAYS.index(found[1]) * DAY + _clock(clock))
    return list(accumulate(((b - a) % (7 * DAY) for a, b in pairwise(times)), initial=0.0))


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:  # CST and IST each stand for several.
        raise ValueError(name)
    return offset


def _through_midnight(sheet: Sheet, cells: Sequence[Cell], times: list[float]) -> list[float]:
    """Times of day, oldest or newest first. A jump back by over 12 hours is a midnight."""
    steps = [later - earlier for earlier, later in pairwise(times)]
    if (
        max(times) >= DAY
        or all(step > 0 for step in steps)
        or all(-DAY / 2 < step < 0 for step in steps)
    ):
        return times
    for cell, earlier, step in zip(cells[1:], times, steps, strict=False):
        if earlier >= DAY / 2 and -DAY / 2 < step < -DAY / 3 and max(times) < 13 * 3600:
            raise sheet.refuse(cell, "that may be in the afternoon. Add am and pm, or write 13:00.")
    for sign in (1, -1):
        gaps = [sign * step % DAY for step in steps]
        if all(
            gap <= DAY / 2 or (sign > 0 and step > 0) for gap, step in zip(gaps, steps, strict=True)
        ):
            return [sign * each for each in accumulate(gaps, initial=0.0)]
    if max(times) - min(times) > DAY / 2:
        late = next(cell for cell, step in zip(cells[1:], steps, strict=True) if step < 0)
        raise sheet.refuse(
            late, "it is out of order, so its day is not known. Sort the rows, or add dates."
        )
    return times


def _compact(cells: Sequence[Cell]) -> list[float] | None:
    """Dates such as 20260131 and 202601310900."""
    if not all(re.fullmatch(r"20[0-4]\d{5}(\d\d){0,3}", cell.text) for cell in cells):
        return None
    try:
        moments = [datetime.strptime(cell.text.ljust(14, "0"), "%Y%m%d%H%M%S") for cell in cells]
    except ValueError:
        return None
    return [moment.replace(tzinfo=UTC).timestamp() for moment in moments]


def instants(sheet: Sheet, cells: Sequence[Cell]) -> tuple[list[float], str | None]:
    """In seconds from any origin, with a sentence on how they were read if they do not say so."""
    if week := _through_the_week(cells):
        return week, None
    if any(_DATE.match(cell.text) for cell in cells):
        return _dates(sheet, cells), None
    unit = re.sub(r"\b(utc|gmt|local|unix|epoch|of day)\b", "", cells[0].header_unit).strip()
    cells = (
        [cell._replace(header_unit=unit) for cell in cells]
        if unit != cells[0].header_unit
        else cells
    )
    military = not unit and all(re.fullmatch(r"[012]\d[0-5]\d", cell.text) for cell in cells)
    if military and any(cell.text.startswith("0") for cell in cells):
        cells = [cell._replace(text=f"{cell.text[:2]}:{cell.text[2:]}") for cell in cells]
    clocks = [_CLOCK.fullmatch(cell.text) for cell in cells]
    if all(clocks) and not re.fullmatch("mm? ss", unit):
        short = next((each[0] for each in clocks if each and not (each[3] or each[4])), None)
        times = _through_midnight(sheet, cells, [_clock(each) for each in clocks if each])
        return times, short and f"Times such as {short} were read as hours and minutes."
    if not unit and (compact := _compact(cells)):
        return compact, f"Times such as {cells[0].text} were read as dates."
    require_one_way_with_units(sheet, cells)
    times = [seconds(sheet, cell) for cell in cells]
    first, second = (*sorted(times), 0.0)[:2]
    if not unit and 30_000 < first < 70_000 and second - first <= 1:
        problem = "that may be a spreadsheet's date. Write 2026-01-31 09:00, or seconds from 0."
        raise sheet.refuse(cells[0], problem)
    for least, size in () if unit else _EPOCHS:
        if max(times) >= least:
            if first < least:
                raise sheet.refuse(cells[times.index(first)], "give all timestamps in one unit.")
            return [(time - first) * size for time in times], None
    return times, None
