"""Joins that shuffle tables which could stay where they are."""

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.rule import Problem, Remedy, finds
from gpuscale.remedies.shuffle_tasks import going_in, shuffles, without_shuffle

JOINING = ("merge", "join")
MERGING = r"pandas\.core\.reshape\.merge|cudf\.core\.join"


def _sides(problem: Problem, tasks: Mask) -> list[float]:
    """The bytes of each collection that goes into the shuffle, smallest first."""
    operations, operation = problem.operations, problem.evidence.lines.operation
    inputs = going_in(problem, tasks)
    sizes = np.bincount(operation[inputs], operations.nbytes[inputs])
    return sorted(sizes[sizes > 0])


@finds(Cause.SHUFFLE, sources="dask/dask#1154 dask/dask#2730 dataframe dask-cudf")
def broadcast_the_small_table(problem: Problem) -> Remedy | None:
    """A join shuffles a large table against a small one: send the small one to every partition."""
    for place, tasks in shuffles(problem):
        if not problem.evidence.source.call(place, *JOINING):
            continue
        if len(sides := _sides(problem, tasks)) < 2:
            continue
        small, large = sides[0], sides[-1]
        if small > min(thresholds.SMALL_SIDE * large, thresholds.BROADCAST_BYTES):
            continue
        if "outer" in problem.operations.arguments(place, "how"):
            continue
        joining = problem.evidence.sampled.share(MERGING)
        change = without_shuffle(problem, tasks)
        return Remedy(
            f"The join shuffles {format_bytes(int(large))} against a table of "
            f"{format_bytes(int(small))}, in {problem.of_task_time(tasks)}.",
            "Give the small table one partition, with repartition(npartitions=1), or pass it as "
            "a pandas or cuDF frame, or pass broadcast=True.",
            Change(work=tasks * (1 - joining), overhead=change.overhead),
            place,
        )
    return None


@finds(Cause.SHUFFLE, sources="ml6team/fondant#391 dataframe")
def join_on_known_divisions(problem: Problem) -> Remedy | None:
    """Tables are shuffled to be joined on their index: pass `calculate_divisions=True` or `divisions=`."""
    operations, source = problem.operations, problem.evidence.source
    reads = operations.parts_named("read_?parquet")
    unknown = [
        place
        for place in dict.fromkeys(map(operations.place, reads["frame"]))
        if set(operations.arguments(place, "calculate_divisions")) == {"False"}
    ]
    advice = "read each table with calculate_divisions=True"
    if not unknown:
        advice = "give each table its divisions="
        made = dict.fromkeys(map(operations.place, operations.parts["frame"].unique()))
        unknown = [
            place
            for place in made
            if source.call(place, "from_map", "from_delayed")
            and not source.gives(place, "divisions")
        ]
    for place, tasks in shuffles(problem):
        by_index = source.call(place, "join") and not source.gives(place, "on")
        by_index = by_index or all(source.gives(place, f"{s}_index") for s in ("left", "right"))
        if not unknown or not by_index or source.ran("set_index"):
            continue
        joining = problem.evidence.sampled.share(MERGING)
        return Remedy(
            f"The join on the index at {place} shuffles both sides, in "
            f"{problem.of_task_time(tasks)}, because their divisions are not known.",
            f"If the data is in the order of that index, {advice}, and matching partitions are "
            "joined where they lie.",
            Change(work=tasks * (1 - joining), overhead=without_shuffle(problem, tasks).overhead),
            unknown[0],
            assumed=True,
        )
    return None
