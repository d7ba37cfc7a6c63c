"""Work that runs alone, in one task or on the client."""

from gpuscale.analysis.remedies.rule import Problem, Remedy, cures
from gpuscale.model.causes import Cause
from gpuscale.model.setting import Setting


@cures(Cause.SERIAL)
def compute_in_tasks(problem: Problem) -> Remedy | None:
    if problem.group:
        return None
    return Remedy("The client computes while the workers are idle. Move that work into tasks.")


@cures(Cause.SERIAL)
def split_the_output(problem: Problem) -> Remedy | None:
    if Setting.SPLIT_OUT not in problem.context.parameters:
        return None
    slots = problem.trace.slots
    text = f"The '{problem.group}' stage runs alone. Split its output {slots} ways."
    return Remedy(text, Setting.SPLIT_OUT, slots)


@cures(Cause.SERIAL)
def split_serial_stage(problem: Problem) -> Remedy:
    return Remedy(
        f"The '{problem.group}' stage runs alone. Split it, or overlap it with other work."
    )
