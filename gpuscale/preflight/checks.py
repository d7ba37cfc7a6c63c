"""The preflight checks. What NVML cannot report is unknown, never healthy."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dask.utils import format_bytes

from gpuscale.model.finding import Check
from gpuscale.model.hardware import Gpu, Hardware, Topology
from gpuscale.preflight.devices import INSTALL

HOTTEST_C = 85
LEAST_DRIVER = {12: 535, 13: 580}
SLOWED_BITS = 8 | 32 | 64 | 128
RAPIDS = ("dask-cuda", "dask-cudf", "cudf", "rmm")


def _check(
    name: str, good: bool | None, expected: str, observed: str, fix: str, **more: Any
) -> Check:
    """A check that is not good fails if it guards integrity, and otherwise warns."""
    bad = "failed" if more.get("integrity") else "warning"
    status = "unknown" if good is None else "ok" if good else bad
    fields = {"name": name, "status": status, "expected": expected, "observed": observed}
    return Check.model_validate(fields | {"fix": "" if good else fix} | more)


def _versions(hardware: Hardware, versions: dict[str, str]) -> Iterator[Check]:
    builds = {int(found[1]) for name in versions if (found := re.search(r"-cu(?:da)?(\d\d)", name))}
    releases = {
        ".".join(version.split(".")[:2])
        for name, version in versions.items()
        if re.sub(r"-cu\d+$", "", name) in RAPIDS
    }
    yield _check(
        "GPU libraries",
        "dask-cuda" in versions and len(builds) <= 1 and len(releases) == 1,
        "one RAPIDS release, built for one CUDA major version",
        f"RAPIDS {', '.join(sorted(releases)) or 'missing'}; "
        f"CUDA builds {', '.join(map(str, sorted(builds))) or 'unknown'}",
        f"In a new environment: {INSTALL}",
        integrity=True,
    )
    build = max(builds, default=min(LEAST_DRIVER))
    least = LEAST_DRIVER.get(build)
    known = hardware.driver is not None and least is not None
    yield _check(
        "driver",
        int(str(hardware.driver).split(".")[0]) >= (least or 0) if known else None,
        f"{least} or newer, for CUDA {build}",
        f"{hardware.driver or 'not reported'} (CUDA {hardware.cuda or 'not reported'})",
        "Upgrade the driver, or install the extra for the CUDA version that it supports.",
        integrity=True,
    )


def _health(gpus: Sequence[Gpu]) -> Iterator[Check]:
    def each(name: str, field: str, good: Callable[[Any], bool], expected: str, fix: str) -> Check:
        values = {gpu.index: getattr(gpu, field) for gpu in gpus}
        bad = {index: v for index, v in values.items() if v is not None and not good(v)}
        unknown = [index for index, value in values.items() if value is None]
        observed = ", ".join(
            f"GPU {index}: {'not reported' if value is None else value}"
            for index, value in (bad or values).items()
        )
        state = False if bad else None if unknown else True
        return _check(name, state, expected, observed, fix if bad else "", integrity=True)

    replace = "Ask the provider for another machine, or leave the GPU out with gpu.devices."
    yield each(
        "compute capability", "compute_capability", lambda v: v >= (7, 0), "7.0 or newer", replace
    )
    stop = "Stop them, or leave the GPU out with gpu.devices."
    yield each("other processes", "other_processes", lambda v: v == 0, "0", stop)
    yield each("uncorrectable ECC errors", "uncorrected_ecc_errors", lambda v: v == 0, "0", replace)
    yield each("NVLink errors", "nvlink_errors", lambda v: v == 0, "0", replace)
    cool = "Let the GPU cool, and check the airflow."
    yield each("temperature", "temperature_c", lambda v: v <= HOTTEST_C, "at most 85 C", cool)
    yield each(
        "throttling",
        "throttle_reasons",
        lambda v: not v & SLOWED_BITS,
        "no hardware, heat or power-brake bit (8, 32, 64, 128)",
        "Check cooling and power: nvidia-smi -q -d PERFORMANCE",
    )


def nvlink_check(topology: Topology) -> Check:
    missing, pairs = topology.pairs_without_nvlink, len(topology.pairs)
    listed = f": {', '.join(f'{a}-{b}' for a, b in missing)}" if 0 < len(missing) < pairs else ""
    return _check(
        "NVLink",
        None if topology.pairs_unknown and not missing else not missing,
        "every pair of GPUs joined",
        f"{len(missing)} of {pairs} pairs have no NVLink{listed}"
        + (f"; {len(topology.pairs_unknown)} not reported" if topology.pairs_unknown else ""),
        "Data between such pairs goes over PCIe or TCP. Sweeps pick joined GPUs where they can.",
    )


def _fit(hardware: Hardware, gpus: Sequence[Gpu], data_bytes: int, workers: int) -> Check:
    sizes = [size for gpu in gpus for size in gpu.mig_devices.values() or [gpu.memory_bytes]]
    known = [size for size in sizes if size is not None]
    room = min(known) * workers if known else None if gpus else hardware.memory_bytes
    return _check(
        "data fit",
        None if room is None else 2 * data_bytes <= room,
        "room for twice the decoded data on the smallest cluster",
        f"{format_bytes(data_bytes)} of data, "
        f"{'unknown' if room is None else format_bytes(room)} of memory on {workers} worker(s)",
        "A job that holds all its data will spill there, and larger sizes will look superlinear.",
    )


def run_checks(
    hardware: Hardware,
    versions: dict[str, str],
    gpus: Sequence[Gpu],
    data_bytes: int | None = None,
    workers: int = 1,
) -> list[Check]:
    """Check `gpus`, the ones that will be used. With none, only what concerns CPU workers."""
    checks = [
        _check(
            "Dask",
            versions.get("dask") == versions.get("distributed"),
            "dask and distributed of one version",
            f"dask {versions.get('dask')}, distributed {versions.get('distributed')}",
            "Install matching versions.",
        )
    ]
    if data_bytes:
        checks.append(_fit(hardware, gpus, data_bytes, workers))
    if not gpus:
        why = f" ({hardware.nvml_error})" if hardware.nvml_error else ""
        observed = f"no GPU in use{why}; workers are CPU processes on {hardware.cores:g} core(s)"
        return [
            Check(
                name="GPUs",
                status="ok",
                expected="GPUs, or none for CPU workers",
                observed=observed,
            ),
            *checks,
        ]
    kinds = sorted(
        {
            f"{gpu.name}, {format_bytes(gpu.memory_bytes) if gpu.memory_bytes else 'memory unknown'}"
            + (f", {len(gpu.mig_devices)} MIG instances" if gpu.mig else "")
            for gpu in gpus
        }
    )
    alike = _check(
        "GPUs",
        len(kinds) == 1 if all(gpu.name for gpu in gpus) else None,
        "all alike",
        f"{len(gpus)}: {'; '.join(kinds)}",
        "Speed-up over unlike GPUs misleads. Choose alike ones with gpu.devices.",
    )
    links = [nvlink_check(hardware.topology)] if len(gpus) > 1 else []
    return [alike, *checks, *_versions(hardware, versions), *_health(gpus), *links]
