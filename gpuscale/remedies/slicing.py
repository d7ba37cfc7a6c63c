"""Selections and groups that cut an array's chunks into tiny pieces, or that come too late."""

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.overhead import batched, batching
from gpuscale.remedies.rule import Problem, Remedy, finds

XARRAY_GROUPS = r"xarray\.core\.(groupby|resample):"
MIXING = (
    r"fft|svd|^(ts)?qr|solve|cholesky|^lu|^cum|overlap|topk|percentile|quantile|histogram|bincount"
)
"""Operations each of whose results needs its neighbours, so that no selection can go before."""


def _pieces(problem: Problem, place: Place | None) -> int:
    """How many tiny tasks the line makes, or 0 if they are too few to matter."""
    count = np.count_nonzero(problem.operations.at(place) & (batched(problem) > 0))
    return int(count) if count >= thresholds.MANY_TASKS / 2 else 0


@finds(Cause.DISPATCH, sources="pydata/xarray#1161 xarray array")
def select_at_once(problem: Problem) -> Remedy | None:
    """A loop selects points from an array one by one: select them all with one index."""
    operations, rows = problem.operations, problem.trace["arguments"].query("name == 'kept'")
    for frame in rows["frame"].unique():
        place = operations.place(frame)
        if not place or problem.evidence.source.carries_over(place) is not False:
            continue
        if operations.built(place) < thresholds.MANY_LOOKUPS or not _pieces(problem, place):
            continue
        if max(map(float, operations.arguments(place, "kept"))) > thresholds.SMALL_SLICE:
            continue
        return Remedy(
            f"A loop takes one small selection after another, in {_pieces(problem, place):,} tiny "
            "tasks.",
            "Select them all in one call: in xarray, give sel or isel DataArrays that share a new "
            "dimension; in Dask, use vindex or an array of positions.",
            batching(problem),
            place,
        )
    return None


@finds(Cause.DISPATCH, sources="pangeo-data/pangeo#271 xarray")
def group_within_each_chunk(problem: Problem) -> Remedy | None:
    """xarray's `groupby` or `resample` cuts every chunk into groups: group inside the chunks."""
    place = problem.client_line(problem.evidence.sampled.on_client(XARRAY_GROUPS))
    if not place or not (count := _pieces(problem, place)):
        return None
    return Remedy(
        f"xarray's grouping cuts the chunks into {count:,} tiny tasks.",
        "If each chunk spans the grouped dimension, do the whole calculation in xr.map_blocks. "
        "Else install flox, which reduces all the groups of a chunk in one task.",
        batching(problem),
        place,
    )


@finds(Cause.DISPATCH, sources="array")
def index_in_order(problem: Problem) -> Remedy | None:
    """An index out of order takes a piece of every chunk for each new chunk: sort it."""
    operations = problem.operations
    parts = operations.parts_named("^shuffle-split")
    place = operations.commonest(parts["frame"])
    pieces = operations.tasks_of(parts) & operations.at(place)
    chunks = np.count_nonzero(operations.fed_by(pieces) & ~pieces)
    if not _pieces(problem, place) or not problem.evidence.source.selects(place):
        return None
    of_array = operations.arguments(place, "kept")  # A bag's shuffle has tasks of the same name.
    if not of_array or not 0 < thresholds.MANY_LOOKUPS * chunks <= np.count_nonzero(pieces):
        return None
    cutting = pieces | operations.named("^shuffle-(taker|sorter)")
    return Remedy(
        f"The index is out of order, so {chunks:,} chunks are put together from "
        f"{np.count_nonzero(pieces):,} pieces.",
        "Sort the index first, if the order does not matter. To shuffle, reorder whole chunks, and "
        "the rows inside each with map_blocks. Else give that axis one chunk, and split another.",
        batching(problem) | Change(work=cutting * 1.0, overhead=cutting * 1.0),
        place,
    )


@finds(Cause.COMPUTE, sources="pydata/xarray#6569 xarray")
def select_before_computing(problem: Problem) -> Remedy | None:
    """Whole chunks are worked on, and a small part of the result is kept: select it first."""
    operations, rows = problem.operations, problem.trace["arguments"].query("name == 'kept'")
    slices = operations.parts_named("^(getitem|vindex-slice)")
    for place in dict.fromkeys(map(operations.place, rows["frame"])):
        kept = max(map(float, operations.arguments(place, "kept")), default=1)
        own = slices[slices["frame"].isin(operations.frames_at(place))]
        kept *= own["source"].nunique()
        if not 0 < kept <= thresholds.SMALL_SLICE or not problem.evidence.source.selects(place):
            continue
        tasks = operations.only_for(operations.tasks_of(own))
        # To read or make the chunks may cost as much as before.
        data = operations.nbytes >= thresholds.BULK
        roots = operations.of(tasks & ~operations.fed_by(data) & (data | operations.at(place)))
        first = operations.parts[operations.parts["operation"].isin(roots)]
        made = first.drop_duplicates("operation")["frame"].map(operations.place).unique()
        share = tasks * np.maximum(1 - sum(map(operations.share_at, {place, *made})), 0)
        if (tasks & operations.named(MIXING)).any() or not problem.matters(problem.seconds(share)):
            continue
        costly = operations.line_of(share * problem.evidence.duration)
        return Remedy(
            f"This line keeps {max(kept, 0.001):.1%} or less of what the steps before it compute, "
            f"in {problem.of_task_time(share)}.",
            f"If those steps treat each selected position apart, select first, before {costly}.",
            Change(
                work=share * (1 - kept), overhead=(share > thresholds.MOSTLY) * thresholds.MOSTLY
            ),
            place,
        )
    return None
