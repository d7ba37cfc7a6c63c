"""What each worker count costs, and which instance to rent."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from dask.utils import format_bytes

from gpuscale.capacity.cost.catalogue import load_catalogue
from gpuscale.capacity.cost.recommendation import goals, overrun, recommendation
from gpuscale.capacity.cost.results import (
    Candidate,
    Catalogue,
    CostPlan,
    CostPoint,
    Instance,
    Measurement,
    Needs,
)
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import MAYBE_WEAK, STAND_IN, Finding, why_doubted
from gpuscale.core.hardware import Gpu
from gpuscale.core.sentences import (
    option,
    paragraph,
    sentence,
)
from gpuscale.core.units import listed, money, plural, worker_counts
from gpuscale.core.words import efficiency_percent

MOST_SERIES = 3
"""Of many series, the summary names so many."""
MEMORY_HEADROOM = 1.5
"""Times the predicted need. A limit that is too low kills the job, and one that is too high costs little."""
STATUSES = ("meets", "misses", "untrusted", "unmeasured", "unfit")
PREDICTED_CHOICE = Finding(
    code=Code.BEYOND_MEASURED,
    message="The choice was predicted, not measured. A limit that is first reached at its worker "
    "count cannot be seen, and about one such range in ten misses.",
    fix=sentence(
        "Run that worker count once before a long rental, or give ",
        option("measured_only", True),
        ".",
    ),
)
PREDICTED_DATA = Finding(
    code=Code.BEYOND_MEASURED,
    message="The time and the memory for this much data were predicted, not measured.",
)


def same_device(instance: Instance, measured: Measurement) -> bool:
    """By model and memory. An L4 is no L40S, and a PCIe H100 is slower than an SXM one."""
    words, wanted = (
        set(re.findall("[A-Z0-9]+", n.upper())) for n in (measured.device, instance.gpu)
    )
    variant = (words - wanted) & {"PCIE", "NVL", "MIG"}
    memory = measured.gpu_memory_bytes or 0
    return wanted <= words and not variant and abs(memory / instance.gpu_memory - 1) < 0.15


def hosts_for(catalogue: Catalogue, measured: Measurement) -> list[Instance]:
    """The instances to which a measurement carries over, cheapest first."""
    over_nvlink = measured.transport == "nvlink" and measured.workers > 1
    return sorted(
        (
            instance
            for instance in catalogue.instances
            if same_device(instance, measured)
            and instance.gpus >= measured.workers
            and not (over_nvlink and instance.nvlink == "none")
        ),
        key=lambda instance: instance.price_per_hour,
    )


def cheapest_rental(gpu: Gpu, count: int) -> tuple[str, float] | None:
    """The name and hourly price of the shipped catalogue's cheapest instance with these GPUs."""
    card = Measurement(
        source="",
        device=f"{gpu.name}{' MIG' * bool(gpu.mig)}",
        gpu_memory_bytes=gpu.memory_bytes,
        workers=count,
        seconds=None,
        throughput=0,
    )
    hosts = hosts_for(load_catalogue(None), card)
    return (hosts[0].name, hosts[0].price_per_hour) if hosts else None


def _rental_seconds(measured: Measurement, needs: Needs) -> float | None:
    if measured.seconds is None:
        return None
    return needs.boot + measured.startup_seconds + needs.jobs * measured.seconds


def _rental_range(measured: Measurement, needs: Needs) -> list[float]:
    """Empty unless it is predicted."""
    ends = measured.range_seconds or ()
    return [needs.boot + measured.startup_seconds + needs.jobs * seconds for seconds in ends]


def _own_price(measured: Measurement, needs: Needs) -> float | None:
    return needs.price * measured.workers if needs.price else measured.cost_per_hour


