"""What there is to run on: the device, the transports, and how many workers."""

from dataclasses import dataclass

from gpuscale.clusters.request import ClusterRequest
from gpuscale.experiments.driver import Drivers
from gpuscale.model.errors import InputError
from gpuscale.model.hardware import Gpu, Hardware
from gpuscale.model.spec import Spec
from gpuscale.preflight.devices import choose_device, gpu_of, transport_obstacle
from gpuscale.preflight.topology import best_connected

_LOCAL_ONLY = ("threads", "memory_limit", "gpu")


@dataclass(frozen=True)
class Ground:
    spec: Spec
    hardware: Hardware
    device: str
    transports: dict[str, str | None]
    """Each transport asked for, with the reason if it cannot run."""
    devices: tuple[str, ...] = ()
    most: int | None = None

    def obstacle(self, workers: int) -> str | None:
        if self.most is None or workers <= self.most:
            return None
        if self.spec.cluster.local:
            return f"{workers} workers need {workers} GPUs, and {self.most} can be used here."
        return f"The cluster has only {self.most} workers."

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(count for count in self.spec.workers if not self.obstacle(count))

    @property
    def usable(self) -> list[str]:
        return [name for name, obstacle in self.transports.items() if not obstacle]

    def devices_for(self, workers: int) -> tuple[str, ...]:
        if not self.devices or self.obstacle(workers):
            return ()
        return best_connected(self.hardware.topology, self.devices, workers)

    @property
    def gpus(self) -> list[Gpu]:
        """The GPUs that some size will use."""
        used = (gpu_of(self.hardware, d) for n in self.sizes for d in self.devices_for(n))
        return sorted({gpu.index: gpu for gpu in used if gpu}.values(), key=lambda gpu: gpu.index)

    def request(self, transport: str, workers: int) -> ClusterRequest:
        return ClusterRequest(self.spec, self.device, transport, workers, self.devices_for(workers))


def _foreign(spec: Spec, hardware: Hardware, drivers: Drivers) -> Ground:
    for key in _LOCAL_ONLY:
        if getattr(spec, key) != getattr(Spec(), key):
            raise InputError(
                f"{key} applies only to clusters that gpuscale defines. Set it where your "
                "cluster's workers are started, or in cluster.options."
            )
    request = ClusterRequest(spec, "cpu", "tcp", 1)
    driver = drivers.get(spec, "cpu", "tcp", None)
    patience = spec.cluster.start_timeout + 60
    count, device, protocol = driver.call("bench:Bench.survey", request, patience=patience)
    if spec.device not in ("auto", device):
        raise InputError(f"device is {spec.device}, but the cluster has {device.upper()} workers.")
    asked = (protocol,) if spec.transport == ("tcp",) else spec.transport
    served = next((name for name in asked if (name == "tcp") == (protocol == "tcp")), None)
    transports = {
        name: None if name == served else f"The cluster's transport is fixed: it speaks {protocol}."
        for name in asked
    }
    return Ground(spec, hardware, device, transports, most=count if spec.cluster.existing else None)


def survey(spec: Spec, hardware: Hardware, drivers: Drivers) -> Ground:
    """Raises InputError if nothing of the request can run here."""
    if spec.cluster.local:
        device, devices = choose_device(spec, hardware)
        transports: dict[str, str | None] = {
            name: transport_obstacle(name, device, hardware) for name in spec.transport
        }
        ground = Ground(spec, hardware, device, transports, devices, len(devices) or None)
    else:
        ground = _foreign(spec, hardware, drivers)
    if not ground.usable:
        raise InputError("Nothing can run here. " + " ".join(map(str, ground.transports.values())))
    if not ground.sizes:
        raise InputError(f"Nothing can run here. {ground.obstacle(spec.workers[0])}")
    return ground
