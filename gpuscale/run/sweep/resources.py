"""What there is to run on: the device, the transports, and how many workers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import ASK_FOR_GPUS, Check, Finding
from gpuscale.core.hardware import Gpu, GpuMemory, Hardware
from gpuscale.core.spec import Spec
from gpuscale.run.clusters.loopback import why_not_confined
from gpuscale.run.clusters.request import ClusterRequest
from gpuscale.run.driver.process import Driver, Drivers
from gpuscale.run.preflight.checks import run_checks
from gpuscale.run.preflight.devices import (
    choose_device,
    gpu_workload_skip_reason,
    require_dask_cuda,
    transport_skip_reason,
    usable_devices,
    visible_devices_check,
)
from gpuscale.run.preflight.memory import plan_memory
from gpuscale.run.preflight.speeds import Speeds, slowest
from gpuscale.run.preflight.topology import best_connected
from gpuscale.run.workloads.jobs import Job

_LOCAL_ONLY = ("threads", "memory_limit", "gpu", "workers_per_gpu")
NO_CLIENT_GPU = (
    "This machine has no GPU, and cuDF and CuPy need one on the client too, to build a graph. "
    "Run gpuscale on a GPU node, not on a login node."
)
MAYBE_GPUS = Finding(
    code=Code.MAYBE_GPU_WORKERS,
    message="The workers' hosts have a CUDA driver, but the workers were not started by "
    "Dask-CUDA, so they count as CPU workers.",
    fix=ASK_FOR_GPUS,
)


@dataclass(frozen=True)
class Resources:
    spec: Spec
    hardware: Hardware
    device: str
    transports: dict[str, str | None]
    """Each transport asked for, with the reason if it cannot run."""
    devices: tuple[str, ...] = ()
    """Those that workers may take."""
    most: int | None = None
    spare_device: str = ""
    """Kept for the client, where it cannot share one with a worker."""
    stand_in: bool = False
    findings: tuple[Finding, ...] = ()
    pooled: bool = True
    """Whether the workers may have the RMM pool that the spec asks for."""

    def gpus_for(self, workers: int) -> int:
        return math.ceil(workers / self.spec.workers_per_gpu)

    def skip_reason(self, workers: int) -> str | None:
        if self.most is None or workers <= self.most:
            return None
        if not self.spec.cluster.local:
            return f"The cluster has only {self.most} workers."
        needed, usable = self.gpus_for(workers), len(self.devices)
        reason = f"{workers} workers need {needed} GPUs, and {usable} can be used here."
        return reason + " In Exclusive Process mode the client takes one." * bool(self.spare_device)

    def job_skip_reason(self, job: Job, workers: int) -> str | None:
        if self.device != "gpu" or not job.builtin:
            return None
        if self.spec.cluster.local:
            return gpu_workload_skip_reason(job.builtin.shape, workers)
        if not usable_devices(self.hardware, ()):
            return NO_CLIENT_GPU
        return gpu_workload_skip_reason(job.builtin.shape, 1)

    @property
    def worker_counts(self) -> tuple[int, ...]:
        return tuple(count for count in self.spec.workers if not self.skip_reason(count))

    @property
    def usable(self) -> list[str]:
        return [name for name, skip_reason in self.transports.items() if not skip_reason]

    def devices_for(self, workers: int) -> tuple[str, ...]:
        if not self.devices or self.skip_reason(workers):
            return ()
        return best_connected(self.hardware.topology, self.devices, self.gpus_for(workers))

    @cached_property
    def worker_devices(self) -> list[str]:
        """Those that some worker count will use."""
        return list(dict.fromkeys(each for n in self.worker_counts for each in self.devices_for(n)))

    @property
    def client_device(self) -> str:
        """The one device that the client sees: a worker's, unless none of those can be shared."""
        shareable = _shareable(self.hardware, (*self.worker_devices, *self.devices))
        return shareable[0] if shareable else self.spare_device

    @property
    def gpus(self) -> list[Gpu]:
        """Every GPU that a process of the sweep will touch."""
        return self.hardware.gpus_of([*self.worker_devices, self.client_device])

    @cached_property
    def memory(self) -> GpuMemory | None:
        return self._memory_on(self.worker_devices) if self.worker_devices else None

    def _memory_on(self, devices: Sequence[str]) -> GpuMemory:
        options = self.spec.gpu.model_copy(update={} if self.pooled else {"rmm_pool_size": None})
        return plan_memory(options, self.hardware.gpus_of(devices), self.spec.workers_per_gpu)

    @property
    def speeds(self) -> Speeds:
        """Estimated, for the slowest of the workers' GPUs."""
        return slowest(self.hardware.gpus_of(self.worker_devices))

    def checks(self, versions: dict[str, str], data_bytes: int | None = None) -> list[Check]:
        checks = run_checks(
            self.hardware, versions, self.gpus, data_bytes, self.worker_counts[0], self.memory
        )
        return [*checks, *filter(None, [visible_devices_check(self.spec, self.hardware)])]

    def request(self, transport: str, workers: int) -> ClusterRequest:
        devices = self.devices_for(workers)
        return ClusterRequest(self.spec, self.device, transport, workers, devices, self.memory)

    def growing_request(self, transport: str, workers: int) -> ClusterRequest:
        """For a cluster that may later grow onto any of the devices."""
        memory = self.memory and self._memory_on(self.devices)
        return replace(self.request(transport, workers), devices=self.devices, memory=memory)

    def driver(self, drivers: Drivers, transport: str, root: str | None = None) -> Driver:
        return drivers.get(self.spec, self.device, transport, root, self.client_device)


