"""Demand over time, and the jobs that it brings."""

import numpy as np

from gpuscale.capacity.autoscale.results import Demand
from gpuscale.core.errors import InputError

SHAPES = ("steady", "daily", "spike")
MAX_JOBS = 500_000


def shaped(name: str, rate: float, seconds: float) -> Demand:
    """`daily` swings between 0.2 and 1.8 times the rate; `spike` is 4 times it for a tenth."""
    steps = np.arange(100)
    factors = {
        "steady": np.ones(100),
        "daily": 1 - 0.8 * np.cos(2 * np.pi * (steps + 0.5) / 100),
        "spike": np.where((steps >= 45) & (steps < 55), 4.0, 1.0),
    }[name]
    return Demand(name=name, times=tuple(np.linspace(0, seconds, 101)), rates=tuple(factors * rate))


def arrivals(demand: Demand, random: np.random.Generator) -> np.ndarray:
    """A Poisson process with the demand's rates."""
    times = np.array(demand.times)
    expected = np.diff(times) * demand.rates
    if not 20 <= expected.sum() <= MAX_JOBS:
        raise InputError(
            f"This demand brings about {expected.sum():.0f} jobs; a simulation takes 20 to "
            f"{MAX_JOBS:,}. Change its rate or duration."
        )
    step = np.repeat(np.arange(len(expected)), random.poisson(expected))
    return np.sort(times[step] + random.random(len(step)) * np.diff(times)[step])
