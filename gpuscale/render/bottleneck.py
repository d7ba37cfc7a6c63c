"""Says how a bottleneck differs from the verdict that stands beside it."""

from gpuscale.core.units import plural
from gpuscale.core.verdicts import Bottleneck
from gpuscale.render.blocks import Text
from gpuscale.report.results import Explanation, Series


def largest_part(bottleneck: str | None) -> str:
    return f"the largest part of the time goes to {Bottleneck(str(bottleneck)).meaning}"


def in_a_sweep(series: Series) -> Text:
    last = series.measured[-1]
    return Text(
        f"The bottleneck covers the whole run: at {plural(last.workers, 'worker')}, "
        f"{largest_part(last.bottleneck)} ({last.bottleneck}). The verdict covers only the time "
        "lost by adding workers, so the two can differ."
    )


def in_one_run(result: Explanation) -> Text:
    return Text(
        f"The bottleneck counts useful work too: {largest_part(result.bottleneck)} "
        f"({result.bottleneck}). The verdict leaves useful work out, so the two can differ."
    )
