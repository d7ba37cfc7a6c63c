"""A table of text, and what each of its headers names."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from gpuscale.capacity.tables.cells import DURATION, PER, TIME_UNIT
from gpuscale.capacity.tables.grids import Row, plain
from gpuscale.core.errors import InputError

SAMPLED_ROWS = 5000
EMPTY = ("", "-", "n/a", "na", "null", "none", "nan")
COUNTED = (
    r"gpus?|workers?|devices?|ranks?|procs?|processes|processors?|np|nodes?|machines?|hosts?"
    r"|executors?|threads?|cores?|cpus?|tasks"
)
"""What a job can run on more of."""
SPREAD = re.compile(
    r"\b(std|stddev|stdev|sd|sem|var|variance|err|error|max|ci\d*|iqr|p\d\d|low|high|units?|lost|count)\b"
)
"""A column of these describes another, and is never taken for it."""
NUMERIC = re.compile(
    rf"\W?(\d{{1,3}}([ ']\d{{3}})+|\d)[\d.,]*(e[-+]?\d+)?( ?[a-zμ%/]{{1,12}})?|{DURATION.pattern}"
    r"|(\d+(-| days?,? ))?\d+:\d\d(:[\d.,]+)?"
)
UNIT_CELL = re.compile(rf"[(\[]?((\S+{PER})?{TIME_UNIT})[)\]]?")
_UNIT = re.compile(rf"(in )?({TIME_UNIT}|[rq]p[smh]|usd|eur|gbp|utc|[kmgt]i?b|\W*)|.*{PER}.*")
_NO_UNIT = re.compile(r"\b(mean|avg|average|median|p50)\b|(?<=time) per (epoch|step|job|run)\b")


@dataclass(frozen=True)
class Reading:
    """What the user says about how to read a table."""

    decimal: str | None = None
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Headers, by the column that each is to be taken for."""
    where: Mapping[str, object] = field(default_factory=dict)
    """Only rows that have these values, by header, are read."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal is {self.decimal!r}, but should be '.' or ','.")


def words(header: str) -> str:
    return " ".join(re.sub(r"[_()\[\],:.-]", " ", header).split())


def is_data(row: list[str]) -> bool:
    return len(list(islice(filter(NUMERIC.fullmatch, row), 2))) == 2


def flags(flag: str, values: Mapping[str, str]) -> str:
    return shlex.join(word for pair in values.items() for word in (flag, "=".join(pair)))


class Name(NamedTuple):
    """Patterns of the headers that one column goes by."""

    usual: str
    """Matches the start of a header, whose rest is then the unit."""
    other: str = "(?!)"
    """Is found in a header that may be this column, if none is usual."""
    unit: str = rf"\b{TIME_UNIT}$|\b([mun]s|minutes|hours)\b"
    """Finds the unit in a header that is not usual, and has none in brackets."""

    def rest(self, header: str) -> str | None:
        text = words(_NO_UNIT.sub("", words(header)))
        found = re.match(rf"(?:{self.usual})", text)
        return (
            text[found.end() :].strip() if found and not SPREAD.search(text, found.end()) else None
        )

    def unit_in(self, header: str) -> str:
        if (rest := self.rest(header)) is not None:
            return rest
        text = _NO_UNIT.sub("", header.replace("_", " ")).strip()
        found = re.search(r"[(\[][^)\]]+", text) or re.search(self.unit, words(text))
        return words(found[0]) if found else ""


@dataclass
class Table:
    source: str
    names: Mapping[str, Name]
    """The first is the key: every row of data has it."""
    reading: Reading
    delimiter: str
    titles: list[str]
    header: list[str]
    body: list[Row]

    def index_of(self, header: str) -> int:
        if (wanted := words(plain(header))) not in (known := list(map(words, self.header))):
            raise InputError(f"{self.source} has no column {header!r}. It has: {self.headers}.")
        return known.index(wanted)

    @property
    def headers(self) -> str:
        return ", ".join(filter(None, self.header))[:600]

    @cached_property
    def chosen(self) -> dict[str, int]:
        return {name.lower(): self.index_of(each) for name, each in self.reading.columns.items()}

    @cached_property
    def _top(self) -> list[list[str]]:
        return [row for _, row in self.body[:SAMPLED_ROWS] if is_data(row)]

    def sample(self, at: int) -> list[str]:
        """The numbers near the top of a column, if that is mostly what it holds."""
        cells = [row[at] for row in self._top if at < len(row) and row[at] not in EMPTY]
        numbers = list(filter(NUMERIC.fullmatch, cells))
        return numbers if 2 * len(numbers) >= len(cells) else []

    def has_numbers(self, at: int) -> bool:
        cells = (row[at] for _, row in self.body[:SAMPLED_ROWS] if at < len(row))
        return any(re.match(r"\W?\d", cell) for cell in cells)

    def usual(self, name: str) -> list[int]:
        """The column that the user chose, or else those with a usual header.

        Of several, those with numbers are preferred, and then those with only a unit after the name.
        """
        if name in self.chosen:
            return [self.chosen[name]]
        known = list(map(words, self.header))
        found = [
            at
            for at, header in enumerate(known)
            if usual_name(header, self.names) == name
            and at not in self.chosen.values()
            and not (header.endswith(" min") and f"{header[:-3]}max" in known)
        ]
        found = list(filter(self.has_numbers, found)) or found
        return [n for n in found if _UNIT.fullmatch(self.names[name].unit_in(known[n]))] or found

    def only(self, name: str, found: list[int]) -> dict[str, int]:
        """Raises InputError if there are several, or gives the one by its name."""
        if len(found) > 1:
            one, other = (self.header[at] for at in found[:2])
            either = " or ".join(flags("--column", {name: each}) for each in (one, other))
            fix = "Rename or remove one." if one == other else f"Give {either}"
            raise InputError(
                f"In {self.source}, both {one!r} and {other!r} could be the column {name}. {fix}"
            )
        return {name: found[0]} if found else {}


def usual_name(header: str, names: Mapping[str, Name]) -> str | None:
    return next((name for name, each in names.items() if each.rest(header) is not None), None)
