"""How results leave the cluster: as text files, or through the client."""

import numpy as np
import pandas as pd
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.trace import CLIENT, NO_FRAME
from gpuscale.remedies.rule import Problem, Remedy, Tier, finds

WRITING_TEXT = r"pandas\.core\.generic:to_(csv|json)"
JOINING = "repartitiontofewer|finalize"
"""Dask's tasks that make one object of a collection's pieces."""


@finds(Cause.SERIAL, sources="dask/dask#2656 dataframe")
def write_a_file_for_each_partition(problem: Problem) -> Remedy | None:
    """The partitions are written to one file, one after another: write one file for each."""
    share, opened = problem.evidence.sampled.share(WRITING_TEXT), problem.trace["opened"]
    written = opened[opened["writes"] & (share[opened["task"]] > 0)]
    if written["file"].nunique() != 1 or problem.trace.slots == 1:
        return None
    tasks = np.unique(written["task"])
    if problem.evidence.graph.width[tasks].min() >= problem.trace.slots:
        return None
    return Remedy(
        f"All the text goes to one file, one partition at a time, for {problem.seconds(share):.2f} s.",
        "Write a file for each partition: leave out single_file=True or the repartition, and give "
        'a pattern such as "out-*.csv". to_parquet is faster still.',
        Change(spread=tasks),
        problem.operations.line_of(share * problem.evidence.duration),
    )


@finds(Cause.DECODE, sources="pangeo-data/pangeo#489 dataframe")
def write_fewer_files(problem: Problem) -> Remedy | None:
    """`partition_on` makes each task write many small files: name only columns with few values."""
    written = problem.trace["opened"].query("writes")
    files, each = len(written), np.bincount(written["task"], minlength=len(problem.evidence.start))
    if files < thresholds.MANY_TASKS or not written["nbytes"].mean() < thresholds.LARGE_MESSAGE:
        return None
    many = each >= thresholds.MANY_FILES
    place = problem.operations.line_of(many * problem.evidence.duration)
    if not problem.evidence.source.gives(place, "partition_on"):
        return None
    share = problem.evidence.sampled.share(r":_write_partitioned|:write_to_dataset") * many
    return Remedy(
        f"{np.count_nonzero(many):,} tasks write {files:,} files of about "
        f"{format_bytes(int(written['nbytes'].mean()))} each, in {problem.of_task_time(share)}.",
        "Give partition_on only columns with few values. To keep these folders, shuffle on their "
        "columns first, so that each gets one file.",
        Change(work=share * thresholds.NEARLY_ALL),
        place,
        assumed=True,
    )


@finds(Cause.DECODE, Tier.GENERAL, sources="dask dataframe")
def write_parquet(problem: Problem) -> Remedy | None:
    """The tasks mostly format CSV or JSON: write Parquet."""
    share = problem.evidence.sampled.share(WRITING_TEXT)
    if not problem.matters(problem.seconds(share)):
        return None
    return Remedy(
        f"Formatting CSV or JSON takes {problem.of_task_time(share)}.",
        "Write with to_parquet instead.",
        Change(work=share * thresholds.NEARLY_ALL),
        problem.operations.line_of(share * problem.evidence.duration),
        assumed=True,
    )


def gathered(problem: Problem, among: Mask | bool = True) -> tuple[int, Place | None, Change]:
    """The bytes that the client may have fetched, the line that fetched most, and not doing so."""
    operations, sent = problem.operations, problem.trace["submissions"]
    last = ~operations.inputs_of(np.ones(len(operations.tasks), dtype=bool)) & among
    last &= ~operations.sent_by(sent.index[sent["call"] == "persist"])
    # Many small results cost their round trips, not their bytes.
    epoch = problem.evidence.graph.epoch
    last &= np.bincount(epoch, last * operations.nbytes)[epoch] >= thresholds.LARGE_MESSAGE
    joining = last & operations.named(JOINING) & (problem.evidence.graph.width == 1)
    pieces = operations.inputs_of(joining)
    change = Change(frozenset({Cause.GATHER}), work=joining * 1.0, overhead=pieces * 1.0)
    place = None
    if operations.has_lines:
        frames = np.append(sent["frame"], NO_FRAME)[problem.evidence.lines.submission]
        place = operations.leading(frames, last * operations.nbytes)
    return int(operations.nbytes[last].sum()), place, change


