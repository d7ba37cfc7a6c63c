"""Sorts whose order the job does not need."""

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.core.causes import Cause
from gpuscale.remedies.rule import Problem, Remedy, finds
from gpuscale.remedies.shuffle_tasks import COUNTING, going_in, shuffles, without_shuffle
from gpuscale.remedies.writing import gathered

SORTING = ("set_index", "sort_values")
NEEDS_ORDER = (
    "rolling",
    "resample",
    "merge_asof",
    "shift",
    "diff",
    "cumsum",
    "map_overlap",
    "ffill",
)


def _without_sort(problem: Problem, tasks: Mask) -> Mask:
    """With the shuffle go the pass that finds its divisions, and the sort of each partition."""
    operations, sent = problem.operations, problem.evidence.lines.submission
    quantiles = np.isin(sent, np.setdiff1d(sent[operations.named("quantile")], sent[tasks]))
    return tasks | quantiles | operations.named("sort_?(index|values)|set_?partitions|set_?index")


@finds(Cause.SHUFFLE, sources="dask/dask#317 dataframe")
def take_the_top_rows(problem: Problem) -> Remedy | None:
    """A whole table is sorted, and only its first or last rows are used: use `nlargest`."""
    operations, source = problem.operations, problem.evidence.source
    for place, tasks in shuffles(problem):
        if not source.call(place, "sort_values") or not source.only_its_ends_are_used(place):
            continue
        sorting = _without_sort(problem, tasks)
        after = operations.at(place) & ~operations.with_earlier(tasks)
        size, _, fetching = gathered(problem)
        change = without_shuffle(problem, sorting | after)
        return Remedy(
            f"All the rows are sorted, in {problem.of_task_time(sorting | after)}, and only the "
            "first or last are used.",
            "Use nlargest or nsmallest, which reduce each partition and need no shuffle.",
            change | fetching if size else change,
            place,
        )
    return None


@finds(
    Cause.SHUFFLE,
    sources="dask/dask#2048 dask/distributed#7880 lincc-frameworks/tape#98 dataframe dask-cudf",
)
def drop_the_sort(problem: Problem) -> Remedy | None:
    """`set_index` or `sort_values` shuffles a table that is then only reduced: leave it out."""
    operations, source = problem.operations, problem.evidence.source
    for place, tasks in shuffles(problem):
        if not source.call(place, *SORTING) or source.ran(*NEEDS_ORDER):
            continue
        if source.called_through("map_partitions") & {*NEEDS_ORDER, *COUNTING, "groupby"}:
            continue  # It counts on the rows of a key being in one partition.
        moved = operations.nbytes[going_in(problem, tasks)].sum()
        kept = operations.nbytes[~operations.inputs_of(np.ones(len(tasks), dtype=bool))].sum()
        writes = source.ran("to_parquet", "to_csv") or problem.trace["opened"]["writes"].any()
        if writes or kept > thresholds.SMALL_SIDE * moved:
            continue
        sorting = _without_sort(problem, tasks)
        return Remedy(
            f"Sorting shuffles {format_bytes(int(moved))}, in "
            f"{problem.of_task_time(sorting)}, and only {format_bytes(int(kept))} of "
            "results come of it.",
            "Leave the sort out if the order is not needed: group, filter or merge on the column "
            "itself, use nlargest for the top rows, or sort the small result. If the data is in "
            "order already, pass sorted=True to set_index.",
            without_shuffle(problem, sorting),
            place,
        )
    return None
