"""The preflight checks. What NVML cannot report is unknown, never healthy."""

from collections.abc import Collection, Sequence

from dask.utils import format_bytes

from gpuscale.core.finding import Check
from gpuscale.core.hardware import Gpu, GpuMemory, Hardware, Topology
from gpuscale.core.spec import GpuOptions
from gpuscale.core.units import plural
from gpuscale.run.preflight.gpu_checks import gpu_checks
from gpuscale.run.preflight.library_checks import cuda_builds, dask_check, gpu_library_checks
from gpuscale.run.preflight.memory import plan_memory


def nvlink_check(topology: Topology, among: Collection[int] | None = None) -> Check:
    pairs = {pair for pair in topology.pairs if among is None or set(pair) <= set(among)}
    missing = [pair for pair in topology.pairs_without_nvlink if pair in pairs]
    unknown = pairs.intersection(topology.pairs_unknown)
    listed = f": {', '.join(f'{a}-{b}' for a, b in missing)}" * (0 < len(missing) < len(pairs))
    return Check.judging(
        "NVLink",
        None if unknown and not missing else not missing,
        "every pair of GPUs joined",
        f"{len(missing)} of {len(pairs)} pairs have no NVLink{listed}"
        + (f"; {len(unknown)} not reported" if unknown else ""),
        "Data between such pairs goes over PCIe or TCP. Sweeps pick joined GPUs where they can.",
    )


def _fit(room: int | None, data_bytes: int, workers: int) -> Check:
    return Check.judging(
        "data fit",
        None if room is None else 2 * data_bytes <= room,
        "room for twice the decoded data on the smallest cluster",
        f"{format_bytes(data_bytes)} of data, "
        f"{'unknown' if room is None else format_bytes(room)} of memory on {plural(workers, 'worker')}",
        "A job that holds all its data will spill there, and larger worker counts will look superlinear.",
    )


def _alike(hardware: Hardware, gpus: Sequence[Gpu]) -> Check:
    kinds = {
        name + (f", {format_bytes(gpu.memory_bytes)}" if gpu.memory_bytes and not gpu.mig else "")
        for gpu in gpus
        for name in gpu.device_names
    }
    which = ", ".join(str(gpu.index) for gpu in gpus)
    return Check.judging(
        "GPUs",
        len(kinds) == 1 if all(gpu.name for gpu in gpus) else None,
        "all alike",
        f"{len(gpus)} of {len(hardware.gpus)} will be used (GPU {which}): {'; '.join(sorted(kinds))}",
        "Speed-up over unlike GPUs misleads. Choose alike ones with gpu.devices.",
    )


def run_checks(
    hardware: Hardware,
    versions: dict[str, str],
    gpus: Sequence[Gpu],
    data_bytes: int | None = None,
    workers: int = 1,
    memory: GpuMemory | None = None,
) -> list[Check]:
    """Check `gpus`, the ones that will be used. With none, only what concerns CPU workers."""
    checks = [dask_check(versions, bool(gpus))]
    memory = memory or plan_memory(GpuOptions(), gpus)
    if data_bytes:
        on_gpus = memory.usable_bytes and memory.usable_bytes * workers
        checks.append(_fit(on_gpus if gpus else hardware.memory_bytes, data_bytes, workers))
    if not gpus:
        why = f" ({hardware.nvml_error})" if hardware.nvml_error else ""
        observed = (
            f"no GPU in use{why}; workers are CPU processes on {plural(hardware.cores, 'core')}"
        )
        return [Check.judging("GPUs", True, "GPUs, or none for CPU workers", observed, ""), *checks]
    checks += gpu_library_checks(hardware, versions)
    checks += gpu_checks(gpus, max(cuda_builds(versions), default=12), memory)
    if len(gpus) > 1:
        checks.append(nvlink_check(hardware.topology, [gpu.index for gpu in gpus]))
    return [_alike(hardware, gpus), *checks]
