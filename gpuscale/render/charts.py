"""What all charts share, and the bar chart.

A chart is HTML with inline styles and no script, in the colour of the text around it. So the same
one shows on a page, on paper, in Dask's dashboard and in a notebook that is opened again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpuscale.core.causes import CLASSES, LABELS
from gpuscale.core.words import VISIBLE, escaped, number
from gpuscale.render.colors import COLORS, LINES, MUTED, RULE, legend_html

MOST_BARS = 40


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    caption: str
    figure: str
    """HTML of our own making."""
    legend: tuple[str, ...] = ()
    """The classes to explain below it."""
    wide: bool = False


def chart_html(chart: Chart) -> str:
    return (
        f'<figure class="chart{" wide" * chart.wide}" style="margin:.8em 0;min-width:0">'
        f'<div style="font-weight:600">{escaped(chart.title)}</div>'
        f'<div class="caption" style="font-size:.87em;margin-bottom:.5em">{escaped(chart.caption)}'
        f"</div>{chart.figure}{legend_html(chart.legend) if chart.legend else ''}</figure>"
    )


class Segment(NamedTuple):
    value: float
    color: str
    tooltip: str


class Bar(NamedTuple):
    label: str
    segments: Sequence[Segment]
    text: str = ""
    marked: bool = False


def by_class(seconds: Mapping[str, float | None]) -> list[Segment]:
    """Without what would be printed as 0.00 s."""
    return [
        Segment(value, COLORS[name], f"{LABELS[name]}: {number(value)} s")
        for name in CLASSES
        if (value := seconds.get(name)) and abs(value) >= VISIBLE
    ]


def classes_in(bars: Sequence[Bar]) -> tuple[str, ...]:
    colors = {segment.color for bar in bars for segment in bar.segments}
    return tuple(name for name in CLASSES if COLORS[name] in colors)


def _track(bar: Bar, low: float, span: float) -> str:
    ends, parts = {True: 0.0, False: 0.0}, []
    for value, color, tooltip in bar.segments:
        start = ends[value > 0] + min(value, 0)
        ends[value > 0] += value
        parts.append(
            f'<span class="segment" title="{escaped(tooltip)}" style="position:absolute;top:0;'
            f"left:{(start - low) / span:.2%};width:{abs(value) / span:.2%};height:100%;"
            f'background-color:{color}"></span>'
        )
    zero = f"position:absolute;left:{-low / span:.2%};top:-2px;bottom:-2px;border-left:1px solid"
    return (
        f'<div class="track" style="position:relative;height:18px;background-color:{RULE}">'
        f'{"".join(parts)}<span style="{zero}"></span></div>'
    )


def bars_html(bars: Sequence[Bar], at_least: float = 0.0) -> str:
    """On one scale, which reaches `at_least`. Negative parts go left of zero."""
    shown = bars[:MOST_BARS]
    low = min((sum(min(s.value, 0) for s in bar.segments) for bar in shown), default=0)
    high = max((sum(max(s.value, 0) for s in bar.segments) for bar in shown), default=0)
    span = max(high - low, at_least) or 1
    rows = (
        f'<div style="margin:.35em 0;font-size:.9em;font-weight:{600 if bar.marked else 400}">'
        f'<span style="float:right;margin-left:1em">{escaped(bar.text)}</span>{escaped(bar.label)}'
        f'<div style="clear:both"></div>{_track(bar, low, span)}</div>'
        for bar in shown
    )
    rest = f"<p>The first {MOST_BARS} of {len(bars)} are shown.</p>" * (len(bars) > MOST_BARS)
    return "".join(rows) + rest


def plain_bar(label: str, value: float, text: str, marked: bool) -> Bar:
    return Bar(label, [Segment(value, LINES[1] if marked else MUTED, text)], text, marked)