def _shareable(hardware: Hardware, devices: tuple[str, ...]) -> list[str]:
    modes = {device: getattr(hardware.gpu_of(device), "compute_mode", None) for device in devices}
    return [device for device, mode in modes.items() if mode != "exclusive"]


def local_resources(spec: Spec, hardware: Hardware) -> Resources:
    device, devices = choose_device(spec, hardware)
    spare, sharing = "", spec.workers_per_gpu
    if sharing > 1 and (device != "gpu" or len(_shareable(hardware, devices)) < len(devices)):
        why = "these are CPU workers" if device != "gpu" else "a GPU is in Exclusive Process mode"
        raise InputError(
            f"workers_per_gpu is {sharing}, but {why}. Leave it out, or use GPUs that can be shared."
        )
    if len(devices) > 1 and not _shareable(hardware, devices):
        devices, spare = devices[:-1], devices[-1]
    exposed = None if spec.expose_ucx else why_not_confined(spec.ucx.infiniband)
    transports: dict[str, str | None] = {
        name: transport_skip_reason(name, device, hardware, sharing > 1)
        or (None if name == "tcp" else exposed)
        for name in spec.transport
    }
    return Resources(
        spec,
        hardware,
        device,
        transports,
        devices,
        most=len(devices) * sharing or None,
        spare_device=spare,
        stand_in=hardware.stand_in and device == "gpu",
    )


def _foreign(spec: Spec, hardware: Hardware, drivers: Drivers) -> Resources:
    for key in _LOCAL_ONLY:
        if getattr(spec, key) != getattr(Spec(), key):
            raise InputError(
                f"{key} applies only to clusters that gpuscale defines. Set it where your "
                "cluster's workers are started, or in cluster.options."
            )
    request = ClusterRequest(spec, "cpu", "tcp", 1)
    driver = drivers.get(spec, "cpu", "tcp", None)
    facts = driver.remote(spec.cluster.start_timeout + 60).runner.survey(request)
    device, protocol = str(spec.device), facts.protocol
    message = "The hardware and versions shown are the client's, and no GPU check was run."
    findings = [Finding(code=Code.FOREIGN_CLUSTER, message=message)]
    if device == "auto":
        device = "gpu" if facts.gpu_workers else "cpu"
        findings += [MAYBE_GPUS] * (facts.cuda_drivers and not facts.gpu_workers)
    if device == "gpu" and not usable_devices(hardware, ()):
        message = "This machine has no GPU, so a job can use cuDF or CuPy only inside its tasks."
        findings.append(Finding(code=Code.NO_CLIENT_GPU, message=message, severity="note"))
    asked = (protocol,) if spec.transport == ("tcp",) else spec.transport
    served = next((name for name in asked if (name == "tcp") == (protocol == "tcp")), None)
    transports = {
        name: None if name == served else f"The cluster's transport is fixed: it speaks {protocol}."
        for name in asked
    }
    return Resources(
        spec,
        hardware,
        device,
        transports,
        most=facts.most_workers,
        stand_in=facts.stand_in and device == "gpu",
        findings=tuple(findings),
    )


def require_runnable(resources: Resources) -> Resources:
    if not resources.usable:
        raise InputError(
            "Nothing can run here. " + " ".join(map(str, resources.transports.values()))
        )
    if not resources.worker_counts:
        raise InputError(
            f"Nothing can run here. {resources.skip_reason(resources.spec.workers[0])}"
        )
    return resources


def survey(spec: Spec, hardware: Hardware, drivers: Drivers) -> Resources:
    """Raises InputError if nothing of the request can run here."""
    if not spec.cluster.local:
        return require_runnable(_foreign(spec, hardware, drivers))
    resources = local_resources(spec, hardware)
    if resources.device == "gpu":
        require_dask_cuda()
    return require_runnable(resources)
