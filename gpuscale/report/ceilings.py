"""What a point achieved, against what `calibrate` measured on the same machine."""

import statistics

from gpuscale.analysis.account import Account
from gpuscale.analysis.results import PairRate
from gpuscale.core.hardware import Ceilings
from gpuscale.core.run import PointPlan
from gpuscale.report.results import Achieved, Roofline


def achieved(
    ceilings: Ceilings,
    plan: PointPlan,
    account: Account,
    pairs: tuple[PairRate, ...],
    transport: str,
    page_cache: str,
) -> tuple[Achieved, ...]:
    """Each rate is for one worker, or one pair of workers."""
    per_worker = account.seconds * plan.workers
    links = [link.bytes_per_second for link in ceilings.links if link.transport == transport]
    storage = (
        ceilings.storage_cold_bytes_per_second
        if page_cache == "cold"
        else ceilings.storage_warm_bytes_per_second
    )
    rates = (
        (
            "link",
            "B/s",
            pairs and statistics.median(pair.bytes_per_second for pair in pairs),
            links and statistics.median(links),
        ),
        ("storage", "B/s", plan.data and plan.data.bytes / per_worker, storage),
        (
            "arithmetic",
            "FLOP/s",
            plan.flops and plan.flops / per_worker,
            ceilings.matmul_flops_per_second.get("float64"),
        ),
    )
    return tuple(
        Achieved(resource=resource, unit=unit, achieved=rate, ceiling=ceiling)
        for resource, unit, rate, ceiling in rates
        if isinstance(rate, float) and isinstance(ceiling, float)
    )


def roofline(ceilings: Ceilings, plan: PointPlan, seconds: float) -> Roofline | None:
    peak = ceilings.matmul_flops_per_second.get("float64")
    if not (plan.flops and plan.memory_traffic_bytes and peak and ceilings.memory_bytes_per_second):
        return None
    return Roofline(
        flops_per_byte=plan.flops / plan.memory_traffic_bytes,
        flops_per_second=plan.flops / seconds / plan.workers,
        peak_flops_per_second=peak,
        peak_bytes_per_second=ceilings.memory_bytes_per_second,
    )
