"""Time in reading and writing files."""

from gpuscale.analysis.remedies.rule import Problem, Remedy, cures
from gpuscale.model.causes import Cause


@cures(Cause.STORAGE)
def faster_storage(problem: Problem) -> Remedy:
    return Remedy(
        f"{problem.tasks_named} wait for storage. Read fewer columns, or put the data on faster "
        "storage or on several volumes."
    )


@cures(Cause.DECODE)
def decode_less(problem: Problem) -> Remedy:
    return Remedy(
        f"{problem.tasks_named} mostly decode files. Read fewer columns, or use a lighter codec."
    )


@cures(Cause.LISTING)
def read_in_tasks(problem: Problem) -> Remedy:
    return Remedy(
        "The client reads files while the workers are idle. Read them in tasks, or merge them."
    )
