"""Whether GPUs are sound. The same rules judge this machine's GPUs and those in a log."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gpuscale.core.finding import Check
from gpuscale.core.hardware import GpuState

HOTTEST_C = 85
SLOWDOWNS = {8: "hardware slowdown", 32: "heat (driver)", 64: "heat (hardware)", 128: "power brake"}
"""NVML's clock event reasons, by bit. The power cap, 4, is normal under load."""
SLOWED_BITS = sum(SLOWDOWNS)
BUSY = 0.05
"""Above this utilisation, a GPU is computing."""
MOST_NAMED = 16
REPLACE = "Ask the provider for another machine, or leave the GPU out with gpu.devices."


def named(values: Sequence[tuple[GpuState, str]]) -> str:
    more = f", and {len(values) - MOST_NAMED} more" * (len(values) > MOST_NAMED)
    return ", ".join(f"{gpu.label}: {value}" for gpu, value in values[:MOST_NAMED]) + more


def each_gpu(
    gpus: Sequence[GpuState],
    name: str,
    field: str,
    good: Callable[[Any], bool],
    expected: str,
    fix: str,
    integrity: bool = True,
    shown: Callable[[Any], str] = str,
) -> Check:
    """It names the GPUs that are not good, or else all."""
    values = [(gpu, getattr(gpu, field)) for gpu in gpus]
    bad = [(gpu, value) for gpu, value in values if value is not None and not good(value)]
    observed = named([(gpu, "not reported" if v is None else shown(v)) for gpu, v in bad or values])
    state = False if bad else None if any(value is None for _, value in values) else True
    return Check.judging(name, state, expected, observed, fix if bad else "", integrity)


def _pcie(gpus: Sequence[GpuState]) -> Check:
    """Half the lanes is how many machines are built, and an idle GPU may give up lanes for power.

    The link's generation is not judged, because nearly every idle GPU lowers it.
    """
    links = [(gpu, gpu.pcie_width or 0, gpu.pcie_max_width or 0) for gpu in gpus]
    narrow = [(gpu, lanes, most) for gpu, lanes, most in links if 0 < lanes < most]
    known = all(lanes and most for _, lanes, most in links)
    check = Check.judging(
        "PCIe link",
        False if narrow else known or None,
        "all the lanes that the card has",
        named(
            [
                (gpu, f"x{lanes} of x{most}" if lanes and most else "not reported")
                for gpu, lanes, most in narrow or links
            ]
        ),
        "A narrow link slows every copy to and from the GPU. Look again under load; if it stays "
        "narrow and the slot is not built so, have the card reseated, or take another machine."
        * bool(narrow),
    )
    broken = any(
        4 * lanes <= most and (gpu.utilization is None or gpu.utilization > BUSY)
        for gpu, lanes, most in narrow
    )
    return check.model_copy(update={"status": "failed"}) if broken else check


def _slowdowns(bits: int) -> str:
    return " and ".join(name for bit, name in SLOWDOWNS.items() if bits & bit) or "none"


def health_checks(gpus: Sequence[GpuState]) -> Iterator[Check]:
    yield each_gpu(
        gpus, "uncorrectable ECC errors", "uncorrected_ecc_errors", lambda n: n == 0, "0", REPLACE
    )
    repair = each_gpu(
        gpus,
        "memory repair",
        "memory_repair",
        lambda state: state == "none",
        "no repair of bad memory that is pending or has failed",
        "A reset of the GPU completes a pending repair. After a failed one, replace the card.",
        integrity=False,
    )
    yield repair.model_copy(update={"status": repair.status.replace("warning", "failed")})
    yield each_gpu(
        gpus,
        "NVLink errors",
        "nvlink_errors",
        lambda n: n == 0,
        "0 since the driver was loaded",
        "A few old ones do no harm. A trial in which they grow is flagged.",
        integrity=False,
    )
    yield each_gpu(
        gpus,
        "temperature",
        "temperature_c",
        lambda c: c <= HOTTEST_C,
        f"at most {HOTTEST_C} C",
        "Let the GPU cool, and check the airflow.",
        shown="{} C".format,
    )
    yield each_gpu(
        gpus,
        "throttling",
        "throttle_reasons",
        lambda bits: not bits & SLOWED_BITS,
        "no slowdown by heat, the hardware or the power brake",
        "Check cooling and power: nvidia-smi -q -d PERFORMANCE",
        shown=_slowdowns,
    )
    yield _pcie(gpus)
