"""Tasks that queue on some workers while others are idle."""

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.rule import Problem, Remedy, cures


@cures(Cause.IMBALANCE, sources="efficiency")
def unpin_tasks(problem: Problem) -> Remedy | None:
    """Tasks are restricted to workers that are busy: let the scheduler place them."""
    pinned = problem.trace["tasks"]["pinned"].to_numpy()[problem.blamed]
    if not pinned.any() or problem.evidence.inside[Cause.IMBALANCE].any():
        return None
    if len(problem.blamed) <= len(problem.trace.info.workers):
        return None
    return Remedy(
        f"{problem.tasks_named} are pinned to busy workers.",
        "Leave out workers=, or pass allow_other_workers=True.",
    )


@cures(Cause.IMBALANCE, sources="efficiency")
def spread_the_inputs(problem: Problem) -> Remedy | None:
    """Tasks stay on the few workers that hold their input: copy or rebalance it."""
    blamed, workers = problem.blamed, len(problem.trace.info.workers)
    counts = np.bincount(problem.trace["tasks"]["worker"].to_numpy()[blamed], minlength=workers)
    inputs = problem.operations.inputs_of(np.isin(np.arange(len(problem.evidence.start)), blamed))
    if problem.operations.nbytes[inputs].sum() < thresholds.LARGE_MESSAGE:
        return None  # Dask copies so little by itself.
    if counts.max() < max(thresholds.UNEVEN * counts.mean(), thresholds.LEAST_PEERS):
        return None
    return Remedy(
        f"One of {workers} workers ran {counts.max()} of the {len(blamed)} "
        f"'{problem.group or 'waiting'}' tasks, beside their input.",
        "Spread that input, with scatter(x, broadcast=True), client.replicate or client.rebalance.",
        # The replay would copy the input sooner than Dask did, so it has no such time to save.
        Change(added=-problem.account.causes[Cause.IMBALANCE] / problem.trace.slots),
    )
