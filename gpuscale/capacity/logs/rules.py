"""The checks that only a log allows. Those of each GPU's health are the live doctor's."""

from collections.abc import Iterator, Mapping, Sequence

from gpuscale.capacity.logs.results import LoggedGpu, Xid
from gpuscale.core.finding import Check
from gpuscale.core.units import plural
from gpuscale.run.preflight.health import BUSY, MOST_NAMED, each_gpu, named

NEARLY_FULL = 0.95
"""Of a GPU's memory. Servers of models take 0.9 of it on purpose, and an RMM pool 0.85."""
HOTTEST_MEMORY_C = 95
"""The limit that an A100 reports for its HBM."""
UNEVEN, UNEVEN_AT_A_GLANCE, GLANCE = 0.25, 0.5, 10
"""The gap in utilisation that is uneven load; and the same in fewer samples than GLANCE."""
NOT_OF_HEALTH = ("utilisation", "even load", "memory use", "NVLink")
"""These say how a machine is used or built. A broken one can pass them."""


def _idle(gpus: Sequence[LoggedGpu]) -> Check:
    return each_gpu(
        gpus,
        "utilisation",
        "utilization",
        lambda share: share > BUSY,
        f"a mean above {BUSY:.0%}, if a job was running",
        "An idle GPU is paid for all the same. If a job ran, it does not use that GPU or keeps it "
        "waiting: gpuscale run says on which line.",
        integrity=False,
        shown="{:.1%}".format,
    )


def _even_load(gpus: Sequence[LoggedGpu]) -> Iterator[Check]:
    """Only GPUs of one host and one log are compared."""
    machines: dict[object, list[LoggedGpu]] = {}
    for gpu in (each for each in gpus if each.utilization is not None and not each.mig):
        machines.setdefault((gpu.host, gpu.sources), []).append(gpu)
    ends = []
    for group in (each for each in machines.values() if len(each) > 1):
        least, *_, most = sorted(group, key=lambda gpu: gpu.utilization or 0)
        allowed = UNEVEN if least.samples >= GLANCE else UNEVEN_AT_A_GLANCE
        ends.append(((most.utilization or 0) - (least.utilization or 0), allowed, least, most))
    if ends:
        gap, allowed, least, most = max(ends, key=lambda each: each[0] - each[1])
        yield Check.judging(
            "even load",
            gap <= allowed,
            f"utilisations within {100 * allowed:.0f} points of each other",
            named([(gpu, f"{gpu.utilization:.0%}") for gpu in (least, most)])
            + f", in {plural(least.samples, 'sample')}",
            "If they run one job, it goes at the pace of the busiest. Give each GPU a worker and "
            "an equal share of the data.",
        )


def _memory_use(gpus: Sequence[LoggedGpu]) -> Check:
    shares = [
        (gpu, gpu.peak_memory_bytes / gpu.memory_bytes)
        for gpu in gpus
        if gpu.memory_bytes and gpu.peak_memory_bytes is not None
    ]
    full = [(gpu, share) for gpu, share in shares if share >= NEARLY_FULL]
    return Check.judging(
        "memory use",
        False if full else len(shares) == len(gpus) or None,
        f"under {NEARLY_FULL:.0%} of each GPU's memory",
        named([(gpu, f"{share:.0%} at most") for gpu, share in full or shares]) or "not reported",
        "A little more would spill or fail, unless a memory pool holds it unused. Use smaller "
        "partitions or batches, or GPUs with more memory." * bool(full),
    )


def usage_checks(gpus: Sequence[LoggedGpu]) -> Iterator[Check]:
    yield _idle(gpus)
    yield from _even_load(gpus)
    yield _memory_use([gpu for gpu in gpus if gpu.instance is None or gpu.memory_bytes] or gpus)
    if sensed := [gpu for gpu in gpus if gpu.memory_temperature_c]:
        yield each_gpu(
            sensed,
            "memory temperature",
            "memory_temperature_c",
            lambda c: c <= HOTTEST_MEMORY_C,
            f"at most {HOTTEST_MEMORY_C} C",
            "The memory slows down when it is too hot. Check the airflow.",
            integrity=False,
            shown="{} C".format,
        )
    if counted := [gpu for gpu in gpus if gpu.pcie_replays]:
        yield each_gpu(
            counted,
            "PCIe replays",
            "pcie_replays",
            lambda n: n == 0,
            "none during the log",
            "A few do no harm. If they keep coming, have the card reseated.",
            integrity=False,
        )
    if worn := [gpu for gpu in gpus if gpu.lifetime_uncorrected_ecc_errors]:
        yield each_gpu(
            worn,
            "earlier ECC errors",
            "lifetime_uncorrected_ecc_errors",
            lambda n: n == 0,
            "no uncorrectable one in the card's life",
            "A card can be sound after its bad memory is replaced. Watch for new errors.",
            integrity=False,
        )


def xid_check(xids: Sequence[Xid]) -> Check:
    faults = [each for each in xids if each.fault]
    found = [
        f"{each.count or 'one or more'} of Xid {each.code} on {each.gpu}" for each in faults or xids
    ]
    more = f", and {len(found) - MOST_NAMED} more" * (len(found) > MOST_NAMED)
    observed = ", ".join(found[:MOST_NAMED]) + more or "none"
    return Check.judging("Xid errors", not xids, "none", observed, "", bool(faults))


def error_check(errors: Mapping[str, bool]) -> Check:
    """`errors` say of each whether it is a fault."""
    return Check.judging(
        "reported errors",
        False,
        "none",
        "; ".join(errors),
        "Look for Xid errors in the kernel log: dmesg -T > kernel.log. A reboot clears most such "
        "states; if one comes back, ask for another machine.",
        any(errors.values()),
    )
