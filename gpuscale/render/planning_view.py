"""What `layout`, `plan` and `autoscale` say."""

from collections.abc import Iterator

from gpuscale.model.causes import CAUSES, LABELS
from gpuscale.model.codes import Code
from gpuscale.model.finding import STAND_IN
from gpuscale.model.planning import (
    AutoscalePlan,
    Candidate,
    CostPlan,
    LayoutResult,
    LayoutStudy,
    PolicyOutcome,
)
from gpuscale.model.units import listed, money, plural
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.render.diagnosis_view import warning_blocks
from gpuscale.render.words import MISSING, number, percent, scaled


def _why_slower(result: LayoutResult) -> str:
    kind = max(result.behind, key=result.behind.__getitem__)
    return (
        f"{result.name} ({result.page_cache}) is {sum(result.behind.values()):.2f} s behind, "
        f"{result.behind[kind]:.2f} s of it in the class {LABELS[kind]}; the largest single cause "
        f"is {CAUSES[str(result.cause)].phrase}."
    )


def layout_blocks(study: LayoutStudy) -> Iterator[Block]:
    slower = {result.name for result in study.results if result.measurably_slower}
    tied = [name for name in study.layouts if name not in slower and name != study.winner]
    yield Text(
        f"The fastest layout for {study.workload} is {study.winner}"
        + (f", with no measurable difference from {listed(tied)}." if tied else "."),
        "lead",
    )
    yield from (Text(_why_slower(result)) for result in study.results if result.measurably_slower)
    yield Table(
        f"Measured on {study.counted(study.workers)}; ranks in brackets. "
        "I/O loss is lost scaling, so it is zero in a study of one size",
        (
            "layout",
            "cache",
            "files",
            "size",
            "seconds",
            "first task s",
            "steady rows/s",
            "I/O loss s",
        ),
        [
            (
                r.name,
                r.page_cache,
                r.files,
                scaled(r.bytes, "B"),
                f"{r.seconds:.2f} ({r.ranks['seconds']})",
                f"{r.first_task_seconds:.2f} ({r.ranks['first_task_seconds']})",
                f"{scaled(r.steady_rows_per_second)} ({r.ranks['steady_rows_per_second']})",
                f"{number(r.io_lost_seconds)} ({r.ranks['io_lost_seconds']})",
            )
            for r in study.results
        ],
    )
    yield from warning_blocks(study)
    if study.rewritten:
        yield Text(f"The same rows, checked, are in that layout at {study.rewritten}.")
    else:
        settings = study.layouts[study.winner].model_dump(exclude_none=True)
        flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in settings.items())
        yield Text(f"To store data that way: gpuscale snapshot rewrite DATA --out NEW {flags}")


def measured_on(source: str, device: str) -> str:
    """`device` may be a card's name."""
    return f"{source}, measured on {device.upper() if device in ('cpu', 'gpu') else device} workers"


def _from_table(plan: CostPlan) -> bool:
    return any(finding.code == Code.NO_CAUSE for finding in plan.findings)


def origin_of(plan: CostPlan, source: str, device: str) -> str:
    """Where one series of a plan comes from."""
    if not _from_table(plan):
        return measured_on(source, device)
    several = plan.points[0].source != plan.points[-1].source
    table = "From your table" + f": {source}" * several
    return f"{table} (device unknown)" if device == "unknown" else measured_on(table, device)


def candidate_name(plan: CostPlan, candidate: Candidate) -> str:
    several = plan.points[0].source != plan.points[-1].source
    return candidate.instance + f", as in {candidate.source}" * bool(several and candidate.source)


def cost_blocks(plan: CostPlan) -> Iterator[Block]:
    yield Text(plan.summary, "lead")
    if plan.fallback:
        name, cost = candidate_name(plan, plan.fallback), money(plan.fallback.total_cost)
        yield Text(f"Fallback, the next best: {name}, at {cost}.")
    for source, device in dict.fromkeys((point.source, point.device) for point in plan.points):
        hours = {"cpu": [], "unknown": ["worker-hours"]}.get(device, ["GPU-hours"])
        units = f". Throughput is warm jobs an hour; start-up counts in {listed(['$/job', *hours])}"
        yield Table(
            origin_of(plan, source, device) + ("" if _from_table(plan) else units),
            (
                *("workers", "seconds", "throughput", "efficiency", "instance", "$/hour"),
                *("throughput/$", "$/job", *hours),
            ),
            [
                (
                    p.workers,
                    number(p.seconds),
                    number(p.throughput, ".1f"),
                    percent(p.efficiency),
                    p.instance or MISSING,
                    money(p.cost_per_hour),
                    number(p.throughput_per_dollar, ".1f"),
                    money(p.cost_per_job),
                    *[number(p.gpu_hours, ".3g")] * len(hours),
                )
                for p in plan.points
                if p.source == source
            ],
        )
    if plan.candidates:
        prices = f"; prices of {plan.catalogue_date}" if plan.catalogue_date else ""
        origin = "stand-ins, not GPUs" if STAND_IN in plan.findings else "the same device"
        unverified = any(finding.code == Code.NVLINK_UNVERIFIED for finding in plan.findings)
        yield Table(
            f"Candidates for {plural(plan.needs.jobs, 'job')}, start-up included{prices}. "
            f"Totals are predicted from times measured on {origin}",
            (
                *("instance", "workers", "NVLink" + " (unverified)" * unverified, "$/hour"),
                *("total s", "total", "status"),
            ),
            [
                (
                    candidate_name(plan, c),
                    c.workers or MISSING,
                    c.nvlink or MISSING,
                    money(c.cost_per_hour),
                    number(c.total_seconds, ".1f"),
                    money(c.total_cost),
                    c.status if c.status == "meets" else f"{c.status}: {c.reason}",
                )
                for c in plan.candidates
            ],
        )
    yield from (Text(str(note)) for note in plan.findings if note.severity == "note")
    yield from (block for block in warning_blocks(plan) if block.text not in plan.summary)


def outcomes(plan: AutoscalePlan) -> dict[str, PolicyOutcome]:
    best = {"cheapest found": plan.best} if plan.best else {}
    return {"your policy": plan.given, "fixed capacity": plan.fixed} | best


def autoscale_blocks(plan: AutoscalePlan) -> Iterator[Block]:
    service = plan.service
    yield Text(plan.summary, "lead")
    yield Table(
        f"Simulated, not measured, for {service.workers_kind}: {plan.demand.name} demand "
        f"over {plan.demand.times[-1]:.0f} s; jobs of {service.seconds[min(service.seconds)]:.3g} s "
        f"({service.variability}); workers start in {service.startup_seconds:.3g} s. "
        "Latencies are the worst of three draws of the demand",
        ("", "policy", "p50 s", "p95 s", "p99 s", "outside SLO s", "worker-hours", "cost"),
        [
            (
                label,
                each.name,
                *map(number, (each.p50_seconds, each.p95_seconds, each.p99_seconds)),
                number(each.seconds_outside_slo, ".0f"),
                number(each.worker_hours),
                money(each.cost),
            )
            for label, each in outcomes(plan).items()
        ],
    )
    if plan.adaptive:
        arguments = ", ".join(f"{key}={value!r}" for key, value in plan.adaptive.items())
        yield Text("The cheapest found, as Dask's adaptive settings:")
        yield Text(f"cluster.adapt({arguments})", "code")
        yield from map(Text, plan.not_expressed)
    yield from warning_blocks(plan)
