"""What the analysis of one trial adds to a result. The field names are the JSON keys."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from gpuscale.core.base import Record
from gpuscale.core.codes import Code


class Symptom(NamedTuple):
    """Something that the reader of a result should know, with its figures and no words yet."""

    code: Code
    facts: Mapping[str, Any] = MappingProxyType({})
    case: str = ""
    """Which of the code's several forms it is."""


class CauseShare(Record):
    cause: str
    kind: str
    seconds: float
    groups: dict[str, float]
    """The task groups most responsible, with their seconds."""


class GpuUsage(Record):
    utilization: float | None
    peak_memory_bytes: float | None
    """The most that the job had allocated on one GPU, without the unused part of a pool."""
    pcie_bytes_per_second: float | None
    nvlink_bytes: float | None
    energy_joules: float | None
    reserved_memory_bytes: float | None = None
    """The most that NVML saw taken on one GPU: pool, contexts and other processes."""


class PairRate(Record):
    source: int
    target: int
    bytes: float
    bytes_per_second: float
