"""Workers that are idle at the end of a stage, because its tasks are uneven or too few."""

from typing import NamedTuple

import numpy as np
from dask.utils import format_bytes, parse_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.collectives import collectives
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Ints
from gpuscale.core.setting import Setting
from gpuscale.core.units import plural
from gpuscale.remedies.rule import Problem, Remedy, cures

TAILS = (Cause.STRAGGLER, Cause.FEW_PARTITIONS)
UNSPLITTABLE = r"\.(?:gz|bz2|xz|zip|zst)$"
SMALLER = {
    (
        "read_csv",
        "read_text",
        "read_json",
    ): "Pass a smaller blocksize=, for at least {} partitions.",
    ("read_parquet",): (
        "Pass split_row_groups=True, or write more row groups, or repartition(npartitions={})."
    ),
    ("from_pandas", "from_sequence", "repartition"): "Pass npartitions={} or more.",
}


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


def _splitting(problem: Problem, limit: Limit) -> Change | None:
    """The replay finds a narrow stage's tasks and true stragglers, but not a wide stage's tail."""
    if problem.evidence.stages.slowness[limit.last] > thresholds.STRAGGLER:
        return None
    tail = limit.tasks[problem.account.waited_for[limit.tasks] > 0]
    return Change(frozenset({problem.cause}), tail)


def _shortage(problem: Problem, limit: Limit) -> tuple[str, int]:
    """A sentence on the partitions, and how many there should be."""
    stage = f"The '{problem.group}' stage" if problem.group else "A stage"
    count = len(limit.tasks)
    wanted = problem.enough_tasks if count < problem.enough_tasks else 2 * count
    return f"{stage} has {plural(count, 'partition')} for {problem.slots_named}.", wanted


def _smaller_at(problem: Problem, place: Place | None) -> str | None:
    """How that line makes more partitions, if it is one that sets their number."""
    source = problem.evidence.source
    if source.gives(place, "chunks") or source.call(place, "chunk", "rechunk"):
        return "Pass smaller chunks=, for at least {} of them."
    return next((text for names, text in SMALLER.items() if source.call(place, *names)), None)


def _set_by(problem: Problem, limit: Limit) -> Place | None:
    """The line that set the number of partitions. One partition may be fused with all that follows."""
    operations = problem.operations
    tasks = np.isin(np.arange(len(problem.evidence.start)), limit.tasks)
    if not (place := operations.line_of(tasks, "too_few")):
        return None
    fused = operations.parts["frame"][operations.parts["operation"].isin(operations.of(tasks))]
    places = (place, *map(operations.place, fused.unique()[::-1]))
    return next((each for each in places if _smaller_at(problem, each)), place)


@cures(*TAILS, sources="dataframe delayed")
def split_straggler(problem: Problem) -> Remedy | None:
    """One task takes far longer than its peers: split it, or even out the partitions."""
    limit, seconds = _limit(problem), problem.evidence.duration
    slowness = problem.evidence.stages.slowness[limit.last]
    one_wave = len(limit.peers) <= problem.trace.slots
    if slowness <= (thresholds.STRAGGLER if one_wave else thresholds.UNEVEN):
        return None
    if not problem.matters(seconds[limit.tasks].max()):
        return None
    name = f"'{problem.group}' task" if problem.group else "task"
    seen = (
        f"The slowest {name} took {seconds[limit.tasks].max():.2f} s, against a median of "
        f"{np.median(seconds[limit.peers]):.2f} s in its stage."
    )
    edges, advice = problem.trace["edges"], "Split it, or spread its keys."
    given = np.bincount(edges["target"], problem.operations.nbytes[edges["source"]], len(seconds))
    if given[limit.last] > thresholds.STRAGGLER * np.median(given[limit.peers]) + thresholds.BULK:
        seen += f" Its input is {format_bytes(int(given[limit.last]))}, against a median of "
        seen += f"{format_bytes(int(np.median(given[limit.peers])))}."
        # Not repartition(partition_size=): on Python 3.11 it deadlocks a LocalCluster's scheduler.
        advice = (
            "Even out the partitions before it, with a shuffle, new divisions or a rechunk; "
            "after a shuffle, spread or handle apart the most frequent key."
        )
    start = problem.evidence.start
    if problem.matters(late := start[limit.last] - start[limit.peers].min()):
        seen += f" It started {late:.2f} s after the first."
        advice += (
            " If you know which it is, start it first, with priority=, to win up to that much."
        )
    return Remedy(seen, advice, _splitting(problem, limit))


