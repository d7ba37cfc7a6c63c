"""The number in a cell, with either decimal mark, and its unit."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dask.utils import parse_timedelta

from gpuscale.core.errors import InputError

_UNITS = (
    "ns nanosecond nanoseconds|us μs usec microsecond microseconds"
    "|ms msec millis millisecond milliseconds|s sec secs second seconds"
    "|m min mins minute minutes|h hr hrs hour hours hourly|d day days daily"
)
SECONDS = {
    name: parse_timedelta(row.split()[0]) for row in _UNITS.split("|") for name in row.split()
}
TIME_UNIT = f"(?:{'|'.join(SECONDS)})"
PER = r" ?(?:/|\bper\b) ?"
JOBS = r"(?:jobs?|req(?:uest)?s?|quer(?:y|ies)|tasks?|calls?|inferences?|arrivals?|runs?)"
"""What a worker serves one at a time."""
SHORT_RATES = {f"{kind}p{per}": f"jobs/{per}" for kind in "rq" for per in "smh"}
CLOCK = re.compile(r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?")
DURATION = re.compile(rf"(?:\d+(?:[.,]\d+)? ?{TIME_UNIT}(?![a-z]),? ?){{1,4}}")
_NUMBER = re.compile(
    r"(us\$|\$|usd|€|eur|£|gbp)? ?([-+]?[.,]?\d(?:[\d.,'_ ]*\d)?\.?(?:e[-+]?\d+)?)([^\d?]*)"
)
_DIGITS = {
    mark: re.compile(
        rf"[-+]?(\d*([{mark}]\d*)?(e[-+]?\d+)?"
        rf"|([1-9]\d?\d?([{other}'_ ]\d{{3}})+|\d\d?({other}\d\d)+{other}\d{{3}})([{mark}]\d*)?)"
    )
    for mark, other in ((".", ","), (",", r"\."))
}
"""What a number looks like with each decimal mark."""


class Number(str):
    """A cell that a workbook holds as a number, so that its point is surely a decimal mark."""


class MaybeDays(Number):
    """pandas saves a length of time as days, in a format that shows no fraction."""


def _marks(digits: str, among: str = ".,") -> str:
    return "".join(mark for mark in among if _DIGITS[mark].fullmatch(digits))


def decimal_marks(columns: Iterable[Sequence[str]], delimiter: str, source: str) -> str:
    """The decimal mark, or both if no number settles it.

    Commas between the cells suggest the point, unless a column reads 950, 1.800, 3.200.
    """
    settled, in_doubt = set[str](), delimiter != ","
    for cells in columns:
        texts = {cell for cell in cells if not isinstance(cell, Number)}
        numbers = {found[2] for found in map(_NUMBER.fullmatch, texts) if found}
        settled.update(_marks(each) for each in numbers if not each.isdigit())
        shapes = {re.sub(r"\d", "0", each) for each in numbers if len(each) < 6}
        in_doubt |= {"000", "0.000"} <= shapes or (".," in settled and "," in "".join(numbers))
    if {".", ","} <= settled:
        raise InputError(f"{source} uses both '.' and ',' as decimal marks. Use one.")
    return next(iter(settled & {".", ","}), ".," if in_doubt else ".")


def clock_seconds(clock: re.Match[str]) -> float:
    hours = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
    return hours * 3600 + int(clock[2]) * 60 + float((clock[3] or "0").replace(",", "."))


class Cell(NamedTuple):
    source: str
    line: int
    column: str
    text: str
    unit: str
    """That of its column."""
    marks: str

    def refuse(self, problem: str) -> InputError:
        place = f"{self.source}, line {self.line}"
        return InputError(f"{place}: {self.column} is {self.text!r}; {problem}")

    def number(self) -> tuple[float, str]:
        """The value, and the unit that is written beside it."""
        if not (found := _NUMBER.fullmatch(self.text)):
            raise self.refuse("it should be a number.")
        marks = _marks(found[2], "." if isinstance(self.text, Number) else self.marks)
        values = {float(re.sub(rf"[^\de+{m}-]", "", found[2]).replace(m, ".")) for m in marks}
        if len(values) > 1:
            raise self.refuse(
                "that is ambiguous: a decimal mark, or thousands? Give --decimal . or ,"
            )
        if not values or not ((value := values.pop()) == 0 or 1e-12 < abs(value) < 1e19):
            raise self.refuse(f"it should be a number with {self.marks[0]!r} as decimal mark.")
        return value, f"{found[1] or ''} {found[3]}".strip()

    def seconds_in(self, unit: str, default: float = 1) -> float:
        """Of a unit such as `min`, `in ms`, `/h` or `per hour`."""
        word = re.sub(r"^(/|per\b|in\b)", "", unit.strip()).strip(" .")
        if word and word not in SECONDS:
            raise self.refuse(f"its unit {unit.strip()!r} is not one of time (ms, s, min, h).")
        return SECONDS.get(word, default)

    def seconds(self) -> float:
        """From a number with any unit, `h:mm:ss` or `5m30s`; `1:30` only if the header says which."""
        days, *rest = re.split(r"(?<=\d)(?:-| days?,? )(?=\d+:)", self.text, maxsplit=1)
        if clock := CLOCK.fullmatch(rest[0] if rest and days.isdigit() else self.text):
            if clock[3] or re.fullmatch("hh? mm", self.unit):
                return 86400 * int(days if rest else 0) + clock_seconds(clock)
            if re.fullmatch("mm? ss", self.unit) and not rest:
                return clock_seconds(clock) / 60
        if ":" in self.text:
            raise self.refuse("that is ambiguous. Write seconds, or h:mm:ss.")
        if DURATION.fullmatch(self.text):
            parts = re.findall(r"(\d[\d.,]*) ?([^\d, ]+)", self.text)
            if len(parts) > 1:
                return sum(float(n.replace(",", ".")) * SECONDS[unit] for n, unit in parts)
        if isinstance(self.text, MaybeDays) and not self.unit:
            raise self.refuse(
                "that may be days, as pandas saves a timedelta. Add (days) or (s) to its header."
            )
        value, unit = self.number()
        return value * self.seconds_in(unit or self.unit)


def require_units(cells: Sequence[Cell]) -> None:
    """Beside `2 min`, a bare `1.1` may be minutes or seconds."""
    bare = [c for c in cells if not c.unit and re.fullmatch(r"[0.,]*[1-9][\d.,]*", c.text)]
    for cell in cells if bare else ():
        if SECONDS.get(unit := cell.text.lstrip("0123456789., "), 1) != 1:
            raise bare[0].refuse(
                f"it has no unit, and line {cell.line} is in {unit}. Give each one."
            )
