"""Partitions that a filter leaves nearly empty."""

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.frames import EACH_GROUP, EACH_ROW
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.rule import Problem, Remedy, finds
from gpuscale.remedies.shuffle_tasks import SHUFFLING


@finds(Cause.DISPATCH, sources="dataframe")
def repartition_after_filtering(problem: Problem) -> Remedy | None:
    """A filter leaves next to nothing in each of many partitions, and more steps follow: join them."""
    operations, evidence = problem.operations, problem.evidence
    filters = operations.parts_named("^(getitem|query)$")
    for (_, frame), parts in filters.groupby(["operation", "frame"]):
        tasks, place = operations.tasks_of(parts), operations.place(frame)
        count, size = np.count_nonzero(tasks), np.median(operations.nbytes[tasks])
        if count < max(2 * problem.enough_tasks, thresholds.MANY_FILES) or size >= thresholds.BULK:
            continue
        if not evidence.source.filters_rows(place):
            continue
        later = operations.with_later(tasks) & ~operations.with_earlier(operations.at(place))
        if later.mean() <= thresholds.MOSTLY:
            continue
        # On so few rows a library's call costs what it would on none. The user's own loops do not.
        fixed = 1 - evidence.sampled.share(f"{EACH_ROW}|{EACH_GROUP}")
        fixed *= evidence.duration < thresholds.SHORT_TASK
        gone = later * (1 - problem.trace.slots / count)
        gone = np.maximum(gone, later & operations.named(SHUFFLING))
        return Remedy(
            f"After this filter each of {count:,} partitions holds about "
            f"{format_bytes(int(size))}, and {np.count_nonzero(later):,} tasks then work on them.",
            f"Follow the filter with repartition(npartitions={problem.trace.slots}).",
            Change(work=gone * fixed, overhead=gone),
            place,
        )
    return None
