"""Tasks that queue on some workers while others are idle."""

from gpuscale.analysis.remedies.rule import Problem, Remedy, cures
from gpuscale.model.causes import Cause


@cures(Cause.IMBALANCE)
def unpin_tasks(problem: Problem) -> Remedy | None:
    if not problem.trace["tasks"]["pinned"].any():
        return None
    return Remedy(
        f"{problem.tasks_named} are pinned to busy workers. Let the scheduler place them."
    )


@cures(Cause.IMBALANCE)
def even_out_partitions(problem: Problem) -> Remedy:
    return Remedy(f"{problem.tasks_named} queue on a few workers. Make the partitions more even.")
