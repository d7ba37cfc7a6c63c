"""How far the clocks of a scheduler and its workers are from the client's."""

import math
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

PINGS = 8


class Offset(NamedTuple):
    seconds: float
    error: float

    @classmethod
    def between(cls, low: float, high: float) -> "Offset":
        return cls(0.0, 0.0) if low <= 0 <= high else cls((low + high) / 2, (high - low) / 2)

    def plus(self, low: float, high: float) -> "Offset":
        """That of a clock which is ahead of this one by between `low` and `high`."""
        return self.between(self.seconds - self.error + low, self.seconds + self.error + high)


def measure_offsets(read_clocks: Callable[[], dict[str, float]]) -> dict[str, Offset]:
    """Bound each offset by round trips: a clock was read between our two readings.

    Processes of one host share a monotonic clock, and those of different hosts differ by their
    boot times; so an offset that may be zero is zero. Dask's own estimate is not used: it has
    reached 42 ms between processes of one host.
    """
    bounds: dict[str, tuple[float, float]] = {}
    for _ in range(PINGS):
        sent = monotonic()
        clocks = read_clocks()
        received = monotonic()
        for name, clock in clocks.items():
            low, high = bounds.get(name, (-math.inf, math.inf))
            bounds[name] = (max(low, clock - received), min(high, clock - sent))
        if received - sent < 0.05 and all(low <= 0 <= high for low, high in bounds.values()):
            break
    return {name: Offset.between(*each) for name, each in bounds.items()}
