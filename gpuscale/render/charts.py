"""What all charts share. Titles are HTML beside the chart, so no user's text reaches Bokeh's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bokeh.models import ColumnDataSource, HoverTool
from bokeh.plotting import figure

from gpuscale.model.causes import CLASSES, LABELS
from gpuscale.render.colors import COLORS


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    caption: str
    figure: Any
    legend: tuple[str, ...] = ()
    """The classes to explain below the title."""
    wide: bool = False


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


def stacked_bars(bars: Mapping[str, Mapping[str, float | None]], x_label: str, y_label: str) -> Any:
    """A horizontal bar for each key, by class. Negative parts go left of zero."""
    data: dict[str, list[Any]] = {key: [] for key in ("y", "left", "right", "color", "name", "s")}
    for row, parts in enumerate(bars.values()):
        ends = {True: 0.0, False: 0.0}
        for name in CLASSES:
            if seconds := parts.get(name):
                start = ends[seconds > 0]
                ends[seconds > 0] += seconds
                values = (-row, start, start + seconds, COLORS[name], LABELS[name], seconds)
                for column, value in zip(data.values(), values, strict=True):
                    column.append(value)
    plot = canvas(x_label, y_label, max(34 * len(bars) + 70, 160), y_range=(0.4 - len(bars), 0.6))
    source = ColumnDataSource(data)
    plot.hbar(y="y", left="left", right="right", height=0.7, color="color", source=source)
    plot.add_tools(HoverTool(tooltips="@name: @s{0.00} s"))
    plot.vspan(x=[0], line_color="#555")
    plot.ygrid.visible = False
    label_ticks(plot.yaxis, {-row: name for row, name in enumerate(bars)})
    return plot


def lines(plot: Any, x: Sequence[float], y: Sequence[float | None], **style: Any) -> None:
    plot.line(list(x), [float("nan") if v is None else v for v in y], line_width=2, **style)
