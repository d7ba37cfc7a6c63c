"""Tasks that compete for cores, or for anything else that they share."""

import math

from gpuscale.analysis import thresholds
from gpuscale.analysis.remedies.rule import Problem, Remedy, cures
from gpuscale.model.causes import Cause
from gpuscale.model.codes import Code
from gpuscale.model.setting import Setting
from gpuscale.model.units import plural


@cures(Cause.CORE_WAIT)
def stop_other_processes(problem: Problem) -> Remedy | None:
    if all(finding.code != Code.BUSY_MACHINE for finding in problem.evidence.findings):
        return None
    return Remedy("Other processes took the cores. Stop them, and sweep again.")


@cures(Cause.CORE_WAIT)
def a_core_for_each_worker(problem: Problem) -> Remedy | None:
    info, slots = problem.trace.info, problem.trace.slots
    if info.workers[0].threads > 1 or not info.cores or slots <= info.cores:
        return None
    return Remedy(
        f"{slots} workers share {plural(info.cores, 'core')}. Use a machine with at least {slots}."
    )


@cures(Cause.CORE_WAIT)
def use_more_cores(problem: Problem) -> Remedy | None:
    trace, cores = problem.trace, problem.trace.info.cores or math.inf
    beside = trace.load_totals[["loop_cpu", "helper_cpu"]].sum() + (trace.info.scheduler_cpu or 0)
    busy = min((problem.account.on_core + beside) / (cores * trace.seconds), 1)
    if busy < thresholds.FULL_CORES:
        return None
    return Remedy(
        f"The job and Dask keep {plural(cores, 'core')} {busy:.0%} busy. Use a machine with more."
    )


@cures(Cause.CORE_WAIT, Cause.SLOWDOWN)
def use_one_thread(problem: Problem) -> Remedy | None:
    if (threads := problem.trace.info.workers[0].threads) == 1:
        return None
    text = f"The {threads} threads of each worker compete with each other. Use one."
    return Remedy(text, Setting.THREADS, 1)


@cures(Cause.CORE_WAIT)
def free_the_cores(problem: Problem) -> Remedy:
    return Remedy("Tasks wait for cores. Give the workers more, or run less beside them.")


@cures(Cause.SLOWDOWN)
def find_the_shared_resource(problem: Problem) -> Remedy:
    return Remedy(
        f"{problem.tasks_named} slow each other down. Find the lock or bandwidth that they share."
    )
