"""Inside the driver process: undoes what a trial did to its directories, processes and globals."""

import contextlib
import ctypes
import inspect
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import psutil

from gpuscale.capture.probes.process_state import return_to, where

if TYPE_CHECKING:
    from gpuscale.run.workloads.jobs import Job

_SET_CHILD_SUBREAPER = 36
END_SECONDS = 5
WORK_SECONDS = 0.05
"""A process that uses less CPU time than this in END_SECONDS is taken for an idle daemon."""
EXIT_SECONDS = 20
"""For a job's own clean-up, its exit handlers and its finalisers."""


def adopt_orphans() -> None:
    """On Linux, a process whose parent ends becomes a child of this one, and so can still be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def end(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    """Kill them, and return those that were killed.

    A resource tracker is spared: it ends by itself, once it has unlinked the others' semaphores.
    """
    ended = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            zombie = process.status() == psutil.STATUS_ZOMBIE
            if zombie or "resource_tracker" not in " ".join(process.cmdline()):
                process.kill()
                ended.append(process)
    return ended


def _cpu_seconds(processes: Iterable[psutil.Process]) -> dict[int, float]:
    """Of each that has not ended, with its children that have."""
    used = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                used[process.pid] = sum(process.cpu_times()[:4])
    return used


def let_end(kept: Collection[psutil.Process], deadline: float) -> None:
    """Wait for the others while they work, as a script's last `gzip` does, and then kill them."""
    counted, active = dict[int, float](), time.monotonic()
    while used := _cpu_seconds(descendants() - set(kept)):
        now = time.monotonic()
        if any(seconds - counted.get(pid, 0) > WORK_SECONDS for pid, seconds in used.items()):
            counted, active = used, now
        if now > min(active + END_SECONDS, deadline):
            break
        time.sleep(0.05)
    end_all_but(kept)


def end_all_but(kept: Collection[psutil.Process], pids: Collection[int] = ()) -> None:
    for process in end(each for each in descendants() if each not in kept and each.pid not in pids):
        with contextlib.suppress(psutil.Error):
            if process.ppid() == os.getpid():
                process.wait(END_SECONDS)


class Leftovers:
    """Notes how things stand before a cluster's first trial, and `clear` goes back to that.

    Processes are ended only if the cluster is `local`: on another, a new one may be anybody's.
    """

    def __init__(self, client: Any, workers: list[str], local: bool) -> None:
        self.client, self.local, self.folder = client, local, os.getcwd()
        self.folders = client.run(where, workers=workers)
        self.processes = descendants()

    def clear(self) -> None:
        os.chdir(self.folder)
        workers = None if self.local else list(self.folders)
        pids = self.client.run(return_to, self.folders, workers=workers)
        if self.local:
            end_all_but(self.processes, set(pids.values()))


def release_globals(functions: Mapping["Job", Callable[..., Any]]) -> None:
    """Drop the variables of the user's modules, so that files which they left open are flushed.

    Python would not, since the driver's threads hold these functions to the end.
    """
    own = {job: function for job, function in functions.items() if not job.builtin}
    files = {os.path.join(job.root or "", file) for job in own for file in job.files}
    modules = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    spaces = [getattr(inspect.unwrap(function), "__globals__", {}) for function in own.values()]
    for space in (*spaces, *(each for each in modules if each.get("__file__") in files)):
        for name, value in list(space.items()):
            if not (name.startswith("__") or callable(value) or inspect.ismodule(value)):
                space[name] = None
