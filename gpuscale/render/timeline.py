"""A trial's timeline. On a page, templates/timeline.js adds its tasks, hover and zoom."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from gpuscale.core.causes import CLASSES, LABELS
from gpuscale.core.hardware import OnWorkers
from gpuscale.core.words import printable
from gpuscale.render.charts import Chart
from gpuscale.render.colors import COLORS
from gpuscale.render.plot import round_ticks
from gpuscale.report.chart_data import Timeline

MAX_ROWS = 32
LEVELS = 20
"""Of a band's height. Rounding to them lets equal neighbours share one rectangle."""


def _area(low: np.ndarray, high: np.ndarray, color: str) -> str:
    starts = np.flatnonzero(np.diff(low, prepend=-1) | np.diff(high, prepend=-1))
    widths = np.diff(starts, append=len(low))
    path = "".join(
        f"M{at} {LEVELS - high[at]}h{width}v{high[at] - low[at]}h-{width}z"
        for at, width in zip(starts, widths, strict=True)
        if high[at] > low[at]
    )
    return f'<path fill="{color}" d="{path}"/>' * bool(path)


def _band(shares: np.ndarray) -> str:
    """One worker's slots by class, stacked."""
    tops = np.rint(np.cumsum(shares, axis=1) * LEVELS).astype(int)
    bottoms = np.pad(tops[:, :-1], ((0, 0), (1, 0)))
    areas = (_area(bottoms[:, i], tops[:, i], COLORS[name]) for i, name in enumerate(CLASSES))
    return (
        f'<svg viewBox="0 0 {len(shares)} {LEVELS}" preserveAspectRatio="none" '
        f'shape-rendering="crispEdges" style="display:block;width:100%;height:16px">{"".join(areas)}</svg>'
    )


def _data(timeline: Timeline) -> dict[str, Any]:
    """Times are whole microseconds."""
    tasks = timeline.tasks[timeline.tasks["worker"] < MAX_ROWS]
    columns = {name: tasks[name].tolist() for name in ("worker", "thread", "kind", "group", "line")}
    lines = (f"{each.file}:{each.line}  {each.code or ''}" for each in timeline.names.lines)
    return columns | {
        "seconds": timeline.seconds,
        "start": (tasks["start"] * 1e6).round().astype(int).tolist(),
        "length": ((tasks["stop"] - tasks["start"]) * 1e6).round().astype(int).tolist(),
        "keys": list(map(printable, tasks["key"])) if "key" in tasks else [],
        "groups": list(map(printable, timeline.names.task_groups)),
        "lines": list(map(printable, lines)),
        "colors": [COLORS[name] for name in CLASSES],
        "kinds": [LABELS[name] for name in CLASSES],
    }


def _rows(timeline: Timeline) -> Iterator[str]:
    for worker, shares in enumerate(timeline.shares[:MAX_ROWS]):
        yield (
            '<div class="worker" style="position:relative;margin-bottom:6px">'
            '<span style="position:absolute;left:-28px;width:22px;text-align:right;'
            f'line-height:16px">{worker + 1}</span>{_band(shares)}</div>'
        )


def timeline_chart(
    timeline: Timeline, title: str, where: OnWorkers, interactive: bool = False
) -> Chart:
    """The bands are binned, so that their size does not grow with the number of tasks."""
    ticks = "".join(
        f'<span style="position:absolute;left:{at / timeline.seconds:.2%};padding-left:3px;'
        f'border-left:1px solid;white-space:nowrap">{at:g} s</span>'
        for at in round_ticks(0, 0.9 * timeline.seconds)
    )
    caption = (
        f"Measured on {where.workers_kind}. Each worker's band shows what it did or waited for."
    )
    if len(timeline.shares) > MAX_ROWS:
        caption += f" The first {MAX_ROWS} of {len(timeline.shares)} workers are shown."
    data = ""
    if interactive:
        content = htmlsafe_json_dumps(_data(timeline), separators=(",", ":"))
        data = f'<script type="application/json">{content}</script>'
        caption += " Under it are its tasks, in a row for each thread."
        if timeline.task_count > len(timeline.tasks):
            caption += f" They are the {len(timeline.tasks):,} longest of {timeline.task_count:,}."
    figure = (
        f'<div class="timeline" style="font-size:.87em">{data}'
        f'<div class="rows" style="position:relative;margin-left:28px">{"".join(_rows(timeline))}'
        f'<div class="ticks" style="position:relative;height:1.5em">{ticks}</div></div></div>'
    )
    seen = timeline.shares.max(axis=(0, 1)) >= 0.5 / LEVELS
    classes = tuple(name for name, shown in zip(CLASSES, seen, strict=True) if shown)
    return Chart(title, caption, figure, classes, wide=True)
