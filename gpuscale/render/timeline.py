"""A trial's timeline. On a page, templates/timeline.js adds its tasks, hover and zoom."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps

from gpuscale.core.causes import CLASSES, LABELS
from gpuscale.core.hardware import OnWorkers
from gpuscale.core.units import plural
from gpuscale.core.words import printable
from gpuscale.render.charts import Chart
from gpuscale.render.colors import COLORS, GPU_COLORS, SLOW, gpu_legend_html
from gpuscale.render.plot import round_ticks
from gpuscale.report.chart_data import TIMELINE_BINS, Timeline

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


def _outlines(timeline: Timeline, worker: int) -> str:
    """Around its slow tasks, in the units of its band."""
    slow, scale = (
        timeline.tasks.query(f"slow and worker == {worker}"),
        TIMELINE_BINS / timeline.seconds,
    )
    return "".join(
        f'<rect class="slow" x="{start * scale:.3f}" width="{(stop - start) * scale:.3f}" '
        f'height="{LEVELS}" fill="none" stroke="{SLOW}" stroke-width="4" '
        'vector-effect="non-scaling-stroke"/>'
        for start, stop in zip(slow["start"], slow["stop"], strict=True)
    )


def _band(shares: np.ndarray, colors: Iterable[str], over: str = "") -> str:
    """One worker's slots by class, or one GPU's time by activity, stacked."""
    tops = np.rint(np.cumsum(shares, axis=1) * LEVELS).astype(int)
    bottoms = np.pad(tops[:, :-1], ((0, 0), (1, 0)))
    areas = (_area(bottoms[:, i], tops[:, i], color) for i, color in enumerate(colors))
    return (
        f'<svg viewBox="0 0 {len(shares)} {LEVELS}" preserveAspectRatio="none" '
        f'shape-rendering="crispEdges" style="display:block;width:100%;height:16px">'
        f"{''.join(areas)}{over}</svg>"
    )


def _row_names(timeline: Timeline) -> list[str]:
    workers, gpus = (range(len(each[:MAX_ROWS])) for each in (timeline.shares, timeline.gpus))
    return [*(f"worker {n + 1}" for n in workers), *(f"GPU {n + 1}" for n in gpus)]


def _data(timeline: Timeline) -> dict[str, Any]:
    """Times are whole microseconds. A GPU's records follow the tasks, in the same columns."""
    tasks, names = timeline.tasks[timeline.tasks["worker"] < MAX_ROWS], timeline.names
    workers, records = len(timeline.shares[:MAX_ROWS]), timeline.records.query(f"gpu < {MAX_ROWS}")
    name, labels = pd.factorize(np.array(timeline.record_names(records), dtype=object))
    records = records.assign(
        worker=records["gpu"] + workers,
        thread=records["lane"],
        kind=records["activity"] + len(CLASSES),
        group=name + len(names.task_groups),
    )
    numbers = ("worker", "thread", "kind", "group", "line")
    columns = {name: tasks[name].tolist() + records[name].tolist() for name in numbers}
    start, stop = (np.append(tasks[end], records[end]) for end in ("start", "stop"))
    lines = (f"{each.file}:{each.line}  {each.code or ''}" for each in names.lines)
    return columns | {
        "seconds": timeline.seconds,
        "slow": np.flatnonzero(tasks["slow"]).tolist(),
        "outline": SLOW,
        "rows": _row_names(timeline),
        "workers": workers,
        "start": (start * 1e6).round().astype(int).tolist(),
        "length": ((stop - start) * 1e6).round().astype(int).tolist(),
        "keys": list(map(printable, tasks["key"])) if "key" in tasks else [],
        "groups": list(map(printable, (*names.task_groups, *labels))),
        "lines": list(map(printable, lines)),
        "colors": [*COLORS.values(), *GPU_COLORS.values()],
        "kinds": [*(f"largest part: {LABELS[name]}" for name in CLASSES), *GPU_COLORS],
    }


def _rows(timeline: Timeline, margin: int, interactive: bool) -> Iterator[str]:
    """Where no script draws the tasks, the slow ones are marked on the bands."""
    bands = [
        *(
            _band(each, COLORS.values(), "" if interactive else _outlines(timeline, worker))
            for worker, each in enumerate(timeline.shares[:MAX_ROWS])
        ),
        *(_band(each, GPU_COLORS.values()) for each in timeline.gpus[:MAX_ROWS]),
    ]
    for name, band in zip(_row_names(timeline), bands, strict=True):
        yield (
            f'<div class="{name.split()[0].lower()}" style="position:relative;margin-bottom:6px">'
            f'<span style="position:absolute;left:-{margin}px;width:{margin - 6}px;text-align:right;'
            f'line-height:16px;white-space:nowrap">{name.removeprefix("worker ")}</span>{band}</div>'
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
    caption, workers = f"Measured on {where.workers_kind}.", len(timeline.shares) > 0
    caption += " Each worker's band shows what it did or waited for." * workers
    if len(timeline.shares) > MAX_ROWS:
        caption += f" The first {MAX_ROWS} of {len(timeline.shares)} workers are shown."
    data = ""
    if interactive:
        content = htmlsafe_json_dumps(_data(timeline), separators=(",", ":"))
        data = f'<script type="application/json">{content}</script>'
        caption += " Under it are its tasks, in a row for each thread." * workers
        if timeline.task_count > len(timeline.tasks):
            caption += f" They are the {len(timeline.tasks):,} longest of {timeline.task_count:,}."
    if slow := int(timeline.tasks.query(f"worker < {MAX_ROWS}")["slow"].sum()):
        caption += (
            f" A red outline marks {plural(slow, 'task')} that ran far longer than the others."
        )
    margin, legend = 28, ""
    if len(timeline.gpus):
        margin, legend = 56, gpu_legend_html()
        caption += (
            " Each GPU's band shows its own records"
            + ", the longest of them under it" * interactive
            + "."
        )
    figure = (
        f'<div class="timeline" style="font-size:.87em">{data}'
        f'<div class="rows" style="position:relative;margin-left:{margin}px">'
        f"{''.join(_rows(timeline, margin, interactive))}"
        f'<div class="ticks" style="position:relative;height:1.5em">{ticks}</div></div></div>{legend}'
    )
    seen = timeline.shares.max(axis=(0, 1), initial=0) >= 0.5 / LEVELS
    classes = tuple(name for name, shown in zip(CLASSES, seen, strict=True) if shown)
    return Chart(title, caption, figure, classes, wide=True)
