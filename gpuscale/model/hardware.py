"""A machine, its GPUs and its measured ceilings. None means not reported."""

from itertools import combinations

from pydantic import computed_field

from gpuscale.model.base import Record
from gpuscale.model.finding import Check


class Gpu(Record):
    index: int
    uuid: str | None = None
    name: str | None = None
    memory_bytes: int | None = None
    free_bytes: int | None = None
    compute_capability: tuple[int, int] | None = None
    mig: bool | None = None
    mig_devices: dict[str, int | None] = {}
    """Memory of each MIG instance, by UUID."""
    other_processes: int | None = None
    uncorrected_ecc_errors: int | None = None
    nvlink_errors: int | None = None
    temperature_c: int | None = None
    throttle_reasons: int | None = None


class Topology(Record):
    """`links[a][b]` as nvidia-smi names it (NV2, PIX, SYS), or `?` where it is not known."""

    links: tuple[tuple[str, ...], ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gpus(self) -> int:
        return len(self.links)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.gpus), 2))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pairs_without_nvlink(self) -> list[tuple[int, int]]:
        return [(a, b) for a, b in self.pairs if not self.links[a][b].startswith(("NV", "?"))]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pairs_unknown(self) -> list[tuple[int, int]]:
        return [(a, b) for a, b in self.pairs if self.links[a][b] == "?"]


class Hardware(Record):
    host: str
    cpu: str
    cores: float
    """Usable cores: the affinity mask, capped by the cgroup quota."""
    memory_bytes: int
    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    cuda: str | None = None
    nvml_error: str | None = None
    topology: Topology = Topology()
    gpudirect_storage: str = "unknown"
    nvidia_smi: str | None = None


class Link(Record):
    transport: str
    source: int
    target: int
    bytes_per_second: float
    latency_seconds: float


class Ceilings(Record):
    """What `calibrate` measured. Rates are for one worker."""

    device: str
    machine: str
    created: str
    links: tuple[Link, ...] = ()
    storage_cold_bytes_per_second: float | None = None
    storage_warm_bytes_per_second: float | None = None
    memory_bytes_per_second: float | None = None
    copy_bytes_per_second: dict[str, float] = {}
    matmul_flops_per_second: dict[str, float] = {}
    notes: tuple[str, ...] = ()


class Diagnosis(Record):
    """What `doctor` found. `topology` is the saved one, if one was given."""

    checks: tuple[Check, ...]
    topology: Topology
    hardware: Hardware
    versions: dict[str, str]
