"""Work that a later computation does again."""

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place, called
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats
from gpuscale.core.units import listed
from gpuscale.remedies.loops import joined, waiting_line
from gpuscale.remedies.rule import Problem, Remedy, finds

MOST_LINES = 4
LOOKS_LAZY = {
    "quantiles": (
        ("set_index",),
        "the divisions",
        "Pass them as divisions=, with sorted=True if the rows are in order already.",
    ),
    "get_categories": (
        ("categorize",),
        "the categories",
        "Give them, with astype(pd.CategoricalDtype(values)).",
    ),
}
"""By the name of the pass's tasks: the user's call, what it learns, and how to spare the pass."""


def _last_repeated(problem: Problem, repeated: Floats) -> Place | None:
    """The latest line with costly repeated work, whose result is the one to keep."""
    operations, again = problem.operations, repeated > thresholds.MOSTLY
    costly = again & (problem.evidence.duration > thresholds.FIXED_COST)
    return operations.line_of(costly & operations.inputs_of(~again)) or operations.line_of(
        repeated * problem.evidence.duration
    )


def _shows_progress(problem: Problem, place: Place | None) -> bool:
    source = problem.evidence.source
    counts = source.call(place, "print") and source.call(place, "len", "head")
    return bool(counts or source.call(place, "info", "debug"))


@finds(Cause.COMPUTE, sources="UXARRAY/uxarray#1583 xarray")
def ask_the_lazy_collection(problem: Problem) -> Remedy | None:
    """A collection is computed only for its shape or type: ask the collection itself."""
    operations, sent = problem.operations, problem.trace["submissions"]
    places = sent["frame"].map(operations.place)
    asking = [p for p in places.dropna().unique() if problem.evidence.source.asks_for_shape(p)]
    tasks = operations.sent_by(sent.index[[each in asking for each in places]])
    if not tasks.any() or tasks.all():
        return None
    return Remedy(
        f"The data is computed only for its shape or type, at {listed([str(p) for p in asking])}, "
        f"in {problem.of_task_time(tasks)}.",
        "Leave out values or compute there: the lazy collection knows its ndim, dtype and columns, "
        "and an array its shape.",
        problem.without_computations(tasks, problem.evidence.sampled.client[:0]),
        asking[0],
    )


@finds(Cause.COMPUTE, sources="dask/dask#7769 dataframe")
def declare_the_columns(problem: Problem) -> Remedy | None:
    """`from_delayed` or `from_map` computes a partition only to learn its columns: pass `meta=`."""
    operations = problem.operations
    parts = operations.parts_named("^make_meta$")
    tasks = operations.with_earlier(operations.tasks_of(parts))
    if not problem.matters(seconds := problem.seconds(tasks)):
        return None
    return Remedy(
        f"Dask computes the first partition alone, for {seconds:.2f} s, only to learn its columns.",
        "Give their names and types with meta=.",
        problem.without_computations(tasks, problem.evidence.sampled.client[:0]),
        operations.commonest(parts["frame"]),
    )


@finds(Cause.COMPUTE, sources="dask/dask#1143 dataframe")
def avoid_the_extra_pass(problem: Problem) -> Remedy | None:
    """A call that looks lazy computes its input, to learn divisions or categories: give it those."""
    operations, evidence = problem.operations, problem.evidence
    if not operations.has_lines or not problem.matters(problem.seconds(operations.repeated)):
        return None
    sent = evidence.lines.submission
    if len(np.unique(sent[operations.repeated > 0])) > 1:  # Then persisting wins more.
        return None
    for pattern, (calls, learns, advice) in LOOKS_LAZY.items():
        parts = operations.parts_named(pattern)
        place = operations.commonest(parts["frame"])
        early = np.isin(sent, sent[operations.tasks_of(parts)])
        if not (call := evidence.source.call(place, *calls)) or sent[early].max() == sent.max():
            continue
        spared = np.maximum(operations.repeated, early & operations.at(place))
        return Remedy(
            f"{called(call)} computes all of its input only to learn {learns}, in "
            f"{problem.of_task_time(early)}, and the job then computes it again.",
            f"{advice} Or persist the input first, if it fits in memory.",
            Change(work=spared, overhead=spared),
            place,
        )
    return None


