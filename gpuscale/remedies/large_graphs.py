"""Data that travels inside the graph, from the client through the scheduler."""

from dataclasses import replace

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.rule import Problem, Remedy, finds
from gpuscale.remedies.writing import gathered

FROM_THE_CLIENT = r"^(frompandas|from_pandas|array|from_sequence|xarray-.*|fromarray)$"
SCATTERING = r"distributed\.client:scatter"
SENDING = frozenset({Cause.GRAPH, Cause.DISPATCH})
USUAL_COST = 0.002
"""Seconds that Dask still spends on each task once it is small."""


def _sending_small(problem: Problem) -> Change:
    return Change(SENDING, added=USUAL_COST * len(problem.trace["tasks"]))


def _data_line(problem: Problem) -> Place | None:
    """The line that turned the client's own data into a collection."""
    operations = problem.operations
    parts = operations.parts_named(FROM_THE_CLIENT)
    return operations.commonest(parts["frame"])


@finds(Cause.GRAPH, sources="dask/distributed#3334 efficiency")
def pass_results_on(problem: Problem) -> Remedy | None:
    """Results are gathered to the client and sent back in the next graph: pass them on where they lie."""
    graphs, evidence = problem.trace["payloads"], problem.evidence
    large = graphs[graphs["nbytes"] >= thresholds.LARGE_MESSAGE]
    if (sent := large["nbytes"].sum()) < thresholds.LARGE_GRAPH:
        return None
    before = evidence.stop < large["time"].max()
    size, place, fetching = gathered(problem, before)
    if not thresholds.MOSTLY * sent <= size <= sent / thresholds.MOSTLY:
        return None
    return Remedy(
        f"The client gathers {format_bytes(size)} of results, and then sends "
        f"{format_bytes(int(sent))} to the workers in its graphs.",
        "Leave out the gather, result or compute between the two steps: pass the futures or the "
        "lazy collection itself to the next step, with persist if it is used more than once.",
        _sending_small(problem) | fetching,
        place,
    )


@finds(
    Cause.GRAPH,
    sources="dask/dask#1800 borglab/gtsfm#110 abTEM/abTEM#444 dask/distributed#3334 delayed xgboost",
)
def scatter_large_argument(problem: Problem) -> Remedy | None:
    """A large object is an argument of many tasks: scatter it, or wrap it in `delayed`, once."""
    stalls, trace = problem.trace["stalls"], problem.trace
    sizes = stalls["nbytes"][stalls["kind"] == "large-task"]
    if len(sizes) < 2 * len(trace.info.workers) or sizes.sum() < thresholds.LARGE_GRAPH:
        return None
    # The pieces of one collection are sent once each. A shared object is pickled once for a graph.
    graphs = trace["payloads"]["nbytes"]
    if _data_line(problem) and graphs.sum() > thresholds.MOSTLY * sizes.sum():
        return None
    each = int(sizes.sum() / len(sizes))
    rate = sizes.sum() / max(sum(problem.account.causes[c] for c in SENDING) / trace.slots, 1e-9)
    once = min(len(trace.info.workers), len(sizes)) * each / rate * thresholds.MOSTLY
    change = _sending_small(problem)
    return Remedy(
        f"An argument of about {format_bytes(each)} is sent with each of {len(sizes)} tasks.",
        "Give each task only the part that it needs: a method or a closure carries all that it "
        "refers to. Else send it once, with client.scatter(x, broadcast=True) or "
        "x = dask.delayed(x), and pass that; or load it on the workers.",
        replace(change, added=change.added + once),
        problem.operations.line_of(problem.evidence.duration),
    )


@finds(Cause.GRAPH, sources="dask/dask#3946 dask dataframe xgboost")
def load_data_on_workers(problem: Problem) -> Remedy | None:
    """The client holds the data and sends it in the graph: read or make it in tasks."""
    sent = int(problem.trace["payloads"]["nbytes"].sum())
    if sent < thresholds.LARGE_GRAPH or not (place := _data_line(problem)):
        return None
    client = problem.evidence.sampled.client
    first = problem.evidence.start[problem.operations.at(place)].min()
    before = client[client["time"] < first]
    reading = before[before["cause"] == Cause.LISTING]
    seen = f"The graph carries {format_bytes(sent)} of data from the client to the workers."
    if problem.matters(seconds := reading["seconds"].sum()):
        seen += f" The client first read files for {seconds:.2f} s."
    small, moved = _sending_small(problem), problem.into_tasks(reading)
    return Remedy(
        seen,
        "Read or make the data on the workers: dd.read_parquet, dd.read_csv, da.from_zarr, "
        "db.read_text, chunks= in xarray, or from_map with a function that loads one piece.",
        replace(small, client=moved.client, added=small.added + moved.added),
        place,
    )


@finds(Cause.GATHER, sources="dask/dask#4965 efficiency")
def scatter_in_batches(problem: Problem) -> Remedy | None:
    """`scatter` makes a future of each item of a long list: send a few batches."""
    rows = problem.trace["arguments"].query("name == 'futures'")
    counts = np.array([int(each) for each in rows["value"]])
    if counts.max(initial=0) < thresholds.MANY_TASKS:
        return None
    futures = problem.evidence.sampled.on_client(r"distributed\.client:(scatter|release)")
    return Remedy(
        f"scatter makes a future of each of {counts.max():,} items, and the client spends "
        f"{futures['seconds'].sum():.2f} s in sending and releasing them.",
        "Scatter a few batches of the items, or all as one with client.scatter([items]); or use "
        "db.from_sequence with a few partitions.",
        problem.off_the_client(futures, thresholds.NEARLY_ALL)
        | Change(SENDING | {Cause.GATHER, Cause.TRANSFER}),
        problem.operations.place(int(rows["frame"].iloc[counts.argmax()])),
    )


@finds(Cause.GATHER, sources="coiled/feedback#187 efficiency")
def scatter_once(problem: Problem) -> Remedy | None:
    """A loop scatters the same object in every round: scatter it before the loop."""
    sending, source = problem.evidence.sampled.on_client(SCATTERING), problem.evidence.source
    call = source.call(place := problem.client_line(sending), "scatter")
    if not call or not call.args or not source.same_each_round(place, call.args[0]):
        return None
    rounds = int(problem.evidence.graph.epoch.max()) + 1
    return Remedy(
        f"Each round of the loop scatters the same data, for {sending['seconds'].sum():.2f} s in all.",
        "Scatter it once, before the loop, and pass that future in every round.",
        problem.off_the_client(sending, 1 - 1 / max(rounds, 2)),
        place,
    )
