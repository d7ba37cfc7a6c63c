"""The tasks of each line's shuffle, and what goes when it goes."""

from collections.abc import Iterator

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.remedies.rule import Problem

SHUFFLING = "shuffle|hash-?join|assignpartitioningindex|^(group|split)-"
COUNTING = ("unique", "nunique", "drop_duplicates", "value_counts")


def shuffles(problem: Problem, pattern: str = SHUFFLING) -> Iterator[tuple[Place, Mask]]:
    """Each line that shuffles, costliest first, with the tasks of its shuffle."""
    operations = problem.operations
    parts = operations.parts_named(pattern)
    places = parts["frame"].map(operations.place)
    found = [(p, operations.tasks_of(parts[places == p])) for p in places.dropna().unique()]
    yield from sorted(found, key=lambda each: -problem.seconds(each[1]))


def shuffle_at(problem: Problem, place: Place | None) -> Mask:
    none = np.zeros(len(problem.evidence.start), dtype=bool)
    return next((tasks for each, tasks in shuffles(problem) if each == place), none)


def without_shuffle(problem: Problem, tasks: Mask, share: float = thresholds.NEARLY_ALL) -> Change:
    """These tasks go. So does the work that the workers' event loops do beyond the usual."""
    if not tasks.any():
        return Change()
    loops = float(problem.trace.load_totals.get("loop_cpu", 0))
    usual = min(thresholds.FIXED_COST * len(tasks) / max(loops, thresholds.ROUNDING), 1)
    moved = tasks | problem.operations.inputs_of(tasks)
    return Change(work=tasks * share, overhead=np.where(moved, thresholds.NEARLY_ALL, 1 - usual))


def going_in(problem: Problem, tasks: Mask) -> Mask:
    return problem.operations.inputs_of(tasks) & ~tasks