@finds(Cause.COMPUTE, sources="dask/dask-glm#21 dask")
def persist_each_round(problem: Problem) -> Remedy | None:
    """Each round of a loop computes all the earlier rounds again: persist the state in every round."""
    operations, sent = problem.operations, problem.trace["submissions"]
    if not operations.has_lines or sent.empty:
        return None
    rounds = sent.index[sent["site"] == sent["site"].mode()[0]]
    submission = problem.evidence.lines.submission
    counts = np.bincount(submission + 1, minlength=len(sent) + 1)[rounds + 1]
    if len(rounds) <= thresholds.MANY_STEPS or (np.diff(counts) <= 0).any():
        return None
    tasks, step = operations.sent_by(rounds), np.median(np.diff(counts))
    if operations.repeated[tasks].mean() < thresholds.MOSTLY / 2:
        return None
    gone = np.zeros(len(sent) + 1)
    gone[rounds + 1] = np.maximum(1 - max(step, counts[0]) / np.maximum(counts, 1), 0)
    share = gone[submission + 1]
    building = problem.account.client.get(Cause.GRAPH, 0.0) * float(share.mean())
    return Remedy(
        f"The loop's {len(rounds)} computations grow from {counts[0]:,} tasks to {counts[-1]:,}, "
        "because each does the earlier rounds again.",
        "In every round, persist what the next one starts from: x = x.persist(), or "
        "a, b = dask.persist(a, b).",
        Change(work=operations.repeated * tasks, overhead=share, client=building),
        operations.place(int(sent["frame"][rounds[0]])),
    )


def _without_progress(problem: Problem, repeated: Floats, involved: Mask) -> Change | None:
    """Without the computations that only show progress, the first of the others repeats nothing."""
    operations, sent = problem.operations, problem.trace["submissions"]

    def shown(rows: pd.DataFrame) -> pd.DataFrame:
        frames = rows["frame"].unique()
        showing = [each for each in frames if _shows_progress(problem, operations.place(each))]
        return rows[rows["frame"].isin(showing)]

    tasks, submission = (
        operations.sent_by(shown(sent[:-1]).index),
        problem.evidence.lines.submission,
    )
    if not (tasks & involved).any():
        return None
    again = ~tasks & (repeated > 0)
    first = submission[again].min(initial=len(sent))
    later = Change(work=repeated * (again & (submission > first)))
    return problem.without_computations(tasks, shown(problem.evidence.sampled.client)) | later


@finds(
    Cause.COMPUTE,
    sources="dask/dask#5014 pytroll/satpy#2434 pydata/xarray#804 "
    "sedaro/sedaro-python#68 dask xarray",
)
def persist_shared_work(problem: Problem) -> Remedy | None:
    """The same tasks run in several computations: persist them, or compute the results together."""
    evidence, operations = problem.evidence, problem.operations
    repeated = operations.repeated
    if not problem.matters(problem.seconds(repeated)) or persist_each_round.propose(problem):
        return None
    keys = problem.trace["tasks"]["key"]
    involved = (repeated > 0) | keys.isin(keys[repeated > 0]).to_numpy()
    rounds = len(np.unique(problem.trace["tasks"]["submitted"][repeated > 0])) + 1
    seen = (
        f"The same tasks ran in {rounds} computations, and doing them again took "
        f"{problem.of_task_time(repeated)}."
    )
    advice = "Persist their result (x = x.persist(), or dask.persist) before it is first computed."
    # A task that only stands for a persisted result costs Dask nothing, but its bytes still move.
    change = Change(work=repeated, overhead=repeated * (operations.nbytes < thresholds.BULK))
    if not operations.has_lines:
        return Remedy(seen, advice, change)
    epochs = np.isin(evidence.graph.epoch, evidence.graph.epoch[involved])
    lines = [waiting_line(problem, each) for each in np.unique(evidence.lines.submission[involved])]
    places = list(dict.fromkeys(place for place, _ in lines if place))
    if places:
        seen += f" They were computed at {listed([str(each) for each in places[:MOST_LINES]])}."
    if quiet := _without_progress(problem, repeated, involved):
        change = quiet
        advice = (
            "Remove the computations that only show progress, such as a printed len(x). If you "
            f"need them: {advice[0].lower()}{advice[1:]}"
        )
    if places and not any(carries_over for _, carries_over in lines):
        advice += " Results that do not need each other can also share one dask.compute(a, b, ...)."
        if len(places) < rounds:  # A loop, whose rounds then overlap too.
            change |= joined(problem, epochs)
    return Remedy(seen, advice, change, _last_repeated(problem, repeated))
