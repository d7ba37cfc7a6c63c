"""Groups, reductions and rechunks that move more data than they need to."""

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.rule import Problem, Remedy, finds
from gpuscale.remedies.shuffle_tasks import COUNTING, going_in, shuffles, without_shuffle


def _preparing(problem: Problem, place: Place, tasks: Mask) -> Mask:
    """The line's own tasks that come before its shuffle, and hash or copy rows for it."""
    return problem.operations.with_earlier(tasks, problem.operations.at(place)) & ~tasks


@finds(Cause.SHUFFLE, sources="dask/dask#8959 dataframe")
def group_by_the_index_name(problem: Problem) -> Remedy | None:
    """`groupby(df.index)` shuffles a table that is partitioned by that index: pass its name."""
    for place, tasks in shuffles(problem):
        call = problem.evidence.source.call(place, "groupby")
        if call and any(getattr(each, "attr", None) == "index" for each in call.args):
            return Remedy(
                f"Grouping by the index object shuffles every row, in {problem.of_task_time(tasks)}.",
                "Pass the index's name to groupby. With known divisions, from "
                "calculate_divisions=True or set_index, Dask then leaves the rows where they are.",
                without_shuffle(problem, tasks | _preparing(problem, place, tasks)),
                place,
            )
    return None


@finds(Cause.SHUFFLE, sources="dask-cudf dataframe")
def keep_a_small_result_whole(problem: Problem) -> Remedy | None:
    """A reduction with few distinct values is shuffled into many partitions: pass `split_out=1`."""
    operations, source = problem.operations, problem.evidence.source
    for place, tasks in shuffles(problem):
        splits = set(operations.arguments(place, "split_out")) - {"1", "False"}
        moved = operations.nbytes[going_in(problem, tasks)].sum()
        # These choose split_out by themselves, from the number of partitions.
        unasked = source.call(place, *COUNTING, "agg", "aggregate")
        if (splits or unasked) and 0 < moved < thresholds.LARGE_RESULT / 4:
            after = operations.fed_by(tasks) & operations.at(place)
            if problem.matters(problem.seconds(operations.with_later(after) & ~tasks & ~after)):
                continue  # In one partition, that work would run alone.
            return Remedy(
                f"The reduction shuffles only {format_bytes(int(moved))}, in "
                f"{np.count_nonzero(tasks):,} tasks.",
                "Pass split_out=1, so that one tree of tasks combines it.",
                without_shuffle(problem, tasks | after),
                place,
            )
    return None


@finds(Cause.SHUFFLE, sources="dask/dask#2668 dask")
def fold_instead_of_group(problem: Problem) -> Remedy | None:
    """A bag's `groupby` shuffles every element: use `foldby`."""
    grouping = problem.operations.parts_named("groupby_tasks_group_hash|groupby-(part|collect)")
    if grouping.empty:
        return None
    place = problem.operations.place(int(grouping["frame"].iloc[0]))
    tasks = problem.operations.at(place)
    own = problem.evidence.sampled.share(
        r"dask\.bag\.core:<lambda>|partd\.|toolz\.itertoolz:groupby"
    )
    return Remedy(
        f"The bag's groupby hashes and moves every element, in {problem.of_task_time(tasks)}.",
        "If each group is only reduced, use foldby or frequencies, or to_dataframe().groupby().",
        without_shuffle(problem, tasks, 0)
        | Change(work=tasks * np.maximum(own, thresholds.MOSTLY)),
        place,
        assumed=True,
    )


@finds(Cause.SHUFFLE, sources="sgkit-dev/sgkit#390 bird-house/finch#250 xarray array")
def start_with_the_right_chunks(problem: Problem) -> Remedy | None:
    """A rechunk moves the whole array: read or make it in the chunks that the job needs."""
    sampled, source = problem.evidence.sampled, problem.evidence.source
    operations = problem.operations
    for place, tasks in shuffles(problem, "rechunk"):
        # Windows, groups and the like rechunk too, and there the user has no rechunk to drop.
        asked = source.call(place, "rechunk", "chunk") or source.mentions("allow_rechunk")
        if np.count_nonzero(tasks) < thresholds.LEAST_PEERS or not asked:
            continue
        moving = r"distributed\.shuffle|:concatenate(3|_shaped)|dask\.array\.chunk:getitem"
        only = operations.only("rechunk|shuffle") & tasks
        share = np.where(only, 1.0, sampled.share(moving) * tasks)
        change = without_shuffle(problem, tasks)
        return Remedy(
            f"Rechunking takes {np.count_nonzero(tasks):,} tasks and {problem.of_task_time(share)}.",
            "Pass the chunks that the job needs where the array is opened or made, with chunks=; "
            "or keep the first chunks, and drop the rechunk.",
            Change(work=share, overhead=change.overhead),
            place,
        )
    return None
