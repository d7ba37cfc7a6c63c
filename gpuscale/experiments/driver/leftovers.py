"""Inside the driver process: undoes what a trial did to its directories and its child processes."""

import contextlib
import ctypes
import os
import sys
import time
from collections.abc import Collection, Iterable
from typing import Any

import psutil

from gpuscale.probes.process_state import return_to, where

_SET_CHILD_SUBREAPER = 36
END_SECONDS = 5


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


def let_end(kept: Collection[psutil.Process]) -> None:
    """Give the others a moment, as for a script's last `gzip`, before they are killed."""

    def running(process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error):
            return process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + END_SECONDS
    while any(map(running, descendants() - set(kept))) and time.monotonic() < deadline:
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
