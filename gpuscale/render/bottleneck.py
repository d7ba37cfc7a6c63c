"""Says how a bottleneck differs from the verdict that stands beside it."""

from gpuscale.core.units import plural
from gpuscale.core.verdicts import Bottleneck
from gpuscale.render.blocks import Text
from gpuscale.report.results import Explanation, Series


def _most_time(bottleneck: str | None) -> str:
    return f"most of the time goes to {Bottleneck(str(bottleneck)).meaning} ({bottleneck})"


def in_a_sweep(series: Series) -> Text:
    last = series.measured[-1]
    return Text(
        f"The bottleneck covers the whole run: at {plural(last.workers, 'worker')}, "
        f"{_most_time(last.bottleneck)}. The verdict covers only the time lost by adding workers, "
        "so the two can differ."
    )


def in_one_run(result: Explanation) -> Text:
    return Text(
        f"The bottleneck counts useful work too: {_most_time(result.bottleneck)}. The verdict names "
        "the largest part that is not useful work, so the two can differ."
    )
