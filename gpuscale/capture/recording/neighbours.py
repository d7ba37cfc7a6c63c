"""Notices when processes that are not ours take this machine's cores."""

import contextlib
import os

import psutil

from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding

LEAST_SECONDS = 0.25
"""The kernel counts CPU time in ticks, too coarse for less."""
BUSY_MACHINE = Finding(
    code=Code.BUSY_MACHINE,
    message="Other processes took over a fifth of the cores' time during the trial, so time lost "
    "to contention may not be the job's.",
    fix="Stop them, and sweep again.",
)


def _seconds() -> tuple[float, float, float]:
    """Running totals: our process tree's CPU time, and our cores' busy and idle time."""
    me, ours = psutil.Process(), 0.0
    for process in (me, *me.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            ours += sum(process.cpu_times()[:4])
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity") and max(mask := os.sched_getaffinity(0)) < len(cores):
        cores = [cores[index] for index in mask]
    busy = sum(core.user + core.nice + core.system for core in cores)
    return ours, busy, sum(core.idle + getattr(core, "iowait", 0) for core in cores)


class Neighbours:
    """Watches from when it is made. Only for a cluster whose workers are our own children."""

    def __init__(self) -> None:
        self.before = _seconds()

    def findings(self) -> tuple[Finding, ...]:
        ours, busy, idle = (now - was for now, was in zip(_seconds(), self.before, strict=True))
        total = busy + idle
        crowded = total > LEAST_SECONDS and idle < 0.15 * total and busy - ours > 0.2 * total
        return (BUSY_MACHINE,) if crowded else ()
