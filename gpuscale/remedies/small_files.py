"""Data in so many small files that listing and scheduling them is the work."""

import math

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.setting import Setting
from gpuscale.remedies.overhead import batched, batching
from gpuscale.remedies.rule import Problem, Remedy, Tier, finds

ZARR_CHUNK = r"\.zarr/|/c(?:/\d+)+$|/\d+(?:\.\d+)+$"


def files_read(problem: Problem) -> tuple[int, int] | None:
    """How many files the tasks opened, and their bytes. A Zarr store's are chunks, and do not count.

    A run that has no record of them is taken to have read all of its data.
    """
    opened, data = problem.trace["opened"], problem.context.data
    if opened.empty:
        return (data.files, data.bytes) if data and problem.trace["payloads"].empty else None
    read = opened[~opened["writes"]].drop_duplicates("file")
    read = read[~read["file"].astype(str).str.contains(ZARR_CHUNK)]
    return len(read), int(read["nbytes"].sum())


def _too_many(problem: Problem) -> tuple[int, str, Change] | None:
    """Their number, a sentence on them, and the change to few, if the time goes with their number."""
    files, nbytes = files_read(problem) or (0, 0)
    if files < max(2 * problem.enough_tasks, thresholds.MANY_FILES**2):
        return None
    if not 0 < nbytes / files <= thresholds.SMALL_FILE or batched(problem).sum() < files / 2:
        return None
    inside, change = problem.evidence.inside, batching(problem)
    # Opening a small file is most of reading it.
    reading = (inside[Cause.STORAGE] + inside[Cause.DECODE]) / np.maximum(
        problem.evidence.duration, 1e-9
    )
    listing = problem.account.client.get(Cause.LISTING, 0.0) * thresholds.NEARLY_ALL
    change |= Change(
        work=reading * batched(problem) * thresholds.MOSTLY, client=change.client + listing
    )
    return (
        files,
        f"The job reads {files} files of about {format_bytes(nbytes // files)} each.",
        change,
    )


@finds(Cause.DISPATCH, Tier.GENERAL, sources="dask/dask#4012 dask-cudf")
def read_more_files_per_partition(problem: Problem) -> Remedy | None:
    """Each task reads one small file, and the job takes `files_per_partition`: raise it."""
    context, setting = problem.context, Setting.FILES_PER_PARTITION
    if setting not in context.parameters or not (found := _too_many(problem)):
        return None
    files, seen, change = found
    if (each := math.ceil(files / problem.enough_tasks)) <= context.params.get(setting, 1):
        return None
    advice = f"Read {each} files into each partition."
    return Remedy(seen, advice, change, setting=setting, value=each)


@finds(Cause.DISPATCH, Tier.GENERAL, sources="dask/dask#4012 dask/dask#7750 dask dask-cudf")
def merge_files(problem: Problem) -> Remedy | None:
    """Each task reads one small file: merge the files, or read several in a task."""
    if not (found := _too_many(problem)):
        return None
    opened = problem.trace["opened"]
    reading = np.isin(np.arange(len(problem.evidence.start)), opened["task"][~opened["writes"]])
    return Remedy(
        found[1],
        f"Rewrite them as about {problem.enough_tasks} files, or read many in each task, with "
        "from_map, aggregate_files=True or files_per_partition=.",
        found[2],
        problem.operations.line_of(reading, "reading"),
    )
