"""Dask's own work for each graph and each task."""

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, spans
from gpuscale.core.setting import Setting
from gpuscale.remedies.rule import Problem, Remedy, Tier, cures, finds

FEWER_PARTITIONS = "Pass a smaller npartitions=."
LARGER = {
    ("read_csv", "read_text", "read_json"): (
        "Read larger blocks, with blocksize=; if the files are small, merge them, or read several "
        "in each task, with files_per_partition= or from_map."
    ),
    ("read_parquet",): (
        "Read larger partitions, with split_row_groups=False or aggregate_files=True; or rewrite "
        "the data as fewer files."
    ),
    ("from_pandas", "from_sequence", "repartition"): FEWER_PARTITIONS,
    ("submit", "map", "delayed"): "Give each task a batch of the inputs, and loop inside it.",
}
LARGER_CHUNKS = "Pass larger chunks=, in multiples of the stored ones."
WHOLE_AXES = (
    "map_overlap adds tasks for every border between chunks, so pass larger chunks=. If each chunk "
    "can span the axes that have a depth, split only the others, and use map_blocks."
)


def _advice(problem: Problem, place: Place | None) -> str:
    operations, source = problem.operations, problem.evidence.source
    overlaps = operations.parts_named("^overlap$")["frame"].map(operations.place)
    if any(source.call(each, "map_overlap", "overlap") for each in overlaps.unique()):
        return WHOLE_AXES
    if source.gives(place, "chunks") or source.call(place, "chunk", "rechunk", "open_zarr"):
        return LARGER_CHUNKS
    if source.gives(place, "npartitions"):
        return FEWER_PARTITIONS
    known = (text for names, text in LARGER.items() if source.call(place, *names))
    return next(known, "Use larger partitions or chunks, or give each task a batch of the inputs.")


def batched(problem: Problem) -> Floats:
    """Of each task, the share of Dask's cost that goes once its stage has few enough of them."""
    evidence, graph = problem.evidence, problem.evidence.graph
    own = evidence.duration - evidence.inside[Cause.CORE_WAIT] - evidence.inside[Cause.SETUP]
    seconds = np.bincount(graph.stage, own)[graph.stage]
    wanted = np.maximum(seconds / thresholds.GOOD_TASK, problem.enough_tasks / 2)
    short = seconds / graph.width < thresholds.SHORT_TASK
    return np.maximum(1 - wanted / graph.width, 0) * short


def _paused(problem: Problem) -> float:
    """Seconds in which a task stream shows nothing on any worker, for longer than a usual gap."""
    start, stop = spans(problem.trace["tasks"].sort_values("start"))
    gaps = start[1:] - np.maximum.accumulate(stop)[:-1]
    return float(gaps[gaps >= thresholds.LONG_SECONDS].sum())


def batching(problem: Problem) -> Change:
    """Fewer, longer tasks. Each call of a library has a fixed cost too, which then goes."""
    share, evidence, account = batched(problem), problem.evidence, problem.account
    if problem.trace.info.stream_only:
        return Change(frozenset({Cause.DISPATCH}), added=_paused(problem))
    on_core = problem.trace["tasks"]["cpu"].fillna(0).to_numpy()
    fixed = np.minimum(on_core, thresholds.FIXED_COST) / np.maximum(evidence.duration, 1e-9)
    client = sum(account.client.get(cause, 0.0) for cause in (Cause.GRAPH, Cause.DISPATCH))
    mean = float(share.mean())
    return Change(work=share * fixed, overhead=share, client=client * mean, submitting=mean)


@finds(Cause.DISPATCH, sources="dask/dask#8223 dataframe")
def shuffle_peer_to_peer(problem: Problem) -> Remedy | None:
    """A shuffle by tasks has a tiny task for each pair of partitions: shuffle by P2P."""
    operations = problem.operations
    pieces = operations.only("^split-.*shuffle")
    count = np.count_nonzero(pieces)
    # P2P takes GPU data through the host. It has two tasks for each partition, and repacks it.
    if problem.context.device != "cpu" or count < thresholds.MOSTLY * len(pieces):
        return None
    size = int(np.median(operations.nbytes[pieces]))
    if count < 2 * thresholds.MANY_TASKS or size > thresholds.BULK:
        return None
    return Remedy(
        f"The shuffle makes {count:,} of the job's {len(pieces):,} tasks, to move pieces of about "
        f"{format_bytes(size)}.",
        'Pass shuffle_method="p2p", whose tasks grow only as the partitions do; or use fewer '
        "partitions.",
        Change(work=pieces * 1.0, overhead=pieces * thresholds.NEARLY_ALL),
        operations.line_of(pieces),
        Setting.SHUFFLE,
        "p2p",
        assumed=True,
    )


@finds(Cause.DISPATCH, sources="delayed")
def combine_in_one_task(problem: Problem) -> Remedy | None:
    """A loop accumulates delayed results in a chain of tiny tasks: give them all to one task."""
    operations, evidence, graph = problem.operations, problem.evidence, problem.evidence.graph
    links = operations.delayed & (graph.width == 1) & (evidence.duration < thresholds.SHORT_TASK)
    links &= operations.fed_by(links)
    place = operations.line_of(links)
    links &= operations.at(place)
    if np.count_nonzero(links) < thresholds.MANY_TASKS / 2:
        return None
    # Each link of a sum takes in one more result. The steps of a simulation take only the last.
    if operations.fed_by(~links)[links].mean() <= thresholds.MOSTLY:
        return None
    building = problem.account.client.get(Cause.GRAPH, 0.0) * float(links.mean())
    return Remedy(
        f"{np.count_nonzero(links):,} tiny tasks run in a chain, each waiting for the one before.",
        "If they accumulate a result, collect the pieces in a list and combine them in one task, "
        "as in dask.delayed(sum)(pieces), or in a tree if they are large.",
        Change(frozenset({Cause.TRANSFER}), overhead=links * 1.0, client=building),
        place,
    )


@finds(
    Cause.DISPATCH,
    Tier.GENERAL,
    sources="dask/dask#4012 dask/distributed#6938 pydata/xarray#6036 pydata/xarray#8902 dask array "
    "delayed efficiency",
)
def batch_tasks(problem: Problem) -> Remedy | None:
    """A stage has hundreds of tasks of a few milliseconds: use larger partitions, chunks or batches."""
    share, graph = batched(problem), problem.evidence.graph
    widest = int(graph.width[share > 0].max(initial=0))
    if widest < max(thresholds.MANY_TASKS / 2, 2 * problem.enough_tasks):
        return None
    if share.sum() < thresholds.MANY_TASKS:
        return None
    place = problem.operations.line_of(share, "too_many")
    return Remedy(
        f"The job has {len(share):,} tasks, up to {widest:,} in a stage, with a median of "
        f"{np.median(problem.evidence.duration[share > 0]) * 1e3:.2g} ms.",
        f"{_advice(problem, place)} Aim for tasks of 100 ms or more.",
        batching(problem),
        place,
    )


@cures(Cause.GRAPH_GROWTH, sources="dask")
def fix_the_partition_count(problem: Problem) -> Remedy:
    """The job makes more tasks on more workers, and so more work: keep their count fixed."""
    return Remedy(
        f"{problem.tasks_named} grow in number with the workers, to {len(problem.blamed):,}.",
        "Keep their count fixed.",
    )
