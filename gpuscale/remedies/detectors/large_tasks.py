"""Tasks that are too few, too large or too uneven to keep the workers busy."""

from typing import NamedTuple

import numpy as np
from dask.utils import parse_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.collectives import collectives
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Ints, ratio
from gpuscale.core.setting import Setting
from gpuscale.remedies.measures import JOINING
from gpuscale.remedies.problem import Facts, Found, Problem

UNSPLITTABLE = r"\.(?:gz|bz2|xz|zip|zst)$"


class _Stage(NamedTuple):
    """The stage that idle slots waited for longest, among those of the problem's group."""

    tasks: Ints
    """The group's tasks in that stage."""
    peers: Ints
    """Those with which they are compared."""
    last: int
    """The one that was waited for longest."""
    computations: int
    """In which the group was waited for."""
    splitting: Change | None
    """The replay finds a narrow stage's tasks and true stragglers, but not a wide stage's tail."""


def _waited_for(p: Problem) -> _Stage:
    graph, own, stages = p.graph, p.group_tasks, p.evidence.stages
    waited = p.account.waited_for[own] * stages.shape[p.cause][own]
    stage = np.bincount(graph.stage[own], waited).argmax()
    tasks = own[here := graph.stage[own] == stage]
    peers = tasks if len(tasks) >= thresholds.LEAST_PEERS else np.flatnonzero(graph.stage == stage)
    last, tail = int(tasks[waited[here].argmax()]), tasks[p.account.waited_for[tasks] > 0]
    straggles = stages.slowness[last] > thresholds.STRAGGLER
    splitting = None if straggles else Change(frozenset({p.cause}), tail)
    return _Stage(tasks, peers, last, len(np.unique(graph.epoch[own[waited > 0]])), splitting)


def _in_a_collective(p: Problem, tasks: Ints) -> bool:
    return bool(np.isin(tasks, np.concatenate([[], *collectives(p.trace)])).any())


def _partition_size(p: Problem, count: int, wanted: int) -> int:
    """That which gives the wanted number of partitions, or 0 if none is known to."""
    data, params = p.context.data, p.context.params
    if data:
        splits = data.row_groups > count
        return data.uncompressed_bytes // min(wanted, data.row_groups) if splits else 0
    return parse_bytes(params.get(Setting.PARTITION_SIZE, 0)) * count // wanted


def _sizing_line(p: Problem, tasks: Ints, calls: list[str]) -> tuple[Place | None, bool]:
    """The line that set the number of partitions. One partition may be fused with all that follows."""
    ops, mask = p.ops, p.mask(tasks)
    if not (place := ops.line_of(mask, "too_few")):
        return None, False
    fused = ops.parts["frame"][ops.parts["operation"].isin(ops.of(mask))]
    for each in (place, *map(ops.place, fused.unique()[::-1])):
        if p.source.gives(each, "chunks") or p.source.call(each, *calls):
            return each, True
    return place, False


def narrow_stage(p: Problem, sized_by: str = "") -> Found:
    """With `sized_by`, the line is one that calls one of those functions or gives `chunks`."""
    stage, data = _waited_for(p), p.context.data
    count, pinned = len(stage.tasks), p.trace["tasks"]["pinned"].to_numpy()[stage.tasks].all()
    wanted = p.enough_tasks if count < p.enough_tasks else 2 * count
    place, known = _sizing_line(p, stage.tasks, sized_by.split()) if sized_by else (None, False)
    long = np.median(p.duration[stage.tasks]) >= thresholds.GOOD_TASK
    settable = not sized_by and Setting.PARTITION_SIZE in p.context.parameters
    yield Facts(
        stage.splitting,
        place,
        partitions=count,
        wanted=wanted,
        computations=stage.computations,
        unseen_loop=stage.computations >= thresholds.MANY_STEPS and not p.ops.has_lines,
        partition_size=_partition_size(p, count, wanted) if settable else 0,
        few_row_groups=data and data.row_groups < wanted,
        splittable=long and not pinned and not _in_a_collective(p, stage.tasks),
        results=p.memory.spread(p.ops.nbytes[p.ops.results].sum(), whole=False),
        sized=known,
        partitioned=known or p.cause != Cause.SERIAL,
    )


def straggler(p: Problem) -> Found:
    stage, edges, start = _waited_for(p), p.trace["edges"], p.evidence.start
    limit = thresholds.STRAGGLER if len(stage.peers) <= p.slots else thresholds.UNEVEN
    longest = p.duration[stage.tasks].max()
    if p.evidence.stages.slowness[stage.last] > limit and p.significant(longest):
        given = np.bincount(edges["target"], p.ops.nbytes[edges["source"]], len(start))
        usual, late = np.median(given[stage.peers]), start[stage.last] - start[stage.peers].min()
        yield Facts(
            stage.splitting,
            seconds=longest,
            median=np.median(p.duration[stage.peers]),
            size=given[stage.last],
            usual_size=usual,
            larger=given[stage.last] > thresholds.STRAGGLER * usual + thresholds.BULK,
            late=late * p.significant(late),
        )


