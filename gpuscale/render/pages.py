"""Self-contained HTML pages that open offline."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jinja2
from bokeh.document import Document
from bokeh.embed import components
from bokeh.resources import Resources
from pydantic import BaseModel

from gpuscale.model.exhibits import Listing, Timeline
from gpuscale.model.planning import AutoscalePlan, CostPlan, LayoutStudy
from gpuscale.model.report import Comparison, Explanation
from gpuscale.render import result_charts
from gpuscale.render.blocks import Block, Heading, Table, as_html
from gpuscale.render.charts import Chart
from gpuscale.render.colors import account_bar_html, legend_html
from gpuscale.render.formats import blocks_of
from gpuscale.render.listings import listing_parts
from gpuscale.render.scaling_charts import timeline_chart
from gpuscale.render.words import printable

Part = Block | Chart | str
"""A str is HTML of our own making."""
CHARTED: dict[type, tuple[str, Callable[[Any], Iterator[Chart]]]] = {
    Comparison: ("Comparison", result_charts.comparison_charts),
    LayoutStudy: ("Data layout", result_charts.layout_charts),
    CostPlan: ("Cost", result_charts.cost_charts),
    AutoscalePlan: ("Autoscaling", result_charts.autoscale_charts),
}


def page(title: str, content: Iterable[Part]) -> str:
    content = list(content)
    figures = [part.figure for part in content if isinstance(part, Chart)]
    document = Document()
    with document.models.freeze():  # Or Bokeh walks every figure again as each one is added.
        for figure in figures:
            document.add_root(figure)
    script, divs = components(figures) if figures else ("", ())
    unused, parts = iter(divs), list[dict[str, Any]]()
    for _, group in itertools.groupby(content, type):
        alike = list(group)
        if charts := [part for part in alike if isinstance(part, Chart)]:
            legends = (legend_html(chart.legend) if chart.legend else "" for chart in charts)
            parts.append({"charts": list(zip(charts, legends, unused, strict=False))})
        for part in alike:
            if isinstance(part, Heading):
                parts.append({"section": printable(part.text)})
            elif not isinstance(part, Chart):
                parts.append({"html": part if isinstance(part, str) else as_html([part])})
    templates = jinja2.Environment(loader=jinja2.PackageLoader("gpuscale.render"), autoescape=True)
    bokeh = Resources(mode="inline", components=["bokeh"], log_level="warn").render_js()
    return templates.get_template("page.html").render(
        title=printable(title), parts=parts, script=script, bokeh=bokeh if figures else ""
    )


def _around(result: BaseModel, charts: Iterable[Part]) -> list[Part]:
    """The result's sentences, then its charts, then its tables."""
    blocks = blocks_of(result)
    cut = next((i for i, block in enumerate(blocks) if isinstance(block, Table)), len(blocks))
    return [*blocks[:cut], *charts, *blocks[cut:]]


def result_parts(result: BaseModel) -> tuple[str, list[Part]]:
    title, charts = CHARTED.get(type(result), (type(result).__name__, lambda _: iter(())))
    return title, _around(result, charts(result))


def result_page(result: BaseModel) -> str:
    title, parts = result_parts(result)
    return page(f"gpuscale: {title}", parts)


def explanation_page(
    result: Explanation, timeline: Timeline | None, listings: Sequence[Listing] = ()
) -> str:
    """There is no timeline of a run whose evidence is unsound."""
    charts: list[Part] = []
    if timeline:
        charts = [account_bar_html(result.account), timeline_chart(timeline, "Timeline", result)]
    source = listing_parts(listings, result.lines, result.counted(result.workers))
    return page("gpuscale: where this run's time went", [*_around(result, charts), *source])
