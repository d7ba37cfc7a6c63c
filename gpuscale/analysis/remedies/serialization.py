"""Time in packing data, and in passing it through the client."""

from gpuscale.analysis.remedies.rule import Problem, Remedy, cures
from gpuscale.model.causes import Cause
from gpuscale.model.setting import Setting


@cures(Cause.SERIALIZATION)
def shuffle_by_tasks(problem: Problem) -> Remedy | None:
    if not problem.trace.shuffled_bytes:
        return None
    text = "The P2P shuffle repacks every partition. Shuffle by tasks."
    return Remedy(text, Setting.SHUFFLE, "tasks")


@cures(Cause.SERIALIZATION)
def return_arrays(problem: Problem) -> Remedy:
    return Remedy("The tasks' results are slow to serialise. Return arrays or dataframes.")


@cures(Cause.GATHER)
def keep_data_on_workers(problem: Problem) -> Remedy:
    return Remedy("Data passes through the client. Reduce it or write it on the workers.")
