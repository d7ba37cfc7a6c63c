"""What the analysis hands to a page besides its result. None of it is stored, or part of the JSON."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuscale.model.base import Record
from gpuscale.model.report import PredictedSeries

TIMELINE_BINS = 200


@dataclass(frozen=True, eq=False)
class Timeline:
    seconds: float
    shares: np.ndarray
    """Share of slots by worker, time bin and class."""
    occupied: np.ndarray
    """Share of slots that ran a task, by worker and time bin."""


class Listing(Record):
    """A file of the user's, as it was when it ran."""

    file: str
    source: str


@dataclass(frozen=True, eq=False)
class Exhibits:
    """Of the median trial at the largest size of a series."""

    timeline: Timeline
    utilization: pd.DataFrame
    """NVML's samples: worker, time, utilization."""
    gpus: tuple[int | None, ...]
    """The index of each worker's GPU, where it is known."""
    forecast: PredictedSeries | None
    listings: tuple[Listing, ...] = ()
