"""Charts of a sweep and of one run."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource
from bokeh.palettes import Blues256, Viridis256

from gpuscale.model.causes import CLASSES, LOSS_CLASSES
from gpuscale.model.codes import Code
from gpuscale.model.exhibits import Timeline
from gpuscale.model.hardware import OnWorkers
from gpuscale.model.report import Point, PredictedSeries, Series
from gpuscale.model.units import plural
from gpuscale.render.charts import Chart, canvas, label_ticks, legend_below, lines, stacked_bars
from gpuscale.render.colors import COLORS, LINES, MARKERS
from gpuscale.render.words import scaled

MAX_ROWS = 32


def _measured(where: OnWorkers) -> str:
    return f"Measured on {where.workers_kind}"


def speedup_chart(series: Sequence[Series], predicted: Sequence[PredictedSeries | None]) -> Chart:
    """The transports of one workload, side by side."""
    plot = canvas("workers", "speed-up", x_axis_type="log", y_axis_type="log")
    base = series[0].measured[0]
    sizes = {point.workers for each in series for point in each.measured}
    for index, (each, forecast) in enumerate(zip(series, predicted, strict=True)):
        points, color = each.measured, LINES[index % 3]
        x, y = [p.workers for p in points], [p.speedup or 0 for p in points]
        wrong = any(f.code == Code.TRANSPORT_FALLBACK for p in points for f in p.findings)
        label = each.transport + " (fell back)" * wrong
        lines(plot, x, y, color=color, legend_label=label)
        plot.scatter(x, y, size=8, color=color, marker=MARKERS[index % 3], legend_label=label)
        spans = [(p.workers, p.speedup_low, p.speedup_high) for p in points if p.speedup_low]
        if forecast and forecast.points and forecast.trusted:
            unit = points[0].seconds or 0
            x = [x[-1], *(p.workers for p in forecast.points)]
            y = [y[-1], *(unit / p.seconds for p in forecast.points)]
            lines(plot, x, y, color=color, line_dash="dashed", legend_label=f"{label}, predicted")
            low, high = (
                [y[0], *(unit / getattr(p, end) for p in forecast.points)]
                for end in ("high", "low")
            )
            plot.varea(x, low, high, color=color, alpha=0.08)
            sizes.update(x)
        for workers, least, most in spans:
            plot.segment([workers], [least], [workers], [most], color=color, line_width=2)
    ideal = [size / base.workers for size in sorted(sizes)]
    lines(plot, sorted(sizes), ideal, color="#999", line_dash="dotted", legend_label="ideal")
    label_ticks(plot.xaxis, {size: size for size in sorted(sizes)})
    label_ticks(plot.yaxis, {2.0**power: f"{2.0**power:g}×" for power in range(-6, 11)})  # noqa: RUF001
    legend_below(plot)
    caption = f"{_measured(series[0])}, with 95% intervals. Higher is better."
    caption += " Dashed lines and their bands are predicted." * (
        max(sizes) > series[0].measured[-1].workers
    )
    return Chart("Speed-up", caption, plot)


def loss_chart(series: Series) -> Chart:
    bars = {str(point.workers): point.loss for point in series.measured[1:]}
    return Chart(
        f"Seconds lost over {series.transport}",
        f"{_measured(series)}: time beyond ideal scaling. Left of zero is time gained.",
        stacked_bars(bars, "seconds lost", "workers"),
        LOSS_CLASSES,
    )


def timeline_chart(timeline: Timeline, title: str, where: OnWorkers) -> Chart:
    """Binned, so that its size does not grow with the number of tasks."""
    shares, occupied = timeline.shares[:MAX_ROWS], timeline.occupied[:MAX_ROWS]
    rows, width = len(shares), timeline.seconds / shares.shape[1]
    plot = canvas(
        "seconds",
        "worker",
        70 + min(44 * rows, 520),
        x_range=(0, timeline.seconds),
        y_range=(0.5 - rows, 0.5),
    )
    tops = np.cumsum(shares, axis=2)
    layers = [
        (COLORS[n], -0.25 + 0.68 * (tops - shares)[..., i], 0.68 * shares[..., i])
        for i, n in enumerate(CLASSES)
    ]
    for color, bottom, height in (
        *layers,
        ("#000", np.full(occupied.shape, -0.39), 0.1 * occupied),
    ):
        worker, step = np.nonzero(height > 0.004)
        low = bottom[worker, step] - worker
        columns = {"left": step * width, "right": (step + 1) * width, "bottom": low}
        columns["top"] = low + height[worker, step]
        source = ColumnDataSource({k: v.astype("float32") for k, v in columns.items()})
        plot.quad(source=source, fill_color=color, line_color=color, line_width=1)
    plot.grid.visible = False
    label_ticks(plot.yaxis, {-row: row + 1 for row in range(rows)})
    caption = (
        f"{_measured(where)}. The black line under a worker shows when it ran a task; where the "
        "line breaks, the worker was idle, and the colour says what it waited for."
    )
    if len(timeline.shares) > rows:
        caption += f" The first {rows} of {len(timeline.shares)} workers are shown."
    return Chart(title, caption, plot, CLASSES, wide=True)


def pair_chart(point: Point, series: Series) -> Iterator[Chart]:
    if not point.pairs:
        return
    fastest = max(pair.bytes_per_second for pair in point.pairs)
    edge = (0.5, point.workers + 0.5)
    plot = canvas("to worker", "from worker", 320, x_range=edge, y_range=edge[::-1])
    x, y = [p.target + 1 for p in point.pairs], [p.source + 1 for p in point.pairs]
    colors = [Blues256[240 - int(130 * p.bytes_per_second / fastest)] for p in point.pairs]
    plot.rect(x, y, 0.95, 0.95, color=colors)
    if point.workers <= 8:
        text = [f"{p.bytes_per_second / 1e6:.0f}" for p in point.pairs]
        style = {"text_align": "center", "text_baseline": "middle", "text_font_size": "11px"}
        plot.text(x, y, text, text_color="#000", **style)
        label_ticks(plot.axis, {n: n for n in range(1, point.workers + 1)})
    plot.grid.visible = False
    yield Chart(
        f"MB/s between workers over {series.transport}",
        f"{_measured(series)}, while a transfer was open; the fastest pair reached "
        f"{scaled(fastest, 'B/s')}. Blank pairs moved under 1 MiB. P2P shuffles are not shown.",
        plot,
    )


def telemetry_chart(rows: pd.DataFrame, workers: int, where: OnWorkers) -> Iterator[Chart]:
    if rows.empty:
        return
    plot = canvas("seconds", "GPU utilisation, %", y_range=(0, 102))
    for worker, mine in list(rows.groupby("worker"))[:MAX_ROWS]:
        mine = mine.iloc[:: len(mine) // 500 + 1]
        color = Viridis256[220 * int(str(worker)) // workers]
        lines(plot, mine["time"], mine["utilization"] * 100, color=color)
    caption = (
        f"{_measured(where)} by NVML, a line for each. Any kernel counts, so 100% need not be full."
    )
    yield Chart("GPU utilisation", caption, plot)


def roofline_chart(series: Series) -> Iterator[Chart]:
    places = [(point.workers, point.roofline) for point in series.measured if point.roofline]
    if not places:
        return
    peak, bandwidth = places[0][1].peak_flops_per_second, places[0][1].peak_bytes_per_second
    ridge, intensity = peak / bandwidth, places[0][1].flops_per_byte
    x = [min(intensity, ridge) / 10, ridge, max(intensity, ridge) * 10]
    plot = canvas("FLOP a byte", "GFLOP/s a worker", x_axis_type="log", y_axis_type="log")
    lines(
        plot,
        x,
        [min(peak, bandwidth * each) / 1e9 for each in x],
        color="#999",
        legend_label="ceiling",
    )
    y = [place.flops_per_second / 1e9 for _, place in places]
    plot.scatter([intensity] * len(y), y, size=7, color=LINES[0], legend_label="achieved")
    labels = [plural(workers, "worker") for workers, _ in places]
    plot.text(
        [intensity] * len(y), y, labels, x_offset=8, text_baseline="middle", text_font_size="11px"
    )
    legend_below(plot)
    caption = f"{_measured(series)}, in float64, over the whole trial, reading included."
    yield Chart(f"Roofline over {series.transport}", caption, plot)
