"""The trials that a sweep would run."""

from gpuscale.core.base import Record
from gpuscale.core.hardware import OnWorkers


class PlannedPoint(Record):
    workload: str
    transport: str
    workers: int
    skipped: str | None = None
    clusters: int = 0
    trials: int = 0
    """Warm-ups included."""
    timed: int = 0
    most_trials: int = 0
    seconds: float | None = None
    """Of one trial, in the earlier `run`."""
    startup_seconds: float | None = None
    run: str | None = None


class TrialPlan(OnWorkers):
    """Its seconds and cost are predicted, and None unless every worker count has run before."""

    sizes: tuple[PlannedPoint, ...]
    trials: int
    most_trials: int
    seconds: float | None
    most_seconds: float | None
    budget_seconds: float | None
    timeout_seconds: float
    instance: str | None
    cost_per_hour: float | None
    cost: float | None