def compressed_files(p: Problem) -> Found:
    opened, inside = p.trace["opened"], p.evidence.inside
    read = opened[~opened["writes"] & opened["file"].astype(str).str.contains(UNSPLITTABLE)]
    if 0 < (files := read["file"].nunique()) < p.slots:
        narrow, reading = p.graph.width < p.slots, p.mask(read["task"])
        seconds = float((inside[Cause.STORAGE] + inside[Cause.DECODE])[reading].sum())
        long = narrow & (p.duration > thresholds.SHORT_TASK)
        quick = seconds < thresholds.MAJORITY * p.seconds(narrow)
        unspread = seconds * (1 - 1 / p.parallel) * (quick and (long & reading).any())
        change = Change(spread=np.flatnonzero(long), added=float(unspread))
        yield Facts(change, p.ops.line_of(reading, "reading"), files=files, quick_to_read=quick)


def one_file_written(p: Problem, frames: str) -> Found:
    share, opened = p.share_in(frames), p.trace["opened"]
    written = opened[opened["writes"] & (share[opened["task"]] > 0)]
    tasks = np.unique(written["task"])
    if written["file"].nunique() == 1 and p.graph.width[tasks].min() < p.slots:
        yield Facts(Change(spread=tasks), p.task_line(share), seconds=p.seconds(share))


def joined_collection(p: Problem) -> Found:
    ops, inputs = p.ops, np.bincount(p.trace["edges"]["target"], minlength=len(p.duration))
    joined = ops.named(JOINING) & (inputs > 1)
    users = (ops.fed_by(joined) | joined) & (p.graph.width < p.slots)
    users &= ops.delayed & ~ops.only(JOINING)
    if p.significant(seconds := p.seconds(users)):
        change = Change(spread=np.flatnonzero(users), work=(joined & ~users) * 1.0)
        yield Facts(change, p.task_line(users), pieces=inputs[joined].max(), seconds=seconds)


def large_aggregation(p: Problem) -> Found:
    if Setting.SPLIT_OUT in p.context.parameters and p.cause == Cause.SERIAL:
        yield Facts(split_out=p.slots)
    last = (p.graph.width < p.slots) & (p.share_in("aggregating") > thresholds.MAJORITY)
    size, seconds = int(p.ops.nbytes[last].max(initial=0)), p.seconds(last)
    if size >= thresholds.LARGE_MESSAGE and p.significant(seconds):
        # It then shuffles the partial results, which costs about as much again.
        change = Change(spread=np.flatnonzero(last), added=seconds / p.parallel)
        place = p.task_line(last)
        yield Facts(change, place, split_out=None, size=size, seconds=seconds, wanted=2 * p.slots)


def serial_stage(p: Problem) -> Found:
    """Its line is that of a dataframe's groupby whose one partition of results it works on."""
    alone = p.group_tasks[(single := p.graph.width == 1)[p.group_tasks]]
    seconds = p.duration[alone].sum()
    # Training on one worker is a choice, and often the right one.
    if not p.group or not p.significant(seconds) or _in_a_collective(p, alone):
        return
    chain = len(alone) >= thresholds.SERIAL_REPEATS and len(np.unique(p.graph.epoch[alone])) == 1
    groupbys = [] if chain else p.ops.places(p.argument_rows("text_keys")["frame"])
    earlier = p.ops.with_earlier(p.mask(alone), single) if groupbys else False
    place = next((each for each in groupbys if (p.ops.at(each) & earlier).any()), None)
    change = Change(spread=alone)
    yield Facts(change, place, tasks=len(alone), seconds=seconds, chain=chain, wanted=2 * p.slots)


def collective(p: Problem, on_one_worker: bool = False) -> Found:
    """The one that lost most to the cause. Its work is evened out, or else done `on_one_worker`."""
    inside = p.evidence.inside
    if not (p.significant(inside[p.cause].max(initial=0)) and (found := collectives(p.trace))):
        return
    tasks = max(found, key=lambda each: inside[p.cause][each].sum())
    computing = p.evidence.computing[tasks]
    exchange, work = float(inside[Cause.COLLECTIVE][tasks].min()), np.zeros(len(p.duration))
    # Each worker's time includes work that does not shrink with its rows, such as finding splits.
    then = (computing.sum() + computing.max()) / 2 if on_one_worker else computing.mean() + exchange
    now = (p.duration - inside[Cause.CORE_WAIT])[tasks]
    work[tasks] = np.maximum(1 - ratio(np.full(len(tasks), then), now), 0)
    rows = p.ops.nbytes[p.ops.inputs_of(p.mask(tasks))].sum()
    yield Facts(
        Change(work=work),
        p.ops.line_of(inside[p.cause]),
        tasks=len(tasks),
        exchange=exchange,
        longest=computing.max(),
        shortest=computing.min(),
        mean=computing.mean(),
        # The library's own copy of the rows, and its histograms, are no task's result.
        all_rows=p.memory.on_each(rows, whole=False),
        uneven=computing.max() > thresholds.UNEVEN * computing.min(),
    )