@finds(Cause.GATHER, sources="array xarray")
def keep_the_array_lazy(problem: Problem) -> Remedy | None:
    """A NumPy function computes a whole Dask array, and works on it on the client: use Dask's own."""
    sent, client = problem.trace["submissions"], problem.evidence.sampled.client
    converted = problem.operations.sent_by(sent.index[sent["call"] == "__array__"])
    size, place, change = gathered(problem, converted)
    if size < thresholds.LARGE_RESULT:
        return None
    later = client["time"] > problem.evidence.stop[converted].min()
    own = client[later & (client["cause"] == Cause.SERIAL)]
    if not problem.matters(seconds := own["alone"].sum()):
        return None
    return Remedy(
        f"NumPy turns a Dask array of {format_bytes(size)} into its own, and the client then "
        f"computes for {seconds:.2f} s.",
        "Use the function of dask.array, or give the NumPy one to map_blocks. With "
        'xr.apply_ufunc, pass dask="parallelized".',
        change | problem.into_tasks(own),
        place,
    )


@finds(Cause.GATHER, sources="dask/dask#2934 dask/distributed#3334 efficiency dask-cudf")
def keep_data_on_workers(problem: Problem) -> Remedy | None:
    """A large result is gathered to the client: reduce it or write it on the workers."""
    account, client = problem.account, problem.evidence.sampled.client
    size, place, change = gathered(problem)
    fetching = account.causes[Cause.GATHER] / account.slots
    if size < thresholds.LARGE_RESULT or not problem.matters(2 * fetching):
        return None
    after = client[client["time"] > problem.evidence.stop.min()]
    computing, writing = (after[after["cause"] == each] for each in (Cause.SERIAL, Cause.LISTING))
    if computing["alone"].sum() > fetching + writing["alone"].sum():
        return None  # The line that computes is the one to change: compute_in_tasks.
    seen = f"The job gathers {format_bytes(size)} to the client, which takes {fetching:.2f} s."
    own = pd.concat([computing, writing])
    if problem.matters(seconds := own["alone"].sum()):
        seen += f" The client then works on it for {seconds:.2f} s."
    return Remedy(
        seen,
        "Leave the data on the workers: reduce it before compute or gather, use persist to keep "
        "it, and write it with to_parquet or to_zarr on the Dask collection.",
        change | problem.into_tasks(own),
        place,
    )


@finds(Cause.GATHER, sources="efficiency")
def gather_at_once(problem: Problem) -> Remedy | None:
    """Hundreds of finished futures are fetched one by one: use `client.gather`."""
    sampled, seconds = problem.evidence.sampled, problem.account.client.get(Cause.GATHER, 0.0)
    samples = problem.trace["samples"].query(f"task == {CLIENT}")
    late = samples[samples["time"] > problem.evidence.stop.max()]
    asking = late[sampled.matching(r"distributed\.client:result;")[late["stack"]]]
    results = np.count_nonzero(~problem.operations.inputs_of(problem.evidence.duration >= 0))
    if results < thresholds.MANY_TASKS / 2 or len(asking) <= thresholds.MOSTLY * len(late):
        return None
    if gathered(problem)[0] > results * thresholds.BULK:
        return None
    frames = problem.evidence.code.client_frames(asking["time"])
    return Remedy(
        f"The client fetches {results:,} finished results one at a time, for {seconds:.2f} s.",
        "Fetch them in one call, with client.gather(futures).",
        Change(client=seconds * thresholds.NEARLY_ALL),
        problem.operations.commonest(frames),
    )
