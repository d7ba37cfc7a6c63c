"""Workers that are idle at the end of a stage, because its tasks are uneven or too few."""

from typing import NamedTuple

import numpy as np
from dask.utils import format_bytes, parse_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.intervals import Ints
from gpuscale.analysis.remedies.rule import Effect, Problem, Remedy, cures
from gpuscale.model.causes import Cause
from gpuscale.model.setting import Setting
from gpuscale.model.units import plural

TAILS = (Cause.STRAGGLER, Cause.FEW_PARTITIONS)


class Limit(NamedTuple):
    """The stage that idle slots waited for longest, among those of the blamed group."""

    tasks: Ints
    """The group's tasks in that stage."""
    peers: Ints
    """Those with which they are compared."""
    last: int
    """The one that was waited for longest."""
    steps: int
    """Separate computations in which the group was waited for."""


def _limit(problem: Problem) -> Limit:
    evidence, graph, blamed = problem.evidence, problem.evidence.graph, problem.blamed
    waited = problem.account.waited_for[blamed] * evidence.stages.shape[problem.cause][blamed]
    stage = np.bincount(graph.stage[blamed], waited).argmax()
    here = graph.stage[blamed] == stage
    tasks = blamed[here]
    peers = tasks if len(tasks) >= thresholds.LEAST_PEERS else np.flatnonzero(graph.stage == stage)
    steps = len(np.unique(graph.epoch[blamed[waited > 0]]))
    return Limit(tasks, peers, int(tasks[waited[here].argmax()]), steps)


def _splitting(problem: Problem, limit: Limit) -> Effect | None:
    """The replay finds a narrow stage's tasks and true stragglers, but not a wide stage's tail."""
    if problem.evidence.stages.slowness[limit.last] > thresholds.STRAGGLER:
        return None
    tail = limit.tasks[problem.account.waited_for[limit.tasks] > 0]
    return Effect(frozenset({problem.cause}), problem.cause.phrase, {problem.cause: tail})


def _shortage(problem: Problem, limit: Limit) -> tuple[str, int]:
    """A sentence on the partitions, and how many there should be."""
    stage = f"The '{problem.group}' stage" if problem.group else "A stage"
    count = len(limit.tasks)
    wanted = problem.enough_tasks if count < problem.enough_tasks else 2 * count
    return f"{stage} has {plural(count, 'partition')} for {problem.slots_named}.", wanted


@cures(*TAILS)
def split_straggler(problem: Problem) -> Remedy | None:
    limit, seconds = _limit(problem), problem.evidence.duration
    slowness = problem.evidence.stages.slowness[limit.last]
    one_wave = len(limit.peers) <= problem.trace.slots
    if slowness <= (thresholds.STRAGGLER if one_wave else thresholds.UNEVEN):
        return None
    name = f"'{problem.group}' task" if problem.group else "task"
    text = (
        f"The slowest {name} took {seconds[limit.tasks].max():.2f} s, against a median of "
        f"{np.median(seconds[limit.peers]):.2f} s in its stage. Split it, or spread its keys."
    )
    return Remedy(text, effect=_splitting(problem, limit))


@cures(*TAILS)
def submit_together(problem: Problem) -> Remedy | None:
    limit = _limit(problem)
    if limit.steps < thresholds.MANY_STEPS or Setting.PARTITION_SIZE in problem.context.parameters:
        return None
    text = (
        f"{limit.steps} computations ran one after another, each {plural(len(limit.tasks), 'task')} "
        "wide. Submit them together if they are independent, or else split each into at least "
        f"{_shortage(problem, limit)[1]} tasks."
    )
    return Remedy(text, effect=_splitting(problem, limit))


@cures(*TAILS)
def read_smaller_partitions(problem: Problem) -> Remedy | None:
    context, setting, limit = problem.context, Setting.PARTITION_SIZE, _limit(problem)
    (seen, wanted), data, size = _shortage(problem, limit), context.data, 0
    if data and data.row_groups > len(limit.tasks):
        size = data.uncompressed_bytes // min(wanted, data.row_groups)
    elif not data and setting in context.params:
        size = parse_bytes(context.params[setting]) * len(limit.tasks) // wanted
    if not size or setting not in context.parameters:
        return None
    text = f"{seen} Read partitions of {format_bytes(size)}."
    return Remedy(text, setting, size, _splitting(problem, limit))


@cures(*TAILS)
def write_more_row_groups(problem: Problem) -> Remedy | None:
    data, limit = problem.context.data, _limit(problem)
    seen, wanted = _shortage(problem, limit)
    if not data or data.row_groups >= wanted:
        return None
    text = f"{seen} Rewrite the data with at least {wanted} row groups."
    return Remedy(text, effect=_splitting(problem, limit))


@cures(*TAILS)
def use_more_partitions(problem: Problem) -> Remedy:
    limit = _limit(problem)
    seen, wanted = _shortage(problem, limit)
    return Remedy(f"{seen} Split it into at least {wanted}.", effect=_splitting(problem, limit))
