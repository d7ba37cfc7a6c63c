"""What a GPU machine's logs say. None means that they do not say."""

from typing import Literal

from gpuscale.core.base import Record
from gpuscale.core.finding import Check, Flagged
from gpuscale.core.hardware import GpuState, Topology


class MigSlice(Record):
    device: int
    profile: str | None = None
    memory_bytes: int | None = None


class Readings(Record):
    """Means over up to 200 equal runs of samples, in the units of `LoggedGpu`."""

    unit: Literal["seconds", "samples"]
    at: tuple[float, ...]
    """Where each run begins: in seconds if the log has times, and else by the count of samples."""
    values: dict[str, tuple[float | None, ...]]


class LoggedGpu(GpuState):
    """Shares, clocks and rates are means of the samples, and the other figures their highest."""

    title: str
    """How the result's sentences name it."""
    sources: tuple[str, ...]
    host: str | None = None
    bus_id: str | None = None
    instance: int | None = None
    """The MIG instance, where a log measures each apart."""
    samples: int = 0
    seconds: float | None = None
    """From the first sample to the last."""
    peak_utilization: float | None = None
    memory_utilization: float | None = None
    """The share of the time in which the memory interface was busy."""
    peak_memory_bytes: int | None = None
    memory_temperature_c: int | None = None
    power_watts: float | None = None
    power_limit_watts: float | None = None
    sm_clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    throttled_share: float | None = None
    corrected_ecc_errors: int | None = None
    lifetime_uncorrected_ecc_errors: int | None = None
    pcie_replays: int | None = None
    """During the log."""
    pcie_generation: int | None = None
    pcie_max_generation: int | None = None
    pcie_sent_bytes_per_second: float | None = None
    pcie_received_bytes_per_second: float | None = None
    nvlink_sent_bytes_per_second: float | None = None
    nvlink_received_bytes_per_second: float | None = None
    mig_slices: tuple[MigSlice, ...] = ()
    history: Readings | None = None

    @property
    def label(self) -> str:
        return self.title


class Xid(Record):
    """One kind of error that the driver reported of one GPU."""

    code: int
    gpu: str
    bus_id: str | None
    count: int | None
    """None if the log holds only the latest error."""
    meaning: str
    action: str
    fault: bool
    """Whether it is the machine that needs attention, rather than a job."""
    first: str | None = None
    """The driver's own words, the first time."""


class Collective(Record):
    """One run of a program of nccl-tests. Bandwidths are NCCL's bus bandwidth."""

    source: str
    operation: str | None
    ranks: int | None
    hosts: int | None
    gpu: str | None
    peak_bytes_per_second: float | None
    wrong_values: int | None
    bytes_per_second: dict[int, float]
    """By the bytes of the message."""


class LogFile(Record):
    source: str
    formats: tuple[str, ...]
    driver: str | None = None
    cuda: str | None = None


class LogDiagnosis(Flagged):
    summary: str
    logs: tuple[LogFile, ...]
    gpus: tuple[LoggedGpu, ...]
    checks: tuple[Check, ...]
    xids: tuple[Xid, ...]
    collectives: tuple[Collective, ...]
    topology: Topology

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return all(check.status != "failed" for check in self.checks)
