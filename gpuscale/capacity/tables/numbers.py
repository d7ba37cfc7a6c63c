"""Numbers as tables write them: with either decimal mark, separators for thousands, and units."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpuscale.capacity.tables.workbooks import Number

_NUMBER = re.compile(r"([^\d.,+-]*)([-+]?[.,]?\d(?:[\d.,'_ ]*\d)?\.?(?:e[-+]?\d+)?)(\D*)")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?(\d*|\d{1,3}([.,'_ ]\d{3})+|\d\d?(,\d\d)+,\d{3})(e[-+]?\d+)?")
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}|\d{4}\.\d\d\.\d\d")
_CURRENCIES = ("", "$", "us$", "usd", "€", "eur", "£", "gbp")


class Notation(NamedTuple):
    mark: str | None
    """The decimal mark, if the table settles it."""
    point_is_plain: bool = False
    """Whether 1.800 is otherwise below two."""

    def read(self, text: str) -> tuple[float, str]:
        """The value, and its own unit. Raises ValueError, which says what is wrong."""
        found = _NUMBER.fullmatch(text)
        if not found or found[1].strip() not in _CURRENCIES:
            raise ValueError("it should be a number.")
        digits, mark = found[2], "." if isinstance(text, Number) else self.mark
        if not mark and _AMBIGUOUS.fullmatch(digits) and ("," in digits or not self.point_is_plain):
            raise ValueError(
                "that is ambiguous: a decimal mark, or thousands? Pass --decimal . or ,"
            )
        whole, _, fraction = digits.partition(mark or ".")
        try:
            value = float(re.sub(r"[.,'_ ]", "", whole) + (f".{fraction}" if fraction else ""))
        except ValueError:
            value = math.nan
        if not _GROUPED.fullmatch(whole) or not (value == 0 or 1e-12 < abs(value) < 1e19):
            raise ValueError(f"it should be a number with {mark or '.'!r} as decimal mark.")
        return value, getattr(text, "unit", "") or f"{found[1]} {found[3]}".strip()


def _digits(cells: Iterable[str]) -> set[str]:
    texts = {each for each in cells if not isinstance(each, Number)}
    found = (_NUMBER.fullmatch(text) for text in texts if not _DATE.fullmatch(text))
    return {each[2] for each in found if each}


def notation_of(cells: Iterable[Sequence[str]], delimiter: str) -> Notation:
    """From the cells of each column. Raises ValueError if they use both marks.

    Commas between cells suggest the point, unless a column reads 950, 1.800, 3.200.
    """
    marks, columns = set(), list(map(_digits, cells))
    for digits in (each for column in columns for each in column):
        if (used := re.findall("[.,]", digits)) and not _AMBIGUOUS.fullmatch(digits):
            repeated = used.count(used[-1]) > 1
            marks.add({".": ",", ",": "."}[used[-1]] if repeated else used[-1])
    if len(marks) > 1:
        raise ValueError("uses both '.' and ',' as decimal marks. Use one.")
    thousands = any(
        all(any(re.fullmatch(form, each) for each in column) for form in (r"\d{3}", r"\d\.\d{3}"))
        for column in columns
    )
    return Notation(next(iter(marks), None), delimiter == "," and not thousands)
