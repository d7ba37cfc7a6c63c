"""How much of a file was understood. Formats change, and a reading that is missed may be the fault."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from gpuscale.capacity.logs.fields import THROTTLE_BITS, UNREADABLE
from gpuscale.core.units import listed, plural

SUBJECTS = {
    "temp|tmp": {"temperature"},
    "remap|retire": {"repair_failed", "repair_pending"},
    "dbe|(ecc|volatile).*uncorr": {"ecc_uncorrected", "ecc_lifetime", "pages_replaced"},
    "therm|reasons": {"throttle", *(n for n, bit in THROTTLE_BITS.items() if bit > 4)},
    "xid": {"xid"},
}
"""What a name says if it is of a GPU's health, and the fields of which one should then be there."""
MOST_LEFT_OUT = 0.1
"""The share of a file's samples that may be unreadable."""
MOST_NAMES, NAMES_SHOWN = 1000, 8


class Coverage:
    def __init__(self) -> None:
        self.samples = self.left_out = 0
        self.first_left_out = ""
        self.unknown: dict[str, bool] = {}
        """The names that are no field, and whether each was chosen to be logged."""
        self.cells, self.unreadable = Counter[str](), Counter[str]()
        """By field."""

    def leave_out(self, line: str, count: int = 1) -> None:
        self.left_out += count
        self.first_left_out = self.first_left_out or line.strip()[:120]

    def pass_over(self, name: str, chosen: bool = True) -> None:
        """A full report has hundreds of names that nobody chose, and is not judged by their number."""
        if len(self.unknown) < MOST_NAMES:
            self.unknown[name.strip()[:80]] = chosen

    def count(self, field: str, values: np.ndarray) -> None:
        self.cells[field] += int((~np.isnan(values)).sum())
        self.unreadable[field] += int((values == UNREADABLE).sum())

    def gaps(self) -> Iterator[str]:
        """The reasons for which the file may hold a fault that was not seen."""
        if self.left_out > MOST_LEFT_OUT * (self.samples + self.left_out):
            yield f"{plural(self.left_out, 'line')} could not be read"
        garbled = {
            n for n, cells in self.cells.items() if self.unreadable[n] > MOST_LEFT_OUT * cells
        }
        if of_health := sorted(garbled & set().union(*SUBJECTS.values())):
            yield f"the values of {listed(of_health)} could not be read".replace("_", " ")
        lacking = [words for words, fields in SUBJECTS.items() if not fields & self.cells.keys()]
        names = [n for n in self.unknown if any(re.search(each, n.lower()) for each in lacking)]
        # Only two formats have Xids, so a file can be complete without them.
        if not names and sum(self.unknown.values()) > len(self.cells) and set(lacking) - {"xid"}:
            names = list(self.unknown)
        if names:
            more = [f"{len(names) - NAMES_SHOWN} more"] * (len(names) > NAMES_SHOWN)
            yield f"gpuscale does not know {listed(names[:NAMES_SHOWN] + more)}"
