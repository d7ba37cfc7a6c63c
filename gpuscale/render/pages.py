"""A result with its charts, as a page that opens offline or as a part of another."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import jinja2

from gpuscale.core.words import escaped, printable
from gpuscale.render import gpu_view, memory_view
from gpuscale.render.blocks import Block, Heading, Table, as_html
from gpuscale.render.charts import Chart, chart_html
from gpuscale.render.diagnosis_view import explanation_blocks
from gpuscale.render.listings import listing_parts, source_notice
from gpuscale.render.scaling_charts import account_chart
from gpuscale.render.timeline import timeline_chart
from gpuscale.report.chart_data import Listing, MemorySeries, Timeline
from gpuscale.report.results import Explanation

Part = Block | Chart | str
"""A str is HTML of our own making."""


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


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("gpuscale.render"), autoescape=True)
    return templates.get_template("page.html")


def page(title: str, content: Iterable[Part]) -> str:
    return _template().render(title=printable(title), body=parts_html(content))


def with_charts(view: Iterable[Block], charts: Iterable[Part]) -> list[Part]:
    """The result's opening sentences, then its charts, then the rest."""
    blocks = list(view)
    cuts = (i for i, block in enumerate(blocks) if isinstance(block, Table | Heading))
    cut = next(cuts, len(blocks))
    return [*blocks[:cut], *charts, *blocks[cut:]]


def explanation_parts(
    result: Explanation,
    timeline: Timeline | None,
    interactive: bool = False,
    memory: tuple[MemorySeries, ...] = (),
) -> list[Part]:
    """There is no timeline of a run whose evidence is unsound."""
    drawn = [timeline_chart(timeline, "Timeline", result, interactive)] if timeline else []
    gpus = gpu_view.chart([("the whole run", result.gpu_time)], result)
    used = memory_view.memory_charts(memory, result, result.workers)
    return with_charts(explanation_blocks(result), [*gpus, *account_chart(result), *drawn, *used])


def explanation_page(
    result: Explanation,
    timeline: Timeline | None,
    listings: Sequence[Listing] = (),
    memory: tuple[MemorySeries, ...] = (),
) -> str:
    source = listing_parts(listings, result, result.counted(result.workers))
    parts = [
        *source_notice(listings),
        *explanation_parts(result, timeline, True, memory),
        *source,
    ]
    return page("gpuscale: where this run's time went", parts)
