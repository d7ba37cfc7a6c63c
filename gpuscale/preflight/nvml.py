"""What NVML says of this machine's GPUs. Every call may be unsupported, and then gives None."""

from typing import Any

import psutil
import pynvml

from gpuscale.model.hardware import Gpu, Topology

MAX_LINKS = 18
ERROR_COUNTERS = range(4)  # Replay, recovery, flit CRC, data CRC.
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


def _active_links(handle: Any) -> list[int]:
    return [link for link in range(MAX_LINKS) if _get("NvLinkState", handle, link)]


def _mig_devices(handle: Any) -> dict[str, int | None]:
    slots = range(_get("MaxMigDeviceCount", handle) or 0)
    found = filter(None, (_get("MigDeviceHandleByIndex", handle, slot) for slot in slots))
    return {_get("UUID", each): getattr(_get("MemoryInfo", each), "total", None) for each in found}


def _gpu(index: int, handle: Any) -> Gpu:
    if handle is None:
        return Gpu(index=index)
    memory, mig = _get("MemoryInfo", handle), _get("MigMode", handle)
    processes = _get("ComputeRunningProcesses", handle)
    ours = {each.pid for each in (psutil.Process(), *psutil.Process().children(recursive=True))}
    errors = [
        _get("NvLinkErrorCounter", handle, link, counter)
        for link in _active_links(handle)
        for counter in ERROR_COUNTERS
    ]
    reasons = _get("CurrentClocksEventReasons", handle)
    return Gpu(
        index=index,
        uuid=_get("UUID", handle),
        name=_get("Name", handle),
        memory_bytes=getattr(memory, "total", None),
        free_bytes=getattr(memory, "free", None),
        compute_capability=_get("CudaComputeCapability", handle),
        mig=None if mig is None else bool(mig[0]),
        mig_devices=_mig_devices(handle) if mig and mig[0] else {},
        other_processes=None if processes is None else sum(p.pid not in ours for p in processes),
        uncorrected_ecc_errors=_get("TotalEccErrors", handle, UNCORRECTED, VOLATILE),
        nvlink_errors=sum(errors) if errors and None not in errors else None,
        temperature_c=_get("Temperature", handle, 0),
        throttle_reasons=_get("CurrentClocksThrottleReasons", handle)
        if reasons is None
        else reasons,
    )


def _link(one: Any, other: Any) -> str:
    status = None if one is None or other is None else _get("P2PStatus", one, other, P2P_NVLINK)
    if status is None:
        return "?"
    if status != 0:
        return PCIE_LEVELS.get(_get("TopologyCommonAncestor", one, other), "SYS")
    links, bus = _active_links(one), getattr(_get("PciInfo", other), "busId", "")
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
        "topology": Topology.model_validate({"links": links}),
    }
