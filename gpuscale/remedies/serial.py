"""Work that runs alone, in one task or on the client."""

import ast
from itertools import pairwise

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.collectives import collectives
from gpuscale.analysis.evidence.frames import EACH_GROUP, EACH_ROW
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Ints
from gpuscale.core.local_scheduler import LOCAL_SCHEDULER
from gpuscale.core.setting import Setting
from gpuscale.remedies.rule import Problem, Remedy, cures, finds
from gpuscale.remedies.writing import JOINING, gathered

COMBINING = r"dask\.dataframe\S*_(groupby|reductions):(aggregate|combine|_call_with_list_arg)"


def _calls_at_once(problem: Problem, frame: int) -> tuple[Place, str] | None:
    """The line of `delayed(f(x))` or `submit(f(x))`, if the client is inside that call."""
    path, source = problem.evidence.code.path(frame), problem.evidence.source
    for caller, callee in pairwise(path):
        call = source.call(place := Place(caller.file, caller.line), "delayed", "submit")
        first = call.args[0] if call and call.args else None
        if isinstance(first, ast.Call) and getattr(first.func, "id", None) == callee.function:
            return place, callee.function
    return None


@finds(Cause.SERIAL, sources="delayed")
def delay_the_function(problem: Problem) -> Remedy | None:
    """`delayed(f(x))` or `submit(f(x))` calls `f` on the client: pass the function itself."""
    client = problem.evidence.sampled.client
    found = {each: _calls_at_once(problem, each) for each in client["frame"].unique()}
    if not (frames := [each for each in found if found[each]]):
        return None
    place, function = next(filter(None, found.values()))
    samples = client[client["frame"].isin(frames)]
    return Remedy(
        f"'{function}' is called before Dask is given it, so it runs on the client, for "
        f"{samples['seconds'].sum():.2f} s.",
        "Pass the function itself, as in dask.delayed(f)(x) or client.submit(f, x).",
        problem.into_tasks(samples),
        place,
    )


@finds(Cause.SERIAL, sources="dask/dask#1998 dask/dask#4448 dask/dask#1984 delayed")
def map_over_partitions(problem: Problem) -> Remedy | None:
    """A whole collection is passed to `delayed`, and one task gets it all: map over its pieces."""
    operations, evidence = problem.operations, problem.evidence
    edges = problem.trace["edges"]
    inputs = np.bincount(edges["target"], minlength=len(evidence.start))
    joined = operations.named(JOINING) & (inputs > 1)
    users = (operations.fed_by(joined) | joined) & (evidence.graph.width < problem.trace.slots)
    users &= operations.delayed & ~operations.only(JOINING)
    if not problem.matters(seconds := problem.seconds(users)):
        return None
    return Remedy(
        f"The {inputs[joined].max()} pieces of a collection are joined for one task, which takes "
        f"{seconds:.2f} s.",
        "Do not pass a collection to delayed: use map_partitions, map_blocks or its own methods.",
        Change(spread=np.flatnonzero(users), work=(joined & ~users) * 1.0),
        operations.line_of(users * evidence.duration),
    )


@cures(Cause.SERIAL, sources="dask xarray")
def compute_in_tasks(problem: Problem) -> Remedy | None:
    """The client computes while the workers are idle: keep that step lazy."""
    sampled = problem.evidence.sampled
    samples = sampled.client[sampled.client["cause"] == Cause.SERIAL]
    seconds = float(samples["alone"].sum())
    if seconds < thresholds.MOSTLY * problem.share.seconds:
        return None

    def mostly(pattern: str) -> bool:
        inside = samples["alone"][sampled.matching(pattern)[samples["stack"]]]
        return inside.sum() > thresholds.MOSTLY * seconds

    advice = (
        "Move that work into tasks, or compute later, so that it is done on the Dask collection."
    )
    if mostly(LOCAL_SCHEDULER):
        advice = (
            'Remove scheduler="threads" (or "processes" or "sync") from the call or the config.'
        )
    elif mostly(f"{EACH_GROUP}|{EACH_ROW}"):
        advice = "Do it before compute, with map_partitions or groupby on the Dask dataframe."
    elif mostly(r"(^|;)xarray\."):
        advice = (
            "Open the data with chunks=, and leave out load and values until the result is small."
        )
    seen = f"The client computes for {seconds:.2f} s while the workers are idle."
    change, (size, place, fetching) = problem.into_tasks(samples), gathered(problem)
    if size >= thresholds.LARGE_RESULT:
        seen += f" It first gathers {format_bytes(size)}" + f", at {place}" * bool(place) + "."
        change |= fetching
    return Remedy(seen, advice, change, problem.client_line(samples))


