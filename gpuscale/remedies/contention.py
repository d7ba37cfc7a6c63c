"""Tasks that compete for cores, or for anything else that they share."""

import math

from gpuscale.analysis import thresholds
from gpuscale.core.causes import Cause
from gpuscale.core.codes import Code
from gpuscale.core.setting import Setting
from gpuscale.core.units import plural
from gpuscale.remedies.rule import Problem, Remedy, Tier, cures


@cures(Cause.CORE_WAIT, tier=Tier.MACHINE)
def stop_other_processes(problem: Problem) -> Remedy | None:
    """Other processes took the cores during the trial: stop them."""
    if all(finding.code != Code.BUSY_MACHINE for finding in problem.trace.info.findings):
        return None
    return Remedy("Other processes took the cores.", "Stop them, and sweep again.")


@cures(Cause.CORE_WAIT, tier=Tier.MACHINE)
def a_core_for_each_worker(problem: Problem) -> Remedy | None:
    """There are more workers than cores, and tasks wait for them: use a larger machine."""
    info, slots = problem.trace.info, problem.trace.slots
    if info.workers[0].threads > 1 or not info.cores or slots <= info.cores:
        return None
    return Remedy(
        f"{slots} workers share {plural(info.cores, 'core')}.",
        f"Use a machine with at least {slots}.",
    )


@cures(Cause.CORE_WAIT, tier=Tier.MACHINE)
def use_more_cores(problem: Problem) -> Remedy | None:
    """The job and Dask keep every core busy: use a larger machine."""
    trace, cores = problem.trace, problem.trace.info.cores or math.inf
    beside = trace.load_totals[["loop_cpu", "helper_cpu"]].sum() + (trace.info.scheduler_cpu or 0)
    busy = min((problem.account.on_core + beside) / (cores * trace.seconds), 1)
    if busy < thresholds.FULL_CORES:
        return None
    return Remedy(
        f"The job and Dask keep {plural(cores, 'core')} {busy:.0%} busy.",
        "Use a machine with more.",
    )


@cures(Cause.CORE_WAIT, Cause.SLOWDOWN, sources="PSLmodels/OG-USA#102 efficiency")
def use_one_thread(problem: Problem) -> Remedy | None:
    """The threads of each worker slow each other down: use one."""
    if (threads := problem.trace.info.workers[0].threads) == 1:
        return None
    seen = f"The {threads} threads of each worker compete with each other."
    return Remedy(seen, "Use one.", setting=Setting.THREADS, value=1, assumed=True)


@cures(Cause.SLOWDOWN)
def find_the_shared_resource(problem: Problem) -> Remedy | None:
    """The same tasks are blocked for longer on more workers: find the lock or service they share."""
    evidence, blamed = problem.evidence, problem.blamed
    own = evidence.inside[Cause.COMPUTE][blamed].sum()
    blocked = own - problem.trace["tasks"]["cpu"].iloc[blamed].sum()
    if blocked < thresholds.MOSTLY * problem.share.seconds * problem.trace.slots:
        return None
    return Remedy(
        f"{problem.tasks_named} take longer on more workers, and are blocked for "
        f"{blocked / own:.0%} of their time.",
        "Find the lock or service that they share, and hold it for less of each task.",
        assumed=True,
    )


@cures(Cause.OTHER_CLIENTS, tier=Tier.MACHINE)
def use_a_cluster_of_its_own(problem: Problem) -> Remedy | None:
    """The job's tasks wait behind those of other clients: give it workers of its own."""
    return Remedy(
        "The job's tasks waited while other clients' tasks held the workers.",
        "Run it on a cluster of its own, or when this one is idle.",
    )
