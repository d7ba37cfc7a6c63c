"""Whether the installed libraries fit each other and the driver."""

import re
from collections.abc import Iterator
from importlib import metadata

from packaging.requirements import Requirement

from gpuscale.core.finding import Check
from gpuscale.core.hardware import Hardware
from gpuscale.run.preflight.devices import INSTALL, INSTALL_NUMBA, can_send_cupy

LEAST_DRIVER = {12: 535, 13: 580}
RAPIDS = ("dask-cuda", "dask-cudf", "cudf", "rmm")


def cuda_builds(versions: dict[str, str]) -> set[int]:
    """The CUDA major versions that the installed wheels were built for."""
    return {int(found[1]) for name in versions if (found := re.search(r"-cu(?:da)?(\d\d)", name))}


def _rapids_pins() -> list[Requirement]:
    try:
        requirements = map(Requirement, metadata.requires("rapids-dask-dependency") or ())
    except metadata.PackageNotFoundError:
        return []
    return [each for each in requirements if each.name in ("dask", "distributed")]


def dask_check(versions: dict[str, str], on_gpus: bool) -> Check:
    observed = f"dask {versions.get('dask')}, distributed {versions.get('distributed')}"
    if on_gpus and (pins := _rapids_pins()):
        return Check.judging(
            "Dask",
            all(pin.specifier.contains(versions.get(pin.name, "0"), True) for pin in pins),
            f"what the installed RAPIDS pins: {', '.join(map(str, pins))}",
            observed,
            "Put those back: pip install " + " ".join(f"'{pin}'" for pin in pins),
            integrity=True,
        )
    return Check.judging(
        "Dask",
        versions.get("dask") == versions.get("distributed"),
        "dask and distributed of one version",
        observed,
        "Install matching versions.",
    )


def gpu_library_checks(hardware: Hardware, versions: dict[str, str]) -> Iterator[Check]:
    builds = cuda_builds(versions)
    releases = {
        ".".join(part.lstrip("0") for part in version.split(".")[:2])
        for name, version in versions.items()
        if re.sub(r"-cu\d+$", "", name) in RAPIDS
    }
    yield Check.judging(
        "GPU libraries",
        "dask-cuda" in versions and len(builds) <= 1 and len(releases) == 1,
        "one RAPIDS release, built for one CUDA major version",
        f"RAPIDS {', '.join(sorted(releases)) or 'missing'}; "
        f"CUDA builds {', '.join(map(str, sorted(builds))) or 'unknown'}",
        f"In a new environment: {INSTALL}",
        integrity=True,
    )
    if any(name.startswith("cupy") for name in versions):
        yield Check.judging(
            "CuPy transfers",
            can_send_cupy(),
            "numba.cuda, without which Dask can neither send nor spill a CuPy array",
            "numba.cuda is installed" if can_send_cupy() else "numba.cuda is missing",
            INSTALL_NUMBA,
        )
    build = max(builds, default=min(LEAST_DRIVER))
    least = LEAST_DRIVER.get(build)
    known = hardware.driver is not None and least is not None
    yield Check.judging(
        "driver",
        int(str(hardware.driver).split(".")[0]) >= (least or 0) if known else None,
        f"{least} or newer, for CUDA {build}",
        f"{hardware.driver or 'not reported'} (CUDA {hardware.cuda or 'not reported'})",
        "Upgrade the driver, or install the extra for the CUDA version that it supports.",
        integrity=True,
    )
