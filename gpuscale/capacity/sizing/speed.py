"""The share of its peak that a GPU is taken to sustain, from published training runs."""

from typing import NamedTuple

import numpy as np

from gpuscale.capacity.cards import card_called, published_runs
from gpuscale.capacity.sizing.results import Card, PublishedRun

WITH_RECOMPUTATION = 3 / 4
"""The forward pass, a third of the work, is done twice."""


class Share(NamedTuple):
    assumed: float
    least: float
    most: float
    """These two are of the runs."""
    runs_on: str | None
    """Their chip. None if no run is of this card's, so that all runs were taken."""


def _reached(run: PublishedRun) -> float:
    card = card_called(run.gpu)
    assert card is not None
    share = 6 * run.parameters * run.tokens / (run.gpu_hours * 3600 * card.tflops["bf16"] * 1e12)
    return share / (WITH_RECOMPUTATION if run.recompute else 1)


def _slow_end(runs: list[PublishedRun], parameters: int) -> float:
    """Larger models reach more. Each run's size gets the least share that it or a larger run reached,
    and the sizes between are interpolated, so that no published run took longer than its estimate.
    """
    sizes = sorted(run.parameters for run in runs)
    floor = [min(_reached(run) for run in runs if run.parameters >= size) for size in sizes]
    return float(np.interp(np.log(parameters), np.log(sizes), floor))


def share_of_peak(card: Card, parameters: int) -> Share:
    """A card with no published run gets the least share of any other."""
    own = [run for run in published_runs() if run.gpu in card.name.split()]
    runs = own or published_runs()
    by_chip = ([run for run in runs if run.gpu == chip] for chip in {run.gpu for run in runs})
    assumed = min(_slow_end(each, parameters) for each in by_chip)
    shares = list(map(_reached, runs))
    return Share(assumed, min(shares), max(shares), own[0].gpu if own else None)
