"""Finds the header of a table, and which of its columns is which."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpuscale.core.errors import InputError

Row = tuple[int, list[str]]
_CENTRE = r"mean|avg|average|median|p50"
SECONDS = {
    name: seconds
    for names, seconds in (
        ("ns nanosecond nanoseconds", 1e-9),
        ("us μs usec microsecond microseconds", 1e-6),
        ("ms msec millis millisecond milliseconds", 1e-3),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours hourly", 3600),
        ("d day days daily", 86400),
    )
    for name in names.split()
}
_TIME_UNITS = "|".join(SECONDS)
_TIMINGS = ("seconds", "throughput")
SPREAD = re.compile(
    r"\b(std|stddev|stdev|sd|sem|var|variance|err|error|max|ci\d*|iqr|p\d\d|low|high|units?|lost|count)\b"
)
"""A column of these describes another, and is never taken for it."""


class UnknownColumns(InputError):
    """The headers do not say which column is which."""


class Column(NamedTuple):
    index: int  # type: ignore[assignment]
    unit: str


def words(cell: str) -> str:
    return " ".join(re.sub(r"[_()\[\],:.-]", " ", cell).split())


def _usable_costs(
    candidates: Mapping[str, list[Column]], header: list[str], rows: Sequence[Row]
) -> list[Column]:
    """A run's cost gives a price only with its time and above zero, and yields to a stated price."""
    costs = candidates["cost"]
    prices = [each for each in costs if not re.match("total|run|job", header[each.index])]
    if prices or len(costs) > 1 or "seconds" not in candidates:
        return prices
    cells = (row[costs[0].index] for _, row in rows if len(row) > costs[0].index)
    return [] if any(re.fullmatch(r"\W?[0.,]+", cell) for cell in cells) else costs


class Names:
    """`patterns` match the start of each column's header, and the rest of it is the column's unit.

    A pattern's group `unit` is part of that too. `chosen` names headers outright, by column.
    """

    def __init__(self, patterns: Mapping[str, str], chosen: Mapping[str, str]) -> None:
        if wrong := next((name for name in chosen if name not in patterns), None):
            raise InputError(f"--column sets one of {', '.join(patterns)}, not {wrong!r}.")
        self.patterns, self.chosen = patterns, chosen

    def _match(self, cell: str) -> tuple[str, str] | None:
        text = " ".join(
            re.sub(
                rf"\b({_CENTRE})\b|(?<=time) per (epoch|step|job|run)\b", " ", words(cell)
            ).split()
        )
        for name, pattern in self.patterns.items():
            if found := re.match(rf"(?:{pattern})(?![a-z])", text):
                return name, f"{found.groupdict().get('unit') or ''} {text[found.end() :]}".strip()
        return None

    def of(self, cell: str) -> tuple[str, str] | None:
        """The column that this header names, and its unit."""
        found = self._match(cell)
        for name, header in self.chosen.items():
            if words(cell) == words(header):
                unit = re.search(
                    rf"[(\[](.*)[)\]]|(?<!per)[_ ]({_TIME_UNITS})(?:[_ ]({_CENTRE}))?$", cell
                )
                stated = (unit[1] or unit[2]) if unit else ""
                own = found[1] if found and found[0] == name else ""
                # In `time_total`, what follows the name is no unit.
                worded = name == "seconds" and not re.fullmatch(
                    rf"(in )?({_TIME_UNITS})|hh? mm( ss)?|mm? ss", own
                )
                return name, stated if worded or not own else own
        return None if not found or found[0] in self.chosen or SPREAD.search(found[1]) else found

    def header_among(self, rows: Sequence[Row]) -> Row | None:
        """A title may use the same words; the header is the last such line above numbers."""
        for index, (line, row) in enumerate(rows):
            named = {found[0] for found in map(self.of, row) if found}
            below = next((r for _, r in rows[index + 1 :] if any(c.strip("-: ") for c in r)), [])
            numbers = any(re.match(r"\W?\d", cell) for cell in below)
            if len(named) >= 2 and (
                below == row or numbers or sum(map(bool, map(self.of, below))) < 2
            ):
                return line, row
        return None

    def columns(self, header: list[str], rows: Sequence[Row], source: str) -> dict[str, Column]:
        """Of several for one name, that which holds numbers, and then that with a plain unit."""
        for name, wanted in self.chosen.items():
            if words(wanted) not in map(words, header):
                raise InputError(
                    f"{source} has no column {wanted!r} for {name}. It has: {', '.join(header)}."
                )
        candidates: dict[str, list[Column]] = {}
        for index, cell in enumerate(header):
            least = words(cell).endswith(" min") and f"{words(cell)[:-3]}max" in map(words, header)
            if (found := self.of(cell)) and not least:
                candidates.setdefault(found[0], []).append(Column(index, found[1]))

        def holds_numbers(column: Column) -> bool:
            cells = (row[column.index] for _, row in rows[:100] if len(row) > column.index)
            return any(re.match(r"\W?\d", cell) for cell in cells)

        def plain(column: Column) -> bool:
            return bool(re.fullmatch(r"(in )?\w{0,4}|\w+s|.*(/|per ).*", column.unit))

        def of_time(column: Column) -> bool:
            """In `throughput fp32`, what follows the name is a series, not a unit."""
            return bool(
                re.fullmatch(rf"(in )?({_TIME_UNITS})?|[rq]p[smh]|.*(/|per ).*", column.unit)
            )

        if "cost" in candidates and "cost" not in self.chosen:
            candidates["cost"] = _usable_costs(candidates, header, rows)
            candidates = {name: several for name, several in candidates.items() if several}
        for name, several in candidates.items():
            for test in (holds_numbers, of_time if name in _TIMINGS else plain):
                several[:] = filter(test, several) if any(map(test, several)) else several
            if len(several) > 1:
                one, other = (header[each.index] for each in several[:2])
                fix = (
                    "Rename or remove one"
                    if one == other
                    else f"Choose one, as with --column '{name}={other}'"
                )
                raise (UnknownColumns if name in _TIMINGS else InputError)(
                    f"In {source}, both {one!r} and {other!r} could be the column {name}. {fix}."
                )
        return {name: only for name, (only,) in candidates.items()}
