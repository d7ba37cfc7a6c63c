"""One cluster to start or borrow."""

from dataclasses import dataclass

from gpuscale.model.hardware import GpuMemory
from gpuscale.model.spec import Spec


@dataclass(frozen=True)
class ClusterRequest:
    spec: Spec
    device: str
    transport: str
    workers: int
    devices: tuple[str, ...] = ()
    memory: GpuMemory | None = None
