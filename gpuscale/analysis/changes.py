"""What advice may know of a run, and the change that it proposes."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpuscale.model.hardware import GpuMemory
from gpuscale.model.snapshot import DataInfo
from gpuscale.model.spec import GpuOptions


@dataclass(frozen=True)
class Knobs:
    """What is known of a run besides its trace. `parameters` are those that the job takes."""

    device: str = "cpu"
    transport: str = "tcp"
    data: DataInfo | None = None
    parameters: tuple[str, ...] = ()
    params: dict[str, Any] = field(default_factory=dict)
    nvlink_present: bool = False
    """Between GPUs that the run used."""
    gpu: GpuOptions | None = None
    """None unless gpuscale started the GPU workers, and so can change them."""
    gpu_memory: GpuMemory | None = None


class Change(NamedTuple):
    text: str
    setting: str | None = None
    value: Any = None
