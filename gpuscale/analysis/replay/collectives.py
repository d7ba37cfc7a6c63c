"""The time of a collective at another worker count. It has one task for each worker, so no graph repeats."""

from dataclasses import dataclass

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.collectives import collectives
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, Ints


@dataclass(frozen=True, eq=False)
class Collective:
    tasks: Ints
    computing: Floats
    """By task."""
    growth: float
    """Seconds of computing that each further worker adds: every worker repeats some of the work."""
    exchange: float

    def seconds(self, workers: int, cores: float, shared_link: bool, faster: float = 1.0) -> float:
        """In a ring all-reduce each worker sends 1 - 1/n of the data, over its own link or one."""
        measured, longest = len(self.tasks), float(self.computing.max())
        total = max(self.computing.sum() + self.growth * (workers - measured), longest)
        uneven = longest > thresholds.UNEVEN * self.computing.min()
        computing = max(total / min(workers, cores), longest * uneven) / faster
        if measured == 1:
            return float(computing)
        sent = (workers - 1) / (measured - 1) * (1 if shared_link else measured / workers)
        return float(computing + self.exchange * sent)


def fit_collectives(evidence: Evidence, base: Evidence) -> list[Collective]:
    found, earlier = [], collectives(base.trace)
    for number, tasks in enumerate(collectives(evidence.trace)):
        computing, growth = evidence.computing[tasks], 0.0
        if number < len(earlier) and len(tasks) > len(before := earlier[number]):
            growth = (computing.sum() - base.computing[before].sum()) / (len(tasks) - len(before))
        exchange = float(np.min(evidence.inside[Cause.COLLECTIVE][tasks]))
        found.append(Collective(tasks, computing, max(float(growth), 0), exchange))
    return found
