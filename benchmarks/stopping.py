"""python -m benchmarks.stopping: how often a speed-up's 95% interval holds the truth.

The times are simulated. The rules that stop a sweep, and its intervals, are the product's own.
"""

import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.stats import is_near, is_steady, pooled_noise, ratio_interval
from gpuscale.core.causes import GOOD_EFFICIENCY
from gpuscale.core.spec import Spec
from gpuscale.render.blocks import Table, as_markdown
from gpuscale.run.sweep import protocol

EARLY = Spec.model_validate(protocol.with_default_protocol({}))
FIXED = Spec(repeats=4, rounds=2)


class Machine(NamedTuple):
    """Deviations of log time."""

    trial: float
    cluster: float = 0.01
    largest: float = 1.0
    """How many times as noisy the largest size is."""
    stalls: float = 0.0
    """The share of trials that take half as long again."""
    efficiency: float = 0.5
    sizes: tuple[int, ...] = (1, 2, 4, 8)


MACHINES = {
    "1% noise": Machine(0.01),
    "3% noise": Machine(0.03),
    "5% noise": Machine(0.05),
    "10% noise": Machine(0.1),
    "20% noise": Machine(0.2),
    "3% noise, and 3% between clusters": Machine(0.03, cluster=0.03),
    "2% noise, and 10% at the largest size": Machine(0.02, largest=5),
    "2% noise, and one trial in ten stalls": Machine(0.02, stalls=0.1),
    "3% noise, at 80% efficiency": Machine(0.03, efficiency=0.8),
    "5% noise, at two sizes": Machine(0.05, sizes=(1, 8)),
    "10% noise, at two sizes": Machine(0.1, sizes=(1, 8)),
}


def _sweep(
    spec: Spec, sizes: Sequence[int], cluster: Callable[[int, int], list[float]]
) -> tuple[dict[int, list[float]], int]:
    """The times of each size, and the number of trials."""
    times: dict[int, list[float]] = {size: [] for size in sizes}
    todo = [(size, kinds) for size in sizes for _, kinds in protocol.planned(spec)]
    trials = 0
    while todo:
        for size, kinds in todo:
            times[size] += cluster(size, kinds.count("timed"))
            trials += len(kinds)
        base, last = times[sizes[0]], times[sizes[-1]]
        efficiency = statistics.median_low(base) / statistics.median_low(last) / sizes[-1]
        again = {size for size in sizes if not is_steady(times[size])}
        if is_near(efficiency, GOOD_EFFICIENCY, last, base):
            again |= {sizes[0], sizes[-1]}
        further = ((size, protocol.further(spec, len(times[size]))) for size in sorted(again))
        todo = [each for each in further if each[1]]
    return times, trials


def simulate(spec: Spec, machine: Machine, sweeps: int, pool: bool = True) -> tuple[float, float]:
    """The share of intervals that held the true speed-up, and the mean number of trials."""
    rng, largest = np.random.default_rng(0), machine.sizes[-1]

    def cluster(size: int, repeats: int) -> list[float]:
        deviation = machine.trial * (machine.largest if size == largest else 1)
        logs = rng.normal(0, machine.cluster) + rng.normal(0, deviation, repeats)
        stalled = 1 + 0.5 * (rng.random(repeats) < machine.stalls)
        return list(80 / size / (machine.efficiency if size > 1 else 1) * np.exp(logs) * stalled)

    held = trials = 0
    for _ in range(sweeps):
        times, count = _sweep(spec, machine.sizes, cluster)
        noise = pooled_noise(times.values()) if pool and spec.max_repeats else None
        confidence = thresholds.SPEEDUP_CONFIDENCE
        low, high = ratio_interval(times[1], times[largest], confidence, (noise, noise)) or (0, 0)
        held += low <= largest * machine.efficiency <= high
        trials += count
    return held / sweeps, trials / sweeps


if __name__ == "__main__":
    rows = [
        (name, f"{trials:.1f}", f"{held:.1%}", f"{simulate(FIXED, machine, 4000)[0]:.1%}")
        for name, machine in MACHINES.items()
        for held, trials in [simulate(EARLY, machine, 4000)]
    ]
    columns = ("machine", "mean trials", "held, stopping early", "held, 4 repeats on 2 clusters")
    print(as_markdown([Table("Simulated: 4,000 sweeps each", columns, rows)]))
