"""Data in so many small files that listing and scheduling them is the work."""

import math

from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.remedies.overhead import NO_OVERHEAD
from gpuscale.analysis.remedies.rule import Effect, Problem, Remedy, cures
from gpuscale.model.causes import Cause
from gpuscale.model.setting import Setting

FEWER_FILES = Effect(NO_OVERHEAD.causes | {Cause.LISTING}, "listing and scheduling each file")
# A task for each file also keeps the scheduler and the event loops on the cores, and sends many
# small results.
CAUSES = (*FEWER_FILES.causes, Cause.STORAGE, Cause.DECODE, Cause.TRANSFER, Cause.CORE_WAIT)


def _files_cost_time(problem: Problem) -> str | None:
    """A sentence on the files, if they are many and small and the time goes with their number."""
    data, tasks = problem.context.data, problem.trace["tasks"]
    if not data or data.files < 2 * problem.enough_tasks:
        return None
    if data.bytes / data.files > thresholds.SMALL_FILE:
        return None
    if problem.cause == Cause.IMBALANCE and tasks["pinned"].any():
        return None
    on_the_client = problem.cause in (Cause.LISTING, Cause.GRAPH)
    if not (on_the_client or problem.typical_seconds < thresholds.SHORT_TASK):
        return None
    return f"The data is {data.files} files of about {format_bytes(data.bytes // data.files)} each."


@cures(*CAUSES)
def read_more_files_per_partition(problem: Problem) -> Remedy | None:
    context, setting = problem.context, Setting.FILES_PER_PARTITION
    if not (context.data and setting in context.parameters and (seen := _files_cost_time(problem))):
        return None
    each = math.ceil(context.data.files / problem.enough_tasks)
    if each <= context.params.get(setting, 1):
        return None
    return Remedy(f"{seen} Read {each} files into each partition.", setting, each, FEWER_FILES)


@cures(*CAUSES)
def merge_files(problem: Problem) -> Remedy | None:
    if not (seen := _files_cost_time(problem)):
        return None
    return Remedy(f"{seen} Rewrite them as about {problem.enough_tasks} files.", effect=FEWER_FILES)
