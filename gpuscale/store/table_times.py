"""Lengths of time and points in time, as tables give them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate, pairwise

from dateutil import parser

from gpuscale.store.sheets import Cell, Sheet

DAY = 86400
SECONDS = {
    name: seconds
    for names, seconds in (
        ("ns nanosecond nanoseconds", 1e-9),
        ("us μs usec microsecond microseconds", 1e-6),
        ("ms msec millis millisecond milliseconds", 1e-3),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours hourly", 3600),
        ("d day days daily", DAY),
    )
    for name in names.split()
}
_CLOCK = re.compile(r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?")
_PARTS = re.compile(
    r"(?:(\d+) ?d ?)?(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:(\d+(?:[.,]\d+)?) ?s)?"
)
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d+|\d{8}t\d|.*[a-z]{3}.*[ -]\d{2,4}\b")
_DAY_OR_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{2,4}\b")
_EPOCHS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3))
"""From which size a count since 1970 is in which unit: in the next larger, it is past the year 5000."""


def per(sheet: Sheet, cell: Cell, unit: str, default: float) -> float:
    """The seconds in a unit such as `min`, `in ms`, `/h` or `per hour`."""
    word = re.sub(r"^(/|per\b|in\b)", "", unit.strip()).strip(" .")
    if word and word not in SECONDS:
        raise sheet.refuse(cell, f"its unit {unit.strip()!r} is not one of time (ms, s, min, h).")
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
    return value * per(sheet, cell, unit or cell.header_unit, 1)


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


def _dates(sheet: Sheet, cells: Sequence[Cell]) -> list[float]:
    day_first, moments = _day_first(sheet, cells), []
    for cell in cells:
        text = cell.text.upper()
        try:
            try:
                moment = datetime.fromisoformat(text)
            except ValueError:
                ordered = _DAY_OR_MONTH.match(text)
                if not _DATE.match(cell.text) or (
                    ordered and int(ordered[3 if day_first else 1]) > 12
                ):
                    raise
                moment = parser.parse(text, dayfirst=day_first and bool(ordered), tzinfos=_zone)
            stamp = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            raise sheet.refuse(cell, "write dates as 2026-01-31 09:00, or give seconds.") from None
        moments.append((stamp, bool(moment.tzinfo)))
        if moments[0][1] != moments[-1][1]:
            raise sheet.refuse(cell, "give every time a time zone, or none.")
    return [stamp for stamp, _ in moments]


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
    if any(_DATE.match(cell.text) for cell in cells):
        return _dates(sheet, cells), None
    unit = re.sub(r"\b(utc|gmt|local|unix|epoch|of day)\b", "", cells[0].header_unit).strip()
    cells = (
        [cell._replace(header_unit=unit) for cell in cells]
        if unit != cells[0].header_unit
        else cells
    )
    clocks = [_CLOCK.fullmatch(cell.text) for cell in cells]
    if all(clocks) and not re.fullmatch("mm? ss", unit):
        short = next((each[0] for each in clocks if each and not (each[3] or each[4])), None)
        times = _through_midnight(sheet, cells, [_clock(each) for each in clocks if each])
        return times, short and f"Times such as {short} were read as hours and minutes."
    if not unit and (compact := _compact(cells)):
        return compact, f"Times such as {cells[0].text} were read as dates."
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