def _point(
    measured: Measurement, base: Measurement, catalogue: Catalogue, needs: Needs
) -> CostPoint:
    price, host = _own_price(measured, needs), None
    if price is None and (hosts := hosts_for(catalogue, measured)):
        host, price = hosts[0], hosts[0].price_per_hour
    price = price and price * (1 - needs.spot_discount)
    seconds = _rental_seconds(measured, needs)
    hours = seconds and seconds / 3600 / needs.jobs
    billed = host.gpus if host else measured.workers
    return CostPoint(
        source=measured.source,
        device=measured.device,
        workers=measured.workers,
        seconds=measured.seconds,
        throughput=measured.throughput,
        efficiency=measured.throughput * base.workers / (base.throughput * measured.workers),
        instance=host.name if host else None,
        cost_per_hour=price,
        throughput_per_dollar=price and measured.throughput / price,
        cost_per_job=price and hours and price * hours,
        gpu_hours=hours * billed if hours and measured.device != "cpu" else None,
        deviation=measured.deviation,
        trusted=not measured.doubts,
        low_seconds=measured.range_seconds and measured.range_seconds[0],
        high_seconds=measured.range_seconds and measured.range_seconds[1],
    )


def _left_out(measurements: Sequence[Measurement]) -> str:
    counts: dict[str, set[int]] = {}
    for each in (each for each in measurements if each.doubts):
        counts.setdefault(why_doubted(each.doubts), set()).add(each.workers)
    reasons = [f"{worker_counts(sorted(each))}, because {why}" for why, each in counts.items()]
    return f"Not recommended: {'; '.join(reasons)}." * bool(reasons)


