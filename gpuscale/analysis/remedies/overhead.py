"""Dask's own work for each graph and each task."""

from gpuscale.analysis import thresholds
from gpuscale.analysis.remedies.rule import Effect, Problem, Remedy, cures
from gpuscale.model.causes import Cause
from gpuscale.model.units import plural

NO_OVERHEAD = Effect(
    frozenset({Cause.DISPATCH, Cause.GRAPH, Cause.IMBALANCE}),
    "building the graph and handing out its tasks",
)


@cures(Cause.GRAPH_GROWTH)
def fix_the_partition_count(problem: Problem) -> Remedy:
    return Remedy(f"{problem.tasks_named} grow in number with the workers. Keep their count fixed.")


@cures(Cause.DISPATCH, Cause.GRAPH)
def batch_tasks(problem: Problem) -> Remedy | None:
    if problem.typical_seconds > thresholds.SHORT_TASK:
        return None
    return Remedy(
        f"The job has {plural(len(problem.trace['tasks']), 'task')}, with a median of "
        f"{problem.typical_seconds * 1e3:.2g} ms. Batch them into tasks of 100 ms or more."
    )


@cures(Cause.DISPATCH, Cause.GRAPH)
def record_the_job(problem: Problem) -> Remedy | None:
    if not problem.trace.info.stream_only:
        return None
    return Remedy("Workers are idle between tasks. Record the job to see what they wait for.")


@cures(Cause.DISPATCH, Cause.GRAPH)
def submit_one_graph(problem: Problem) -> Remedy:
    return Remedy("Workers wait for each new graph. Submit the steps together.")
