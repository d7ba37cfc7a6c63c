"""A machine, its GPUs and its measured ceilings. None means not reported."""

from collections.abc import Collection
from itertools import combinations
from typing import Literal

from pydantic import computed_field

from gpuscale.core.base import Record
from gpuscale.core.finding import Check


class OnWorkers(Record):
    """A result, and the kind of workers that it comes from."""

    device: str
    stand_in: bool = False
    """The GPUs were test stand-ins, so no figure is a GPU's."""

    @property
    def workers_kind(self) -> str:
        """How every table and chart names them."""
        if self.device == "unknown":
            return "workers of unknown device"
        return f"{'stand-in ' * self.stand_in}{self.device.upper()} workers"

    def counted(self, workers: int) -> str:
        return f"{workers} {self.workers_kind}".replace("workers", "worker" + "s" * (workers != 1))


class MigInstance(Record):
    free_bytes: int | None = None
    other_processes: int | None = None


class GpuState(Record):
    """What NVML and a log can both say of a GPU, and the rules of health read."""

    index: int | None
    uuid: str | None = None
    name: str | None = None
    memory_bytes: int | None = None
    mig: bool | None = None
    utilization: float | None = None
    """The share of the time in which a kernel ran: of the last moment, or the mean of a log."""
    uncorrected_ecc_errors: int | None = None
    """Since the driver was loaded."""
    nvlink_errors: int | None = None
    temperature_c: int | None = None
    throttle_reasons: int | None = None
    pcie_width: int | None = None
    pcie_max_width: int | None = None
    memory_repair: Literal["none", "pending", "failed"] | None = None
    """Of the rows or pages that the GPU takes out of use when they go bad."""

    @property
    def label(self) -> str:
        return f"GPU {self.index}"


class Gpu(GpuState):
    index: int
    free_bytes: int | None = None
    compute_capability: tuple[int, int] | None = None
    mig_devices: dict[str, int | None] = {}
    """Memory of each MIG instance, by UUID."""
    mig_instances: dict[str, MigInstance] = {}
    other_processes: int | None = None
    compute_mode: Literal["default", "exclusive", "prohibited"] | None = None

    @property
    def device_names(self) -> list[str]:
        """Its name, or one for each MIG instance, so that none is taken for the whole card."""
        name = self.name or "unknown GPU"
        sizes = (f" ({size / 2**30:.0f} GiB)" if size else "" for size in self.mig_devices.values())
        return [f"MIG instance{size} of {name}" for size in sizes] or [name]

    def answers_to(self, device: str) -> bool:
        """Whether `device` is its index, its UUID or the start of that, or an instance's UUID."""
        by_uuid = device.startswith("GPU-") and (self.uuid or "").startswith(device)
        return device == str(self.index) or by_uuid or device in self.mig_devices


class GpuMemory(Record):
    """The bytes of each GPU worker. None is no pool, no limit, or not reported."""

    usable_bytes: int | None
    """What is free on the smallest device, less room for CUDA contexts."""
    pool_bytes: int | None
    spill_limit_bytes: int | None
    workers_per_gpu: int = 1
    """So many such workers fit on each device."""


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
    """Usable memory: the machine's, capped by the cgroup's limit."""
    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    cuda: str | None = None
    nvml_error: str | None = None
    topology: Topology = Topology()
    gpudirect_storage: str = "unknown"
    nvidia_smi: str | None = None
    stand_in: bool = False
    """The GPUs are test stand-ins."""

    def gpu_of(self, device: str) -> Gpu | None:
        return next((gpu for gpu in self.gpus if gpu.answers_to(device)), None)

    def gpus_of(self, devices: Collection[str]) -> list[Gpu]:
        """The GPUs behind these devices. Of a MIG GPU, only the instances named count."""
        named = (gpu for gpu in self.gpus if any(map(gpu.answers_to, devices)))
        return [_narrowed(gpu, devices) if gpu.mig_devices else gpu for gpu in named]

    def has_nvlink(self, devices: Collection[str]) -> bool:
        """Whether it joins any two of these."""
        pairs = combinations((gpu.index for gpu in self.gpus_of(devices)), 2)
        return any(self.topology.links[a][b].startswith("NV") for a, b in pairs)


def _narrowed(gpu: Gpu, devices: Collection[str]) -> Gpu:
    sizes = {name: size for name, size in gpu.mig_devices.items() if name in devices}
    states = [state for name, state in gpu.mig_instances.items() if name in sizes]
    free = [state.free_bytes for state in states if state.free_bytes is not None]
    others = [state.other_processes for state in states if state.other_processes is not None]
    narrowed = {
        "mig_devices": sizes,
        "free_bytes": min(free, default=None),
        "other_processes": sum(others) if others else None,
    }
    return gpu.model_copy(update=narrowed)


class Link(Record):
    transport: str
    source: int
    target: int
    bytes_per_second: float
    latency_seconds: float
    message_bytes: int | None = None


class Ceilings(OnWorkers):
    """What `calibrate` measured. Rates are for one worker."""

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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gpus(self) -> tuple[Gpu, ...]:
        return self.hardware.gpus
