"""How long threads ran on a core, and how long they waited for one."""

import ctypes
import math
import os
import sys
import threading
import time
from array import array
from typing import Any

POLLING_SECONDS = 0.01
"""Over two of the kernel's ticks, at which it updates a running thread's counters."""


def usable_cores(cgroup_root: str = "/sys/fs/cgroup", member: str = "/proc/self/cgroup") -> float:
    """Cores in this process's affinity mask, capped by the tightest cgroup quota above it."""

    def words(*path: str) -> list[str]:
        try:
            with open(os.path.join(*path)) as file:
                return file.read().split()
        except OSError:
            return []

    affinity = getattr(os, "sched_getaffinity", None)
    cores = float(len(affinity(0)) if affinity else os.cpu_count() or 1)
    groups = {""}
    for line in words(member):
        parts = line.split(":", 2)[-1].strip("/").split("/")
        groups.update("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
    for group in groups:
        version_1 = os.path.join(cgroup_root, "cpu", group)
        limit = words(cgroup_root, group, "cpu.max") or (
            words(version_1, "cpu.cfs_quota_us") + words(version_1, "cpu.cfs_period_us")
        )
        if len(limit) == 2 and limit[0].isdigit():
            cores = min(cores, int(limit[0]) / int(limit[1]))
    return cores


class SchedStats:
    """Reads Linux's scheduler statistics for this process's threads. NaN on other systems."""

    def __init__(self) -> None:
        self.files: dict[int, int] = {}
        self.pread: Any = None
        if sys.platform == "linux" and os.path.exists("/proc/self/schedstat"):
            # PyDLL keeps the GIL. Releasing it twice a task would reorder the threads we measure.
            self.pread = ctypes.PyDLL(None).pread
            self.pread.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_long]
        self.buffer = ctypes.c_char * 96

    def words(self, file: int) -> list[bytes]:
        """Those of a short file of the kernel's."""
        buffer = self.buffer()
        if pread := self.pread:
            pread(file, buffer, 95, 0)
        return buffer.value.split()

    def read(self, thread: int) -> tuple[float, float]:
        """Seconds on a core and seconds in the run queue, since the thread began."""
        if self.pread is None:
            return math.nan, math.nan
        try:
            file = self.files.get(thread)
            if file is None:
                file = os.open(f"/proc/self/task/{thread}/schedstat", os.O_RDONLY)
                self.files[thread] = file
            running, waiting, _ = self.words(file)
        except (OSError, ValueError):
            return math.nan, math.nan
        return int(running) * 1e-9, int(waiting) * 1e-9

    def threads(self) -> list[int]:
        """The live threads. Lets go of the files of those that ended."""
        alive = set(map(int, os.listdir("/proc/self/task"))) if self.pread else set()
        for thread in set(self.files) - alive:
            os.close(self.files.pop(thread))
        return list(alive)

    def runnable(self, thread: int) -> bool:
        try:
            with open(f"/proc/self/task/{thread}/stat", "rb") as file:
                return file.read().rpartition(b")")[2].split()[0] == b"R"
        except (OSError, IndexError):
            return False

    def polling(self) -> set[int]:
        """The other threads that stay busy through a short pause. Call it while no task runs."""
        before = {each: sum(self.read(each)) for each in self.threads()}
        before.pop(threading.get_native_id(), None)
        on_or_near_core = set(filter(self.runnable, before))
        time.sleep(POLLING_SECONDS)
        return {
            thread
            for thread, seconds in before.items()
            if sum(self.read(thread)) - seconds > POLLING_SECONDS / 2
            # A wait for a core is counted only once it is over.
            or (thread in on_or_near_core and self.runnable(thread))
        }

    def close(self) -> None:
        self.pread = None
        while self.files:
            os.close(self.files.popitem()[1])


class LoadLog:
    """Running totals for the event loop, and for helper threads such as Arrow's and BLAS's.

    A thread that is busy with no task to help, as CUDA's and UCX's can be, is no helper.
    """

    def __init__(self, stats: SchedStats, loop_thread: int) -> None:
        self.stats = stats
        self.loop_thread = loop_thread
        self.not_helpers = stats.polling()
        self.last = {thread: stats.read(thread) for thread in stats.threads()}
        self.totals = [0.0, 0.0, 0.0, 0.0]
        self.ticks, self.rows = 0, array("d")
        """The time and the four totals, at each tick."""

    def tick(self, now: float) -> None:
        self.ticks += 1
        if self.ticks % 8 == 1:
            self.last = {each: self.last.get(each, (0.0, 0.0)) for each in self.stats.threads()}
        for thread, before in self.last.items():
            if thread not in self.not_helpers:
                running, waiting = reading = self.stats.read(thread)
                if running > before[0]:
                    column = 0 if thread == self.loop_thread else 2
                    self.totals[column] += running - before[0]
                    self.totals[column + 1] += waiting - before[1]
                    self.last[thread] = reading
        self.rows.extend((now, *self.totals))
