"""Bokeh helpers that 0.1.0 had in `render.charts`. Only programs written against it use them."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

from bokeh.embed import file_html
from bokeh.plotting import figure
from bokeh.resources import INLINE


def canvas(x_label: str, y_label: str, height: int = 280, **options: Any) -> Any:
    plot = figure(
        height=height,
        sizing_mode="stretch_width",
        tools="",
        toolbar_location=None,
        x_axis_label=x_label,
        y_axis_label=y_label,
        **options,
    )
    plot.axis.axis_label_text_font_style = "normal"
    plot.axis.minor_tick_line_color = plot.outline_line_color = None
    plot.grid.grid_line_color = "#eceef0"
    return plot


def label_ticks(axis: Any, labels: Mapping[Any, object]) -> None:
    axis.ticker = list(labels)
    axis.major_label_overrides = {tick: str(label) for tick, label in labels.items()}


def legend_below(plot: Any) -> None:
    if plot.legend:
        legend = plot.legend[0]
        legend.update(ncols=2, location="left", border_line_color=None, padding=0, margin=2)
        legend.label_text_font_size = "12px"
        plot.height += 22 * ((len(legend.items) + 1) // 2)
        plot.add_layout(legend, "below")


def lines(plot: Any, x: Sequence[float], y: Sequence[float | None], **style: Any) -> None:
    plot.line(list(x), [float("nan") if v is None else v for v in y], line_width=2, **style)


def framed(plot: Any) -> str:
    """A Bokeh figure as a part of a page."""
    style = f"width:100%;height:{plot.height + 20}px;border:0"
    return f'<iframe style="{style}" srcdoc="{html.escape(file_html(plot, INLINE))}"></iframe>'
