"""What `autoscale` takes and gives."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from gpuscale.core.base import Record, Settings
from gpuscale.core.finding import Finding, Flagged
from gpuscale.core.hardware import OnWorkers
from gpuscale.core.spec import Count, Duration, Pause, Positive


class Policy(Settings):
    """`target` is jobs a worker (queue), a share (utilization), or seconds (latency)."""

    signal: Literal["queue", "utilization", "latency", "fixed"] = "queue"
    target: Positive = 1.0
    floor: Annotated[int, Field(ge=0)] = 1
    ceiling: Annotated[Count, Field(le=1024)] = 8
    cooldown: Pause = 60.0
    interval: Duration = 5.0

    @model_validator(mode="after")
    def _ordered(self) -> "Policy":
        if self.floor > self.ceiling:
            raise ValueError(f"floor ({self.floor}) is above ceiling or quota ({self.ceiling})")
        if self.signal == "utilization" and self.target >= 1:
            raise ValueError(f"a utilization target is a share below 1, not {self.target:g}")
        return self


class Service(OnWorkers):
    """Each worker serves one job at a time."""

    seconds: dict[int, float]
    """Mean seconds of a job, by the number of workers that are busy."""
    startup_seconds: float
    variability: Literal["exponential", "fixed"] = "exponential"
    device: str = "unknown"


class Demand(Record):
    """Jobs a second: `rates[i]` holds from `times[i]` to `times[i + 1]`."""

    name: str
    times: tuple[float, ...]
    rates: tuple[float, ...]
    findings: Annotated[tuple[Finding, ...], Field(exclude=True)] = ()
    """On how its table was read. A plan has them among its own."""


class PolicyOutcome(Record):
    """Latencies are the worst of three draws of the demand; the cost is that of the first."""

    name: str
    policy: Policy
    p50_seconds: float
    p95_seconds: float
    p99_seconds: float
    mean_seconds: float
    seconds_outside_slo: float
    meets_slo: bool
    worker_hours: float
    cost: float | None
    workers_over_time: tuple[float, ...]
    """Paid-for workers, averaged over equal steps of the demand's span."""
    p95_seconds_over_time: tuple[float | None, ...]
    """p95 of the jobs that arrived in each of those steps."""


class AutoscalePlan(Flagged):
    kind: Literal["autoscale"] = "autoscale"
    demand: Demand
    service: Service
    slo_seconds: float
    given: PolicyOutcome
    fixed: PolicyOutcome
    best: PolicyOutcome | None
    summary: str
    adaptive: dict[str, Any] | None
    """Arguments of Dask's `cluster.adapt` for `best`."""
    not_expressed: tuple[str, ...]
