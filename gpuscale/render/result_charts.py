"""Charts of comparisons, layout studies, cost plans and autoscaling plans."""

from collections.abc import Iterator

import numpy as np

from gpuscale.model.causes import CLASSES
from gpuscale.model.planning import AutoscalePlan, CostPlan, LayoutStudy
from gpuscale.model.report import Comparison
from gpuscale.render.charts import Chart, canvas, label_ticks, legend_below, lines, stacked_bars
from gpuscale.render.colors import LINES, MARKERS
from gpuscale.render.planning_view import origin_of, outcomes


def comparison_charts(result: Comparison) -> Iterator[Chart]:
    for series in (each for each in result.series if each.points):
        bars = {str(point.workers): point.change for point in series.points}
        caption = "Measured: after minus before. Left of zero is time saved."
        yield Chart(series.after.title, caption, stacked_bars(bars, "seconds", "workers"), CLASSES)


def layout_charts(study: LayoutStudy) -> Iterator[Chart]:
    for cache in dict.fromkeys(result.page_cache for result in study.results):
        bars = {each.name: each.behind for each in study.results if each.page_cache == cache}
        yield Chart(
            f"Seconds behind the fastest layout, {cache} cache",
            f"Measured on {study.workers_kind}. The fastest is on top, with no bar.",
            stacked_bars(bars, "seconds", ""),
            CLASSES,
        )


def cost_charts(plan: CostPlan) -> Iterator[Chart]:
    priced = [point for point in plan.points if point.throughput_per_dollar]
    for source, device in dict.fromkeys((point.source, point.device) for point in priced):
        points = [point for point in priced if point.source == source]
        plot = canvas("workers", "throughput per dollar")
        heights = [point.throughput_per_dollar for point in points]
        plot.vbar(x=list(range(len(points))), top=heights, width=0.6, color=LINES[1])
        plot.y_range.start, plot.xgrid.visible = 0, False
        label_ticks(plot.xaxis, dict(enumerate(point.workers for point in points)))
        caption = origin_of(plan, source, device)
        yield Chart("What a dollar buys", f"{caption}. Higher is better.", plot)


def autoscale_charts(plan: AutoscalePlan) -> Iterator[Chart]:
    steps = len(plan.given.workers_over_time)
    x = ((np.arange(steps) + 0.5) * plan.demand.times[-1] / steps).tolist()
    workers = canvas("seconds", "workers paid for")
    latency = canvas("seconds", "p95 latency, seconds")
    step = np.searchsorted(plan.demand.times, x) - 1
    needed = np.array(plan.demand.rates)[step] * plan.service.seconds[min(plan.service.seconds)]
    workers.varea(x, 0, needed, color="#ddd", legend_label="demand, in workers")
    for index, (label, outcome) in enumerate(outcomes(plan).items()):
        for plot, values in (
            (workers, outcome.workers_over_time),
            (latency, outcome.p95_seconds_over_time),
        ):
            lines(plot, x, values, color=LINES[index], legend_label=label)
            marks = [np.nan if value is None else value for value in values[index * 3 :: 10]]
            style = {"color": LINES[index], "marker": MARKERS[index], "legend_label": label}
            plot.scatter(x[index * 3 :: 10], marks, size=7, **style)
    lines(
        latency, x, [plan.slo_seconds] * steps, color="#999", line_dash="dotted", legend_label="SLO"
    )
    caption = f"Simulated, not measured, for {plan.service.workers_kind}."
    for title, plot in (("Workers over time", workers), ("Latency over time", latency)):
        plot.y_range.start = 0
        legend_below(plot)
        yield Chart(title, caption, plot)
