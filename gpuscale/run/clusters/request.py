"""One cluster to start or borrow."""

from dataclasses import dataclass, field
from typing import Any

from gpuscale.core.hardware import GpuMemory
from gpuscale.core.spec import Spec


@dataclass(frozen=True)
class ClusterRequest:
    spec: Spec
    device: str
    transport: str
    workers: int
    devices: tuple[str, ...] = ()
    memory: GpuMemory | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """Further arguments of a local cluster, from a script's own call."""