def trusted(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Raises InputError if none is."""
    if found := [each for each in measurements if not each.doubts]:
        return found
    raise InputError(
        f"No time of this run can be relied on. {_left_out(measurements)} Sweep again."
    )


def _too_small(measured: Measurement, workers: int, gpu: int | None, host: int | None) -> list[str]:
    """The host needs as much again as one worker has, for the scheduler and the client."""
    needs = {
        "on each GPU": (gpu, measured.gpu_bytes),
        "of host memory": (host, (workers + 1) * (measured.host_bytes or 0)),
    }
    return [
        f"{format_bytes(has)} {what} for a predicted {format_bytes(int(need))}"
        for what, (has, need) in needs.items()
        if has and need and need > has
    ]


def _judged(measured: Measurement, host: Instance | None, price: float, needs: Needs) -> Candidate:
    gpus, seconds = host.gpus if host else measured.workers, _rental_seconds(measured, needs)
    price *= 1 - needs.spot_discount
    cost = seconds and price * seconds / 3600
    problems = [f"over the quota of {needs.quota}"] * (gpus > (needs.quota or gpus))
    ends = _rental_range(measured, needs)
    slowest = max([seconds or 0, *ends])
    for problem, limit, per_second in (
        ("past the deadline", needs.deadline, 1),
        ("over budget", needs.budget, price / 3600),
    ):
        if limit and slowest * per_second > limit:
            sure = (seconds or 0) * per_second > limit
            problems.append(problem if sure else f"{problem} at the slow end of its range")
    memory = host.gpu_memory if host else measured.gpu_memory_bytes
    if memory and needs.memory and needs.memory > measured.workers * memory:
        problems.append("too little GPU memory")
    most = ((host and host.memory) or math.inf) / (measured.workers + 1)
    lacking = _too_small(measured, measured.workers, memory, host.memory if host else None)
    return Candidate(
        instance=host.name if host else f"{plural(measured.workers, 'worker')} at your price",
        gpus=gpus,
        workers=measured.workers,
        transport=measured.transport,
        nvlink=host.nvlink if host else None,
        status="unfit"
        if lacking
        else "untrusted"
        if measured.doubts
        else "misses"
        if problems
        else "meets",
        reason=", ".join(lacking)
        or why_doubted(measured.doubts)
        or ", ".join(problems)
        or ("predicted" if ends else "measured"),
        cost_per_hour=price,
        total_seconds=seconds,
        total_cost=cost,
        source=measured.source,
        device=measured.device,
        deviation=measured.deviation,
        predicted=bool(ends),
        low_seconds=min(ends, default=None),
        high_seconds=max(ends, default=None),
        low_cost=min(ends) * price / 3600 if ends else None,
        high_cost=max(ends) * price / 3600 if ends else None,
        worker_memory_bytes=int(min(MEMORY_HEADROOM * (measured.host_bytes or 0), most)) or None,
    )


def _unmeasured(instance: Instance, measurements: Sequence[Measurement], needs: Needs) -> Candidate:
    like = min(
        measurements,
        key=lambda each: (each.workers > instance.gpus, abs(each.workers - instance.gpus)),
    )
    problems = _too_small(
        like, min(like.workers, instance.gpus), instance.gpu_memory, instance.memory
    )
    data = 0 if like.gpu_bytes else max(each.data_bytes or 0 for each in measurements)
    need, room = needs.memory or 2 * data, instance.gpus * instance.gpu_memory
    if need > room:
        problems.append(f"{format_bytes(room)} of GPU memory for {format_bytes(need)}")
    if instance.gpus > (needs.quota or instance.gpus):
        problems.append(f"over the quota of {needs.quota}")
    fits = (
        "fits"
        if need or (like.gpu_bytes and like.workers <= instance.gpus)
        else "memory need unknown"
    )
    if instance.nvlink == "none" and any(each.transport == "nvlink" for each in measurements):
        fits += ", no NVLink"
    return Candidate(
        instance=instance.name,
        gpus=instance.gpus,
        workers=None,
        nvlink=instance.nvlink,
        status="unfit" if problems else "unmeasured",
        reason=", ".join(problems) or f"{fits}; not measured on {instance.gpu}",
        cost_per_hour=instance.price_per_hour * (1 - needs.spot_discount),
    )


def _fitness(each: Candidate, needs: Needs) -> tuple[float, ...]:
    """Less is better. Of those that miss a limit, the nearest is the best."""
    missed_by = overrun(each, needs) if each.status == "misses" else 0
    return STATUSES.index(each.status), missed_by, *goals(each, needs)


def _candidates(
    measurements: Sequence[Measurement], catalogue: Catalogue, needs: Needs
) -> Iterator[Candidate]:
    """Each instance once, with the worker count that serves best on it."""
    for measured in measurements:
        if (price := _own_price(measured, needs)) and measured.seconds:
            yield _judged(measured, None, price, needs)
    if all(_own_price(each, needs) or each.from_table for each in measurements):
        return
    for instance in catalogue.instances:
        options = [
            _judged(each, instance, instance.price_per_hour, needs)
            for each in measurements
            if instance in hosts_for(catalogue, each)
        ]
        if options:
            yield min(options, key=lambda each: _fitness(each, needs))
        else:
            yield _unmeasured(instance, measurements, needs)


def _no_price(points: Sequence[CostPoint]) -> str:
    """Empty if any has one."""
    if any(point.throughput_per_dollar for point in points):
        return ""
    fix = sentence("Give ", option("price"), ", or sweep on the GPUs to be rented.")
    return paragraph(["No price applies to these workers.", fix])


def _value_for_money(points: Sequence[CostPoint]) -> str:
    if no_price := _no_price(points):
        return paragraph([no_price, _efficiencies(points)])
    if not (priced := [point for point in points if point.throughput_per_dollar and point.trusted]):
        return ""
    sentences, several = [], len({point.source for point in points}) > 1
    value = max(
        priced, key=lambda point: (round(point.throughput_per_dollar or 0, 9), point.workers)
    )
    largest = max((p for p in priced if p.source == value.source), key=lambda point: point.workers)
    if several:
        on = plural(value.workers, "worker")
        sentences.append(f"The most throughput per dollar is that of {value.source}, on {on}.")
    if value.workers < largest.workers:
        more = (value.throughput_per_dollar or 0) / (largest.throughput_per_dollar or 1)
        sentences.append(
            f"Fewer {'workers' if value.device == 'cpu' else 'GPUs'} are the better buy: "
            f"throughput per dollar is {more:.2f} times as high on {value.workers} as on "
            f"{largest.workers}."
        )
    elif not several:
        give = "gives" if value.workers == 1 else "give"
        sentences.append(
            f"{plural(value.workers, 'worker')} {give} the most throughput per dollar."
        )
    return " ".join(sentences)


def _efficiencies(points: Sequence[CostPoint]) -> str:
    """A series of one worker count has none."""
    largest = {point.source: point for point in sorted(points, key=lambda each: each.workers)}
    counts = Counter(point.source for point in points)
    parts = [
        f"{efficiency_percent(largest[name].efficiency)} at {plural(largest[name].workers, 'worker')}"
        + f" for {name}" * (len(counts) > 1)
        for name, count in counts.items()
        if count > 1
    ]
    if not parts:
        return "No series has two worker counts, so no efficiency is known."
    more = f" The other {len(parts) - MOST_SERIES} series are in the tables."
    shown = parts if len(parts) <= MOST_SERIES + 1 else parts[:MOST_SERIES]
    return f"Efficiency is {listed(shown)}." + more * (shown != parts)


def plan_cost(
    measurements: Sequence[Measurement],
    catalogue: Catalogue,
    needs: Needs,
    findings: Sequence[Finding] = (),
    one_job: bool = True,
) -> CostPlan:
    """Unless all measurements are of `one_job`, none can stand for another, so nothing is ranked."""
    bases = {(m.source, m.data_scale): m for m in sorted(measurements, key=lambda m: -m.workers)}
    priced = [_point(m, bases[m.source, m.data_scale], catalogue, needs) for m in measurements]
    measurements = [each for each in measurements if each.data_scale == needs.data_scale]
    points = tuple(each for each in priced if each.low_seconds is None)

    def rank(each: Candidate) -> tuple[float, ...]:
        return STATUSES.index(each.status), *goals(each, needs)

    ranked = sorted(_candidates(measurements, catalogue, needs) if one_job else (), key=rank)
    meeting = [each for each in ranked if each.status == "meets"]
    from_catalogue = any(each.nvlink for each in ranked)
    read_first = [each for each in findings if each == STAND_IN or each.code == Code.SIZE_FAILED]
    notes = list(findings)
    if from_catalogue and not catalogue.nvlink_verified:
        notes.append(
            Finding(code=Code.NVLINK_UNVERIFIED, message="The NVLink column is unverified.")
        )
    if needs.spot_discount and meeting:
        full = (meeting[0].total_cost or 0) / (1 - needs.spot_discount)
        message = (
            f"Spot capacity can be taken away mid-run. On demand, the choice costs {money(full)}."
        )
        notes.append(Finding(code=Code.SPOT, message=message))
    if meeting and meeting[0].predicted:
        notes.append(PREDICTED_DATA if needs.data_scale else PREDICTED_CHOICE)
    choice = recommendation(ranked, needs, not measurements[0].from_table)
    left_out = _left_out(measurements) * (not choice or not all(m.doubts for m in measurements))
    if not needs.data_scale:
        value = _value_for_money(points) if one_job else _efficiencies(points)
    else:
        value = paragraph([_no_price(points), f"This is for {needs.data_scale:g} times the data."])
    weak = str(MAYBE_WEAK) if MAYBE_WEAK in findings else ""
    return CostPlan(
        points=points,
        predicted=tuple(each for each in priced if each.low_seconds is not None),
        candidates=tuple(ranked),
        choice=meeting[0] if meeting else None,
        fallback=meeting[1] if len(meeting) > 1 else None,
        recommendation=choice,
        summary=paragraph([*map(str, read_first), choice or "", left_out, value, weak]),
        needs=needs,
        catalogue_date=catalogue.date if from_catalogue else None,
        findings=tuple(notes),
    )
