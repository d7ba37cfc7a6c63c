"""What `autoscale` says, and its charts."""

from collections.abc import Iterator

import numpy as np

from gpuscale.capacity.autoscale.results import AutoscalePlan, PolicyOutcome
from gpuscale.core.units import money
from gpuscale.core.words import number
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.render.charts import Chart
from gpuscale.render.colors import LINES, MARKERS, MUTED
from gpuscale.render.diagnosis_view import warning_blocks
from gpuscale.render.plot import Axis, Plot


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


def autoscale_charts(plan: AutoscalePlan) -> Iterator[Chart]:
    steps = len(plan.given.workers_over_time)
    x = ((np.arange(steps) + 0.5) * plan.demand.times[-1] / steps).tolist()
    workers = Plot(Axis("seconds"), Axis("workers paid for"))
    latency = Plot(Axis("seconds"), Axis("p95 latency, seconds"))
    step = np.searchsorted(plan.demand.times, x) - 1
    needed = np.array(plan.demand.rates)[step] * plan.service.seconds[min(plan.service.seconds)]
    workers.band(x, [0] * steps, needed.tolist(), MUTED, "demand, in workers")
    for index, (label, outcome) in enumerate(outcomes(plan).items()):
        for plot, values in (
            (workers, outcome.workers_over_time),
            (latency, outcome.p95_seconds_over_time),
        ):
            plot.line(x, values, LINES[index], label)
            some = list(zip(x, values, strict=True))[index * 3 :: 10]
            marks = [(at, v, f"{label}: {v:.3g}") for at, v in some if v is not None]
            plot.marks(marks, LINES[index], MARKERS[index], label)
    latency.line(x, [plan.slo_seconds] * steps, MUTED, "SLO", "dotted")
    caption = f"Simulated, not measured, for {plan.service.workers_kind}."
    yield Chart("Workers over time", caption, workers.html())
    yield Chart("Latency over time", caption, latency.html())
