"""Sums up content: a hash of what must match, and a few numbers for floats that nearly must.

Floats are projected on fixed random signs. Rounding errors then add up only as the root of their
number, and so does the tolerance, which is why one changed value still shows among millions.
"""

import hashlib
import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-8}
"""Relative, by the size of a float in bytes."""
TEXT_TOLERANCE = 1e-6
"""A float in text may have been single precision."""
CHUNK = 2**16
_SPECIAL = (np.isnan, np.isposinf, np.isneginf)


def _weights(hashes: np.ndarray) -> np.ndarray:
    """Two for each hash, of either sign and from 0.5 to 1.5 in size."""
    uniform = hashes.view("int32").reshape(-1, 2) / 2**31
    return uniform + np.copysign(0.5, uniform)


@cache
def _by_place() -> np.ndarray:
    return _weights(pd.util.hash_array(np.arange(1, CHUNK + 1, dtype="uint64")))


def projected(values: np.ndarray, keys: np.ndarray | None = None) -> list[float]:
    """Each value is weighted by its key, or else by its chunk and its place in that."""
    total = np.zeros(2)
    for number, start in enumerate(range(0, len(values), CHUNK)):
        chunk = values[start : start + CHUNK]
        if keys is None:
            total += chunk @ _by_place()[: len(chunk)] * _by_place()[number % CHUNK, ::-1]
        else:
            total += chunk @ _weights(keys[start : start + CHUNK])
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

    def floats(self, values: np.ndarray, tolerance: float, keys: np.ndarray | None = None) -> None:
        """In their order, unless each has a key of its own."""
        values = values.astype("float64").ravel()
        if not (finite := np.isfinite(values)).all():
            for test in _SPECIAL:
                places = np.flatnonzero(test(values))
                hashes = pd.util.hash_array(places) if keys is None else keys[places]
                self.note((len(places), int(hashes.sum())))
            values[~finite] = 0
        largest = max(values.max(initial=0), -values.min(initial=0))
        values /= largest or 1  # Or the squares could overflow.
        norm = float(np.linalg.norm(values))
        self.number(largest * norm, tolerance)
        if norm:
            self.numbers += [each / norm / tolerance for each in projected(values, keys)]

    def units(self, values: Sequence[float] | np.ndarray, keys: np.ndarray | None = None) -> None:
        """The numbers of other digests."""
        if len(values):
            self.numbers += [
                each / math.sqrt(len(values)) for each in projected(np.array(values), keys)
            ]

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
