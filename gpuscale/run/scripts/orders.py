"""What a sweep's driver tells the process of a script's trial."""

from pathlib import Path
from typing import Any, NamedTuple

from gpuscale.run.clusters.request import ClusterRequest
from gpuscale.run.workloads.jobs import Job


class Borrowed(NamedTuple):
    """A cluster that outlasts the trial."""

    address: str
    security: Any
    workers: list[str]


class SetupOrders(NamedTuple):
    job: Job
    arguments: dict[str, Any]
    wants_client: bool


class TrialOrders(NamedTuple):
    request: ClusterRequest
    scratch: Path
    borrowed: Borrowed | None
    """Without one, the script's process starts the cluster."""
    forkserver: dict[str, Any]
    mode: str
    timeout: float
    setup: SetupOrders | None