@cures(
    Cause.SERIAL,
    Cause.FEW_PARTITIONS,
    sources="dask-contrib/dask-sql#186 rapidsai/dask-cudf#294 dask/dask#11476",
)
def split_the_output(problem: Problem) -> Remedy | None:
    """An aggregation with many groups ends in one or two large tasks: pass `split_out=`."""
    slots, evidence = problem.trace.slots, problem.evidence
    narrow = evidence.graph.width < slots
    combining = narrow & (evidence.sampled.share(COMBINING) > thresholds.MOSTLY)
    size = int(problem.operations.nbytes[combining].max(initial=0))
    if Setting.SPLIT_OUT in problem.context.parameters and problem.cause == Cause.SERIAL:
        seen = f"The '{problem.group}' stage runs alone."
        return Remedy(
            seen, f"Split its output {slots} ways.", setting=Setting.SPLIT_OUT, value=slots
        )
    if size < thresholds.LARGE_MESSAGE or not problem.matters(problem.seconds(combining)):
        return None
    return Remedy(
        f"The aggregation ends in a task with a result of {format_bytes(size)}, and its last "
        f"steps take {problem.seconds(combining):.2f} s while workers are idle.",
        f"Pass split_out={2 * slots} to it.",
        # It shuffles the partial results, which costs about as much again.
        Change(
            spread=np.flatnonzero(combining), added=problem.seconds(combining) / problem.parallel
        ),
        problem.operations.line_of(combining * evidence.duration),
        assumed=True,
    )


def _aggregation_before(problem: Problem, tasks: Ints) -> Place | None:
    """The line of a dataframe's groupby whose one partition of results these tasks work on."""
    operations, single = problem.operations, problem.evidence.graph.width == 1
    found = operations.with_earlier(np.isin(np.arange(len(single)), tasks), single)
    grouping = problem.trace["arguments"].query("name == 'text_keys'")["frame"]
    places = map(operations.place, grouping)
    return next((each for each in places if (operations.at(each) & found).any()), None)


@cures(Cause.SERIAL, sources="delayed")
def split_serial_stage(problem: Problem) -> Remedy | None:
    """One task, or a chain of them, runs alone for long: split it, or reduce in a tree."""
    alone = problem.blamed[problem.evidence.graph.width[problem.blamed] == 1]
    seconds = problem.evidence.duration[alone]
    if not problem.group or not problem.matters(seconds.sum()):
        return None
    if np.isin(alone, np.concatenate([[], *collectives(problem.trace)])).any():
        return None  # Training on one worker is a choice, and often the right one.
    if (
        len(alone) >= thresholds.SERIAL_REPEATS
        and len(np.unique(problem.evidence.graph.epoch[alone])) == 1
    ):
        seen = f"{len(alone)} '{problem.group}' tasks run in a chain, for {seconds.sum():.2f} s."
        advice = "If they accumulate a result, combine the pieces in pairs or in one task instead."
    else:
        seen = f"The '{problem.group}' stage runs alone, for {seconds.sum():.2f} s."
        advice = "Split it, or overlap it with other work."
        if place := _aggregation_before(problem, alone):
            seen += f" The groupby at {place} leaves it one partition."
            advice = f"Pass split_out={2 * problem.trace.slots} to that aggregation."
            return Remedy(seen, advice, Change(spread=alone), place, assumed=True)
    return Remedy(seen, advice, Change(spread=alone), assumed=True)
