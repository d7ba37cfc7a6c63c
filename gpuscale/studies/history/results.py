"""What `history` gives."""

from typing import Any, Literal

from gpuscale.core.base import Record
from gpuscale.core.counts import Counts
from gpuscale.core.finding import Flagged
from gpuscale.core.hardware import OnWorkers
from gpuscale.report.results import ComparedLine


class PastRun(OnWorkers):
    """A sweep stands for its largest usable worker count, and the median trial there."""

    name: str
    """Its folder, within that of the history."""
    created: str
    status: Literal["ok", "failed", "unfinished"]
    reason: str | None = None
    """Why it failed."""
    workers: int | None = None
    seconds: float | None = None
    usual_seconds: float | None = None
    """What the runs around it took, allowing for the size of its input."""
    cost: float | None = None
    """In dollars, if a price was given."""
    gpu_share: float | None = None
    """Of the GPUs' time, the share in which kernels ran."""
    counts: Counts | None = None
    commit: str | None = None


class Change(Record):
    """A `step` or a `drift` lasts. An `outlier` is one run; nothing tells yet what the `latest` is."""

    kind: Literal["step", "drift", "outlier", "latest"]
    run: str
    """The first that it holds for."""
    earliest: str
    latest: str
    """The noise allows a step at any run between these two. A drift spans them."""
    ratio: float
    """Of the times, after over before, without what the input's growth explains."""
    before_seconds: float
    after_seconds: float
    """For the same input. The lines come from a typical run on either side."""
    file: str | None = None
    line: int | None = None
    code: str | None = None
    function: str | None = None
    """If the line is inside one of the user's functions that tasks ran."""
    line_seconds: float | None = None
    """How many more that line takes."""
    moved: str | None = None
    """The class whose seconds changed most."""
    lines: tuple[ComparedLine, ...] = ()
    differences: dict[str, tuple[Any, Any]] = {}
    """Between the run before `earliest` and `latest`."""
    compared: tuple[str, ...] = ()
    """What both of those recorded, and `differences` therefore covers."""
    strings_compared: bool = True
    """False if the runs have different keys, so that strings and secrets may differ unseen."""
    busy: bool = False
    """Whether other processes used the machine in the slower of the two typical runs, and only then."""


class History(Flagged, OnWorkers):
    kind: Literal["history"] = "history"
    folder: str
    workload: str
    runs: tuple[PastRun, ...]
    """Oldest first."""
    changes: tuple[Change, ...]
    """The lasting ones, oldest first."""
    outliers: tuple[Change, ...] = ()
    noise: float | None = None
    """The standard deviation of one run's time, as a share. None if there are too few runs to judge."""
    least_change: float
    """The smallest ratio that is reported even if nothing else changed."""
    growth: float | None = None
    """The power of the input's size by which the time is taken to grow."""
    sized_by: Literal["bytes_read", "tasks"] | None = None
    price: float | None = None
