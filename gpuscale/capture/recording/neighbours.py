"""Notices when processes that are not ours take this machine's cores."""

import contextlib
import os
import socket
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import psutil

if TYPE_CHECKING:
    from gpuscale.core.finding import Finding

LEAST_SECONDS = 0.25
"""The kernel counts CPU time in ticks, too coarse for less."""


def _seconds(others: Iterable[psutil.Process]) -> tuple[float, float, float]:
    """Running totals: the CPU time of our process trees, and our cores' busy and idle time."""
    roots, ours = (psutil.Process(), *others), 0.0
    for process in {each for root in roots for each in (root, *root.children(recursive=True))}:
        with contextlib.suppress(psutil.Error):
            ours += sum(process.cpu_times()[:4])
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity") and max(mask := os.sched_getaffinity(0)) < len(cores):
        cores = [cores[index] for index in mask]
    busy = sum(core.user + core.nice + core.system for core in cores)
    return ours, busy, sum(core.idle + getattr(core, "iowait", 0) for core in cores)


class Neighbours:
    """Watches from when it is made. The cluster is our own children, and the processes in `pids`."""

    def __init__(self, pids: Iterable[int] = ()) -> None:
        self.others = list(map(psutil.Process, pids))
        self.before = _seconds(self.others)

    def findings(self) -> tuple["Finding", ...]:
        try:
            after = _seconds(self.others)
        except psutil.Error:  # A worker has gone, and its CPU time with it.
            return ()
        ours, busy, idle = (now - was for now, was in zip(after, self.before, strict=True))
        total = busy + idle
        crowded = total > LEAST_SECONDS and idle < 0.15 * total and busy - ours > 0.2 * total
        if not crowded:
            return ()
        from gpuscale.core.finding import BUSY_MACHINE  # Only now, since this is the job's process.

        return (BUSY_MACHINE,)


def neighbours_of(client: Any) -> Neighbours | None:
    """None unless the whole cluster is on this machine."""

    def identity() -> tuple[str, int]:
        return socket.gethostname(), os.getpid()

    found = {*client.run(identity, on_error="ignore").values(), client.run_on_scheduler(identity)}
    with contextlib.suppress(psutil.Error):
        if {host for host, _ in found} == {socket.gethostname()}:
            return Neighbours(pid for _, pid in found)
    return None
