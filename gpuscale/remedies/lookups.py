"""Loops that go through a whole table, or a whole chunk, for one small piece in each round."""

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.loops import joined, waiting_line
from gpuscale.remedies.rule import Problem, Remedy, finds

SEARCHING = r"^(try_loc|locunknown)$"
MATCHING = rf"^(eq|query|get_?group|groupby_get_group)$|{SEARCHING}"


def _in_one_pass(problem: Problem, tasks: Mask, rounds: int, work: np.ndarray) -> Change:
    """These tasks' rounds become one. `work` is the share of each that is not needed then."""
    epoch, client = problem.evidence.graph.epoch, problem.evidence.sampled.client
    inside = np.isin(epoch, epoch[tasks])
    saved = min(1 - 2 / rounds, thresholds.NEARLY_ALL)
    building = problem.off_the_client(client[client["cause"] == Cause.GRAPH], saved)
    waits = joined(problem, inside)
    both = Change(client=waits.client + building.client)
    return waits | building | both | Change(work=work, overhead=inside * saved)


def _needs_the_round_before(problem: Problem, tasks: Mask) -> bool:
    return bool(waiting_line(problem, problem.evidence.lines.submission[tasks].max())[1])


@finds(Cause.COMPUTE, sources="dataframe")
def group_instead_of_filtering(problem: Problem) -> Remedy | None:
    """A loop filters the whole table for one key after another: use one `groupby`, or an index."""
    operations = problem.operations
    parts = operations.parts_named(MATCHING)
    place = operations.commonest(parts["frame"])
    keys = parts["source"][parts["frame"].isin(operations.frames_at(place))].nunique()
    if keys < thresholds.MANY_LOOKUPS or not problem.evidence.source.filters_rows(place):
        return None
    if _needs_the_round_before(problem, tasks := operations.at(place)):
        return None
    work = np.maximum(operations.repeated, operations.share_at(place) * (1 - 2 / keys))
    advice = (
        "Replace the loop by one groupby on that column, or one isin or merge for all the keys. "
        "For single lookups, use loc on an index with known divisions, from set_index or "
        "calculate_divisions=True."
    )
    if problem.matters(problem.seconds(operations.repeated)):
        advice += (
            " The table is also made again for each key: if the loop must stay, persist the table "
            "before it, or give all the results to one dask.compute."
        )
    return Remedy(
        f"Every partition is searched {keys} times, for one key each time.",
        advice,
        _in_one_pass(problem, tasks, keys, work),
        place,
    )


@finds(Cause.COMPUTE, sources="dask/dask#5355 dataframe")
def look_up_on_known_divisions(problem: Problem) -> Remedy | None:
    """`loc` searches every partition, because the divisions are not known: read the table with them."""
    operations = problem.operations
    parts = operations.parts_named(SEARCHING)
    place, tasks = operations.commonest(parts["frame"]), operations.tasks_of(parts)
    found = tasks & (operations.nbytes >= thresholds.BULK)
    lookups, count = parts["source"].nunique(), np.count_nonzero(tasks)
    if not place or count < thresholds.LEAST_PEERS * lookups or found.sum() > count / 2:
        return None
    gone = 1 - max(found.sum(), lookups) / count
    # What is read for a lookup alone is spared with it, unless the lookups are spread over all.
    read = operations.only_for(tasks) & ~tasks
    spared = np.where(read, max(1 - (1 - gone) * lookups, 0), gone * operations.with_later(tasks))
    reads = operations.parts_named("read_?parquet")
    return Remedy(
        f"The table's divisions are not known, so each loc at {place} searches all of its "
        f"{count // lookups:,} partitions.",
        "If the data is in the order of its index, read it with calculate_divisions=True, or pass "
        "divisions= or sorted=True where the index is set. loc then takes only the partitions it needs.",
        Change(work=spared, overhead=spared),
        operations.commonest(reads["frame"]) or place,
        assumed=True,
    )


def _slicing_line(problem: Problem) -> Place | None:
    """The line that took the most small slices of arrays' chunks."""
    operations, rows = problem.operations, problem.trace["arguments"].query("name == 'kept'")
    small = {
        place
        for place in map(operations.place, rows["frame"].unique())
        if max(map(float, operations.arguments(place, "kept")), default=1) <= thresholds.SMALL_SLICE
    }
    return max(sorted(filter(None, small)), key=operations.built, default=None)


@finds(Cause.COMPUTE, sources="pydata/xarray#2499 xarray")
def work_inside_the_chunks(problem: Problem) -> Remedy | None:
    """Each small slice is computed apart, and its whole chunk with it: map over the chunks."""
    operations, place = problem.operations, _slicing_line(problem)
    tasks = operations.at(place)
    rounds = len(np.unique(problem.evidence.graph.epoch[tasks]))
    if rounds < thresholds.MANY_LOOKUPS or _needs_the_round_before(problem, tasks):
        return None
    repeated = operations.repeated * operations.with_earlier(tasks)
    if not problem.matters(problem.seconds(repeated)):
        return None
    return Remedy(
        f"{rounds} computations each keep one small slice, and making the same chunks again for "
        f"them takes {problem.of_task_time(repeated)}.",
        "Compute once, not for each slice: apply the function inside the chunks, with "
        'xr.apply_ufunc(..., dask="parallelized") or map_blocks, or select all the slices in one '
        "call. If the loop must stay, persist or load the array before it.",
        _in_one_pass(problem, tasks, rounds, repeated),
        place,
    )
