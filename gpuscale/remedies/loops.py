"""Many computations where one would do: a loop that waits for each, or tasks that start their own."""

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.trace import NO_FRAME
from gpuscale.core.units import plural
from gpuscale.remedies.large_graphs import SCATTERING, USUAL_COST
from gpuscale.remedies.rule import Problem, Remedy, finds

SUBMITTING = r"dask\.base:(compute|persist)|distributed\.client:(compute|get|submit|map)"
ITERATING = ("iterrows", "itertuples", "__iter__")
NESTED = r"dask\.base:compute;.*distributed\.client:get"


def waiting_line(problem: Problem, submission: int) -> tuple[Place | None, bool | None]:
    """The line that waited for a computation, and whether its loop needs the result to go on."""
    evidence, code = problem.evidence, problem.evidence.code
    if submission < 0:
        return None, None
    frame, call = problem.trace["submissions"][["frame", "call"]].iloc[submission]
    if call in ("submit", "map"):  # They return at once.
        last = evidence.stop[evidence.lines.submission == submission].max()
        seen = int(code.client_frames(np.array([last]))[0])
        frame = frame if seen == NO_FRAME else seen
    answers = (evidence.source.carries_over(Place(f.file, f.line)) for f in code.path(frame)[::-1])
    return problem.operations.place(frame), next(
        (each for each in answers if each is not None), None
    )


def joined(problem: Problem, tasks: Mask) -> Change:
    """One computation for all these tasks. The client still builds it, but waits only once."""
    epochs, account = problem.evidence.graph.epoch, problem.account
    share = len(np.unique(epochs[tasks])[1:]) / (int(epochs.max()) + 1)
    waits = sum(account.client.get(cause, 0.0) for cause in (Cause.GATHER, Cause.DISPATCH))
    waits = max(waits - problem.evidence.sampled.on_client(SCATTERING)["alone"].sum(), 0)
    sending = account.client.get(Cause.GRAPH, 0.0) - float(_building(problem)["alone"].sum())
    return Change(together=tasks, client=share * (waits + thresholds.MOSTLY * max(sending, 0)))


def _building(problem: Problem) -> pd.DataFrame:
    sampled = problem.evidence.sampled
    graph = sampled.client[sampled.client["cause"] == Cause.GRAPH]
    return graph[~sampled.matching(SUBMITTING)[graph["stack"]]]


@finds(Cause.DISPATCH, sources="delayed")
def avoid_nested_computations(problem: Problem) -> Remedy | None:
    """Tasks call `compute` themselves, and each sends a graph of tiny tasks: use NumPy or pandas there."""
    evidence, operations = problem.evidence, problem.operations
    samples = evidence.sampled.in_tasks
    callers = samples["task"][evidence.sampled.matching(NESTED)[samples["stack"]]].unique()
    if not operations.has_lines or len(callers) < thresholds.MANY_STEPS:
        return None
    inner = evidence.lines.submission < 0
    if inner.sum() < len(callers) or np.median(evidence.duration[inner]) > thresholds.SHORT_TASK:
        return None
    calling = np.isin(np.arange(len(inner)), callers)
    work = inner * np.maximum(operations.repeated, problem.fixed_share * thresholds.MOSTLY)
    return Remedy(
        f"{len(callers):,} tasks call compute themselves, which adds {inner.sum():,} short tasks.",
        "Inside a task, use NumPy or pandas, not Dask. If the tasks all need one lazy result, pass "
        "it to them as an argument, so that it is computed once.",
        Change(
            frozenset({Cause.DISPATCH}),
            work=np.maximum(work, evidence.sampled.share(r"dask\.base:compute") * calling),
            added=USUAL_COST * np.count_nonzero(~inner),
        ),
        operations.line_of(calling),
        assumed=True,
    )


@finds(
    Cause.FEW_PARTITIONS,
    sources="dask/distributed#7066 dask/dask-searchcv#72 dask delayed",
)
def compute_once(problem: Problem) -> Remedy | None:
    """A loop waits for each result, and no round needs the one before: submit them all, then wait."""
    evidence, sent = problem.evidence, problem.trace["submissions"]
    if not problem.operations.has_lines or sent.empty:
        return None
    submission, epoch = evidence.lines.submission, evidence.graph.epoch
    tasks = pd.DataFrame({"site": np.append(sent["site"], -1)[submission], "epoch": epoch})
    sites = tasks.assign(seconds=evidence.duration)[tasks["site"] >= 0].groupby("site")
    seconds = sites["seconds"].sum()[sites["epoch"].nunique() >= thresholds.MANY_STEPS]
    if seconds.empty:
        return None
    here = (tasks["site"] == seconds.idxmax()).to_numpy()
    rounds, own = len(np.unique(epoch[here])), np.unique(submission[here])
    call = sent["call"].iloc[own[0]]
    # In most rounds the client is seen on the line that waits, though not in each.
    lines = [waiting_line(problem, each) for each in own[:: max(len(own) // 5, 1)]]
    place, carries_over = max(lines, key=lines.count)
    seen = (
        f"{rounds} computations ran one after another, with a median of "
        f"{plural(int(np.median(np.bincount(epoch[here])[np.unique(epoch[here])])), 'task')} "
        f"each for {problem.slots_named}."
    )
    if call in ITERATING:
        advice = "Iterating computes one partition at a time. Do the loop's work in map_partitions."
    elif carries_over is not False:
        return None
    elif call in ("submit", "map"):
        advice = "Submit them all first, and wait once, with client.gather(futures)."
    elif call.startswith("to_") and call.endswith(("zarr", "netcdf", "parquet", "csv")):
        advice = (
            "Concatenate the lazy pieces and write once; or pass compute=False, and give all the "
            "writes to one dask.compute(*writes)."
        )
    else:
        advice = "Collect the lazy results in the loop, and compute once: dask.compute(*results)."
    inside = np.isin(epoch, np.arange(epoch[here].min(), epoch[here].max() + 1))
    repeated = problem.operations.repeated * inside
    return Remedy(seen, advice, joined(problem, inside) | Change(work=repeated), place)
