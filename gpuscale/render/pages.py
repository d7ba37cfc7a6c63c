"""A result with its charts, as a page that opens offline or as a part of another."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jinja2
from pydantic import BaseModel

from gpuscale.model.exhibits import Listing, Timeline
from gpuscale.model.logs import LogDiagnosis
from gpuscale.model.planning import AutoscalePlan, CostPlan, LayoutStudy, TrialPlan
from gpuscale.model.report import Comparison, Explanation, LiveState, Prediction, Tuning
from gpuscale.model.sizing import Sizing
from gpuscale.render import log_view, result_charts, sizing_view
from gpuscale.render.blocks import Block, Heading, Table, as_html
from gpuscale.render.charts import Chart, chart_html
from gpuscale.render.formats import blocks_of
from gpuscale.render.listings import listing_parts, source_notice
from gpuscale.render.scaling_charts import account_chart
from gpuscale.render.timeline import timeline_chart
from gpuscale.render.words import escaped, printable

Part = Block | Chart | str
"""A str is HTML of our own making."""
CHARTED: dict[type, tuple[str, Callable[[Any], Iterable[Chart]]]] = {
    Comparison: ("Comparison", result_charts.comparison_charts),
    Prediction: ("Prediction", result_charts.prediction_charts),
    Tuning: ("Tuning", lambda result: result_charts.comparison_charts(result.comparison)),
    LiveState: ("Live tuning", result_charts.live_charts),
    LayoutStudy: ("Data layout", result_charts.layout_charts),
    CostPlan: ("Cost", result_charts.cost_charts),
    AutoscalePlan: ("Autoscaling", result_charts.autoscale_charts),
    LogDiagnosis: ("GPU logs", log_view.log_charts),
    Sizing: ("Estimated size", sizing_view.sizing_charts),
    TrialPlan: ("Planned trials", lambda _: ()),
}


def _html(content: Iterable[Part]) -> Iterator[str]:
    for charted, group in itertools.groupby(content, lambda part: isinstance(part, Chart)):
        yield '<div class="charts">' * charted
        for part in group:
            if isinstance(part, Chart):
                yield chart_html(part)
            elif isinstance(part, Heading):
                yield f"<h2>{escaped(part.text)}</h2>"
            else:
                yield part if isinstance(part, str) else as_html([part])
        yield "</div>" * charted


def parts_html(content: Iterable[Part]) -> str:
    return "\n".join(filter(None, _html(content)))


def page(title: str, content: Iterable[Part]) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("gpuscale.render"), autoescape=True)
    template = templates.get_template("page.html")
    return template.render(title=printable(title), body=parts_html(content))


def _around(result: BaseModel, charts: Iterable[Part]) -> list[Part]:
    """The result's opening sentences, then its charts, then the rest."""
    blocks = blocks_of(result)
    cuts = (i for i, block in enumerate(blocks) if isinstance(block, Table | Heading))
    cut = next(cuts, len(blocks))
    return [*blocks[:cut], *charts, *blocks[cut:]]


def result_parts(result: BaseModel) -> tuple[str, list[Part]]:
    title, charts = CHARTED.get(type(result), (type(result).__name__, lambda _: ()))
    return title, _around(result, charts(result))


def result_page(result: BaseModel) -> str:
    title, parts = result_parts(result)
    return page(f"gpuscale: {title}", parts)


def explanation_parts(
    result: Explanation, timeline: Timeline | None, interactive: bool = False
) -> list[Part]:
    """There is no timeline of a run whose evidence is unsound."""
    drawn = [timeline_chart(timeline, "Timeline", result, interactive)] if timeline else []
    return _around(result, [*account_chart(result), *drawn])


def explanation_page(
    result: Explanation, timeline: Timeline | None, listings: Sequence[Listing] = ()
) -> str:
    source = listing_parts(listings, result.lines, result.counted(result.workers))
    parts = [
        *source_notice(listings),
        *explanation_parts(result, timeline, interactive=True),
        *source,
    ]
    return page("gpuscale: where this run's time went", parts)
