"""Tasks that wait for a store, off a core."""

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.frames import task_activity
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause, Kind
from gpuscale.core.intervals import Floats, ratio
from gpuscale.core.setting import Setting
from gpuscale.remedies.reading import WRITING
from gpuscale.remedies.rule import Problem, Remedy, Tier, cures, finds

REMOTE = r"(^|;)(socket|ssl|http\.client|fsspec\.asyn|sqlalchemy)[.:]"


def _before_reading(problem: Problem) -> Floats:
    """Of each task that has no input and opens a file, the share before it is seen to read."""
    sampled, tasks, opened = (
        problem.evidence.sampled,
        problem.trace["tasks"],
        problem.trace["opened"],
    )
    rows = sampled.in_tasks
    reads = np.array([task_activity(each) == Kind.IO for each in sampled.stacks], dtype=bool)
    begun = rows.assign(reads=reads[rows["stack"]]).groupby("task")["reads"].cummax()
    seen = rows[begun.groupby(rows["task"]).transform("any") & ~begun]
    seconds = seen.groupby("task")["seconds"].sum().reindex(tasks.index)
    known = tasks.index.isin(rows["task"][begun])
    shares = (seconds.fillna(0) / problem.evidence.duration).where(known)
    usual = shares.groupby(tasks["group"], observed=True).transform("median").fillna(0)
    roots = ~problem.operations.fed_by(np.ones(len(tasks), dtype=bool))
    return usual.to_numpy() * roots * tasks.index.isin(opened["task"][~opened["writes"]])


@finds(Cause.STORAGE, Tier.GENERAL, sources="cubed-dev/cubed#237 dask")
def use_more_threads(problem: Problem) -> Remedy | None:
    """Tasks mostly wait for a remote store, one request at a time: run more threads on each worker."""
    evidence, threads = problem.evidence, problem.trace.info.workers[0].threads
    if evidence.device != "cpu" or threads >= thresholds.WAITING_THREADS:
        return None
    tasks = problem.trace["tasks"]
    off_core = 1 - ratio((tasks["cpu"] + tasks["core_wait"]).to_numpy(), evidence.duration)
    waits = np.maximum(evidence.sampled.share(REMOTE), _before_reading(problem))
    share = np.minimum(waits, np.nan_to_num(off_core))
    if problem.seconds(share) < thresholds.MOSTLY * evidence.duration.sum():
        return None
    more = thresholds.WAITING_THREADS * threads
    return Remedy(
        f"The tasks wait for their data, off a core, for {problem.of_task_time(share)}.",
        f"If the store can serve more requests at once, start workers with threads_per_worker={more}.",
        Change(threads=thresholds.WAITING_THREADS),
        setting=Setting.THREADS,
        value=more,
        assumed=True,
    )


@cures(Cause.STORAGE, tier=Tier.MACHINE, sources="pangeo-data/pangeo#38")
def faster_storage(problem: Problem) -> Remedy:
    """Tasks wait for storage: use faster storage, or several volumes."""
    writes = problem.evidence.sampled.share(WRITING)[problem.blamed].mean() > thresholds.MOSTLY
    return Remedy(
        f"{problem.tasks_named} wait {problem.evidence.inside[Cause.STORAGE].sum():.2f} s in all "
        f"for storage, as they {'write' if writes else 'read'}.",
        "Put the data on faster storage, or on several volumes.",
        assumed=True,
    )
