"""Sums up content: a hash of what must match, and a few numbers for floats that nearly must.

Floats are projected on fixed random signs. Rounding errors then add up only as the root of their
number, and so does the tolerance, which is why one changed value still shows among millions.
"""

import hashlib
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-8}
"""Relative, by the size of a float in bytes."""
TEXT_TOLERANCE = 1e-6
"""A float in text may have been single precision."""
CHUNK = 2**18
_SPECIAL = (np.isnan, np.isposinf, np.isneginf)


@lru_cache(maxsize=4)
def _weights(start: int) -> np.ndarray:
    """Two rows, each of either sign and from 0.5 to 1.5 in size. They never change."""
    bits = pd.util.hash_array(np.arange(start + 1, start + CHUNK + 1, dtype="uint64"))
    uniform = bits.view("int32").reshape(-1, 2).T / 2**31
    return np.ascontiguousarray(uniform + np.copysign(0.5, uniform))


def projected(values: np.ndarray) -> list[float]:
    total = np.zeros(2)
    for start in range(0, len(values), CHUNK):
        chunk = values[start : start + CHUNK]
        total += _weights(start)[:, : len(chunk)] @ chunk
    return total.tolist()


class Digest:
    """`numbers` are in units of their tolerance, so two digests match if none is over 1 apart."""

    def __init__(self) -> None:
        self.exact = hashlib.sha256()
        self.numbers: list[float] = []
        self.tolerance = 0.0
        self.left_out: set[str] = set()
        """The names of types that could not be compared."""

    def note(self, value: object) -> None:
        self.exact.update(repr(value).encode(errors="replace"))

    def number(self, value: float, tolerance: float) -> None:
        self.tolerance = max(self.tolerance, tolerance)
        if value and math.isfinite(value):
            self.note("+" if value > 0 else "-")
            self.numbers.append(math.log(abs(value)) / tolerance)
        else:
            self.note(value or 0.0)

    def floats(self, values: np.ndarray, tolerance: float) -> None:
        """In their order."""
        values = values.astype("float64").ravel()
        if not (finite := np.isfinite(values)).all():
            for test in _SPECIAL:
                self.exact.update(np.packbits(test(values)).data)
            values[~finite] = 0
        largest = max(values.max(initial=0), -values.min(initial=0))
        values /= largest or 1  # Or the squares could overflow.
        norm = float(np.linalg.norm(values))
        self.number(largest * norm, tolerance)
        if norm:
            self.numbers += [each / norm / tolerance for each in projected(values)]

    def units(self, values: Sequence[float] | np.ndarray) -> None:
        """The numbers of other digests, in their order."""
        if len(values):
            self.numbers += [each / math.sqrt(len(values)) for each in projected(np.array(values))]

    def folded(self) -> list[float]:
        """At most three numbers."""
        if len(self.numbers) > 3:
            numbers, self.numbers = self.numbers, []
            self.units(numbers)
        return self.numbers

    def absorb(self, other: "Digest") -> None:
        """All but its content."""
        self.tolerance = max(self.tolerance, other.tolerance)
        self.left_out |= other.left_out