@cures(*TAILS, sources="dask/distributed#7066 delayed")
def submit_together(problem: Problem) -> Remedy | None:
    """Narrow computations run one after another, and their code is not known: submit them together."""
    limit = _limit(problem)
    if limit.steps < thresholds.MANY_STEPS or Setting.PARTITION_SIZE in problem.context.parameters:
        return None
    if problem.operations.has_lines:
        return None
    return Remedy(
        f"{limit.steps} computations ran one after another, each {plural(len(limit.tasks), 'task')} "
        "wide.",
        "Submit them together if they are independent, or else split each into at least "
        f"{_shortage(problem, limit)[1]} tasks.",
        _splitting(problem, limit),
    )


@cures(*TAILS, Cause.SERIAL, sources="dask/dask#7758 rapidsai/cudf#3342 dask")
def split_the_compressed_file(problem: Problem) -> Remedy | None:
    """A compressed text file cannot be split, so one task reads it: decompress or split it."""
    opened, evidence = problem.trace["opened"], problem.evidence
    read = opened[~opened["writes"] & opened["file"].astype(str).str.contains(UNSPLITTABLE)]
    if not 0 < (files := read["file"].nunique()) < problem.trace.slots:
        return None
    narrow = evidence.graph.width < problem.trace.slots
    reading = np.isin(np.arange(len(narrow)), read["task"])
    seen = (
        f"The data is {plural(files, 'compressed file')} for {problem.slots_named}, and such a "
        "file cannot be read in blocks."
    )
    advice = (
        "Decompress it and pass blocksize=, split it into several files, or convert it to Parquet."
    )
    seconds = float((evidence.inside[Cause.STORAGE] + evidence.inside[Cause.DECODE])[reading].sum())
    long, unspread = narrow & (evidence.duration > thresholds.SHORT_TASK), 0.0
    if seconds < thresholds.MOSTLY * problem.seconds(narrow):
        seen += " The steps after the read take longer than it does."
        advice = (
            f"Follow the read with repartition(npartitions={problem.enough_tasks}). To spread the "
            f"reading too: {advice[0].lower()}{advice[1:]}"
        )
        unspread = seconds * (1 - 1 / problem.parallel) * (long & reading).any()
    change = Change(spread=np.flatnonzero(long), added=float(unspread))
    return Remedy(seen, advice, change, problem.operations.line_of(reading, "reading"))


@cures(*TAILS, sources="dask/dask#7614 dask-cudf")
def read_smaller_partitions(problem: Problem) -> Remedy | None:
    """There are too few partitions, and the job takes `partition_size`: lower it."""
    context, setting, limit = problem.context, Setting.PARTITION_SIZE, _limit(problem)
    (seen, wanted), data, size = _shortage(problem, limit), context.data, 0
    if data and data.row_groups > len(limit.tasks):
        size = data.uncompressed_bytes // min(wanted, data.row_groups)
    elif not data and setting in context.params:
        size = parse_bytes(context.params[setting]) * len(limit.tasks) // wanted
    if not size or setting not in context.parameters:
        return None
    advice = f"Read partitions of {format_bytes(size)}."
    return Remedy(seen, advice, _splitting(problem, limit), setting=setting, value=size)


@cures(*TAILS, sources="dask-cudf")
def write_more_row_groups(problem: Problem) -> Remedy | None:
    """There are too few partitions, and the data has too few row groups: rewrite it."""
    data, limit = problem.context.data, _limit(problem)
    seen, wanted = _shortage(problem, limit)
    if not data or data.row_groups >= wanted:
        return None
    advice = f"Rewrite the data with at least {wanted} row groups."
    return Remedy(seen, advice, _splitting(problem, limit))


@cures(*TAILS, Cause.SERIAL, sources="dask/dask#7614 dask array dataframe")
def use_more_partitions(problem: Problem) -> Remedy | None:
    """A stage has too few long tasks to keep the workers busy: use more partitions or chunks."""
    limit, evidence = _limit(problem), problem.evidence
    pinned = problem.trace["tasks"]["pinned"].to_numpy()[limit.tasks].all()
    if pinned or np.median(evidence.duration[limit.tasks]) < thresholds.GOOD_TASK:
        return None
    if np.isin(limit.tasks, np.concatenate([[], *collectives(problem.trace)])).any():
        return None
    (seen, wanted), place = _shortage(problem, limit), _set_by(problem, limit)
    advice = _smaller_at(problem, place)
    if problem.cause == Cause.SERIAL and not advice:
        return None
    advice = (advice or "Split it into at least {}.").format(wanted)
    return Remedy(seen, advice, _splitting(problem, limit), place)
