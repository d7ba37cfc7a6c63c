"""What the sweep's process and a driver say to each other about a trial."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gpuscale.core.trace import Trace
from gpuscale.run.workloads.jobs import Job


@dataclass(frozen=True)
class TrialRequest:
    job: Job
    arguments: dict[str, Any]
    """All but `client`."""
    wants_client: bool
    shuffle: str
    timeout: float
    evict: tuple[str, ...] = ()
    """Files to drop from the page cache first."""
    mode: Literal["recorded", "unsynced", "dask_report"] = "recorded"
    label: str = "trial"
    """Of its NVTX range."""
    script_args: tuple[str, ...] = ()
    setup: "TrialRequest | None" = None
    """To run first, if it has not yet run on this cluster."""
    wants_prepared: bool = False
    writes_log: str | None = None
    """The file in which the job's writes are to be noted, if they are."""
    starting_seconds: float = 0.0
    """For a script: how long its process and its cluster may take to start."""


@dataclass(frozen=True)
class ClusterFacts:
    """What is learnt of a cluster that is not ours to define."""

    most_workers: int | None
    """None if it can grow."""
    gpu_workers: bool
    """Whether every worker has a CUDA context, as Dask-CUDA's do from the start."""
    cuda_drivers: bool
    stand_in: bool
    protocol: str


@dataclass(frozen=True)
class Outcome:
    status: Literal["ok", "failed", "timeout"] = "ok"
    reason: str | None = None
    traceback: str | None = None
    seconds: float | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """Of a trial that finished: its answer, its code and the bytes that it read."""
    trace: Trace | None = None
    dask_report: str | None = field(default=None, repr=False)
    startup_seconds: float | None = None
    """Of a cluster that was started for this trial alone."""
    writes: tuple[str, ...] = ()
    """What the job did that cannot be repeated."""
