"""What NVML says of this machine's GPUs. Every call may be unsupported, and then gives None."""

from typing import Any

import psutil
import pynvml

from gpuscale.capture.probes.cuda import CudaDriver, on_stand_ins
from gpuscale.capture.probes.telemetry import active_links, nvlink_errors
from gpuscale.core.hardware import Gpu, MigInstance, Topology

COMPUTE_MODES = {0: "default", 2: "prohibited", 3: "exclusive"}
P2P_NVLINK = 2  # pynvml's constants for this index are wrongly tuples.
UNCORRECTED, VOLATILE = 1, 0
PCIE_LEVELS = {0: "PIX", 10: "PIX", 20: "PXB", 30: "PHB", 40: "NODE", 50: "SYS"}


def _ask(name: str, *args: Any) -> Any:
    try:
        return getattr(pynvml, name)(*args)
    except (pynvml.NVMLError, AttributeError):
        return None


def _get(name: str, *args: Any) -> Any:
    return _ask("nvmlDeviceGet" + name, *args)


def _other_processes(handle: Any) -> int | None:
    processes = _get("ComputeRunningProcesses", handle)
    if processes is None:
        return None
    me, pids = psutil.Process(), {each.pid for each in processes}
    others = len(pids - {each.pid for each in (me, *me.children(recursive=True))})
    if others and me.pid not in pids:
        # In a container NVML gives the host's ids, so this process may be among them.
        cuda, uuid = CudaDriver(), str(_get("UUID", handle)).replace("MIG-", "GPU-")
        others -= uuid in map(cuda.uuid_of, cuda.devices_in_use())
    return others


def _mig_fields(handle: Any) -> dict[str, Any]:
    slots = range(_get("MaxMigDeviceCount", handle) or 0)
    sizes, states = {}, {}
    for each in filter(None, (_get("MigDeviceHandleByIndex", handle, slot) for slot in slots)):
        uuid, memory = _get("UUID", each), _get("MemoryInfo", each)
        sizes[uuid] = getattr(memory, "total", None)
        states[uuid] = MigInstance(
            free_bytes=getattr(memory, "free", None), other_processes=_other_processes(each)
        )
    return {"mig_devices": sizes, "mig_instances": states}


def _memory_repair(handle: Any) -> str | None:
    """Cards from Ampere on remap rows, and older ones retire pages."""
    rows = _get("RemappedRows", handle)
    pending, failed = rows[2:] if rows else (_get("RetiredPagesPendingStatus", handle), None)
    return None if pending is None else "failed" if failed else "pending" if pending else "none"


def _gpu(index: int, handle: Any) -> Gpu:
    if handle is None:
        return Gpu(index=index)
    memory, mig = _get("MemoryInfo", handle), _get("MigMode", handle)
    rates, reasons = _get("UtilizationRates", handle), _get("CurrentClocksEventReasons", handle)
    fields = {
        "index": index,
        "uuid": _get("UUID", handle),
        "name": _get("Name", handle),
        "memory_bytes": getattr(memory, "total", None),
        "free_bytes": getattr(memory, "free", None),
        "compute_capability": _get("CudaComputeCapability", handle),
        "mig": None if mig is None else bool(mig[0]),
        "other_processes": _other_processes(handle),
        "utilization": None if rates is None else rates.gpu / 100,
        "compute_mode": COMPUTE_MODES.get(_get("ComputeMode", handle)),
        "uncorrected_ecc_errors": _get("TotalEccErrors", handle, UNCORRECTED, VOLATILE),
        "nvlink_errors": nvlink_errors(pynvml, handle),
        "temperature_c": _get("Temperature", handle, 0),
        "throttle_reasons": _get("CurrentClocksThrottleReasons", handle)
        if reasons is None
        else reasons,
        "pcie_width": _get("CurrPcieLinkWidth", handle) or None,
        "pcie_max_width": _get("MaxPcieLinkWidth", handle) or None,
        "memory_repair": _memory_repair(handle),
    }
    return Gpu.model_validate(fields | (_mig_fields(handle) if mig and mig[0] else {}))


def _link(one: Any, other: Any) -> str:
    status = None if one is None or other is None else _get("P2PStatus", one, other, P2P_NVLINK)
    if status is None:
        return "?"
    if status != 0:
        return PCIE_LEVELS.get(_get("TopologyCommonAncestor", one, other), "SYS")
    links, bus = active_links(pynvml, one), getattr(_get("PciInfo", other), "busId", "")
    ends = [getattr(_get("NvLinkRemotePciInfo", one, link), "busId", None) for link in links]
    return f"NV{ends.count(bus) or len(links) or 1}"  # Through a switch, all links reach all.


def read_gpus() -> dict[str, Any]:
    """The GPU fields of a Hardware record. Creates no CUDA context."""
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        return {"nvml_error": str(error)}
    handles = [_get("HandleByIndex", index) for index in range(count)]
    cuda = _ask("nvmlSystemGetCudaDriverVersion")
    links = [
        ["X" if a == b else _link(handles[a], handles[b]) for b in range(count)]
        for a in range(count)
    ]
    return {
        "gpus": [_gpu(index, handle) for index, handle in enumerate(handles)],
        "driver": _ask("nvmlSystemGetDriverVersion"),
        "cuda": f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
        "stand_in": on_stand_ins(),
        "topology": Topology.model_validate({"links": links}),
    }
