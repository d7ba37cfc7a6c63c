"""What the analysis of one trial adds to a result. The field names are the JSON keys."""

import warnings
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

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


class Kernel(Record):
    name: str
    count: int
    seconds: float
    """Summed over the GPUs."""


class Copies(Record):
    kind: str
    """`to-device`, `to-host`, `on-device`, `peer` or `memset`."""
    count: int
    seconds: float
    bytes: float
    pinned_bytes: float


class GpuReason(Record):
    """A cause for which no kernel ran, in seconds of one GPU, and the line with most of them."""

    cause: str
    kind: str
    seconds: float
    file: str | None
    line: int | None
    code: str | None


with warnings.catch_warnings(action="ignore"):  # The field `copy` hides a deprecated method.

    class GpuShares(Record):
        """The four are shares of `seconds`, and add up to 1. NVML tells only `kernel` from the rest."""

        seconds: float
        kernel: float
        communication: float | None = None
        copy: float | None = None  # type: ignore[assignment]
        idle: float


class CardTime(GpuShares):
    workers: tuple[int, ...]
    waiting_seconds: float | None = None
    """The part of its communication in which it waited for a peer."""
    rank: int | None = None


class GpuTime(GpuShares):
    """As a mean over the GPUs. The line is the one whose kernels ran longest."""

    source: Literal["cupti", "nvml", "trace"]
    kernels: tuple[Kernel, ...]
    copies: tuple[Copies, ...]
    reasons: tuple[GpuReason, ...]
    gpus: tuple[CardTime, ...]
    file: str | None
    line: int | None
    code: str | None


class WorkerUse(Record):
    sent_bytes: float
    received_bytes: float
    shuffled_bytes: float
    peak_memory_bytes: float | None
