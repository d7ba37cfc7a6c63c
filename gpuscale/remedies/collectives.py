"""Training whose tasks run in step and exchange data themselves."""

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.collectives import collectives
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, Ints, ratio
from gpuscale.remedies.rule import Problem, Remedy, finds


def _longest(problem: Problem, cause: Cause) -> tuple[Ints, Floats] | None:
    """The tasks of the collective that lost most to this cause, and how long each computed."""
    inside = problem.evidence.inside
    if not problem.matters(inside[cause].max(initial=0)):
        return None
    tasks = max(collectives(problem.trace), key=lambda each: inside[cause][each].sum())
    return tasks, inside[Cause.COMPUTE][tasks] + inside[Cause.KERNEL][tasks]


def _taking(problem: Problem, tasks: Ints, seconds: float) -> Change:
    """The change after which each of these tasks takes that long, besides waiting for a core."""
    evidence, work = problem.evidence, np.zeros(len(problem.evidence.start))
    now = (evidence.duration - evidence.inside[Cause.CORE_WAIT])[tasks]
    work[tasks] = np.maximum(1 - ratio(np.full(len(tasks), seconds), now), 0)
    return Change(work=work)


@finds(Cause.IMBALANCE, sources="xgboost")
def even_out_training_rows(problem: Problem) -> Remedy | None:
    """One worker of a collective has most of the work: give each the same number of rows."""
    if not (found := _longest(problem, Cause.IMBALANCE)):
        return None
    tasks, computing = found
    if computing.max() <= thresholds.UNEVEN * computing.min():
        return None
    exchange = float(problem.evidence.inside[Cause.COLLECTIVE][tasks].min())
    return Remedy(
        f"One training task computes for {computing.max():.2f} s and another for "
        f"{computing.min():.2f} s, and each waits for the slowest.",
        "Even out the rows: repartition or rechunk into equal parts, a multiple of the workers, "
        "and persist them before training.",
        _taking(problem, tasks, float(computing.mean()) + exchange),
        problem.operations.line_of(problem.evidence.inside[Cause.IMBALANCE]),
    )


@finds(Cause.COLLECTIVE, sources="dmlc/xgboost#8986 dmlc/xgboost#3879 efficiency")
def train_on_fewer_workers(problem: Problem) -> Remedy | None:
    """The all-reduce takes longer than the workers save by sharing the rows: train on one."""
    if not (found := _longest(problem, Cause.COLLECTIVE)):
        return None
    tasks, computing = found
    exchange = float(problem.evidence.inside[Cause.COLLECTIVE][tasks].min())
    # Each worker's time includes work that does not shrink with its rows, such as finding splits.
    alone = float(computing.sum() + computing.max()) / 2
    return Remedy(
        f"Each of the {len(tasks)} training tasks waits {exchange:.2f} s for the all-reduce, and "
        f"computes for {computing.mean():.2f} s.",
        "If the data fits, train on one worker, with client.persist(data, workers=[one]). Else "
        "exchange less, with a lower max_bin or max_depth, or use a faster link.",
        _taking(problem, tasks, alone),
        problem.operations.line_of(problem.evidence.inside[Cause.COLLECTIVE]),
        assumed=True,
    )
