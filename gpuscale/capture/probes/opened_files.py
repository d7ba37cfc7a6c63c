"""The files that a worker's tasks open."""

import builtins
import contextlib
import gc
import io
import math
import os
import pkgutil
import re
import sys
import threading
from collections import Counter
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from gpuscale.capture.probes.patches import Patches

MOST_FILES = 100_000
MOST_FOOTERS = 256
MOST_OBJECTS = 400
"""Of a task's arguments, nearest first. A Parquet fragment's path is among the first hundred."""
FRUITLESS_TASKS = 2
"""A group whose first tasks name no file is not searched again."""
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/")
_PARQUET = re.compile(r"\.(parquet|parq|pq)$", re.I)
_NATIVE = re.compile(r"[^\n]{1,1024}\.(parquet|parq|pq|orc|feather|arrow|nc4?|h5|hdf5?)", re.I)
"""Arrow, cuDF and HDF5 open these without Python's `open`."""


def paths_in(task: Any) -> list[str]:
    found, level, seen = [], [task], 0
    while level and seen < MOST_OBJECTS:
        seen += len(level)
        for each in level:
            path = each.path if type(each).__name__.endswith("FileFragment") else each
            if type(path) is str and _NATIVE.fullmatch(path):
                found.append(path)
        holders = (
            each
            for each in level
            if not isinstance(each, (type, ModuleType, FunctionType))
            and not (type(each) in (list, tuple, dict, set) and len(each) > MOST_OBJECTS)
        )
        level = gc.get_referents(*holders)[:MOST_OBJECTS]
    return list(dict.fromkeys(found))


class OpenedFiles:
    """Stands in for `open`. `active` maps the threads that run tasks to (task number, ...)."""

    def __init__(self, patches: Patches, active: dict[int, Any], scratch: str) -> None:
        self.active = active
        self.not_helpers = {threading.get_ident(), threading.main_thread().ident}
        python = (sys.prefix, sys.base_prefix)
        self.not_data = (*_SYSTEM, *(os.path.join(each, "lib", "") for each in python), scratch)
        self.log: list[tuple[int, str, bool]] = []
        self.fruitless: Counter[str] = Counter()
        self.open = builtins.open
        if isinstance(self.open, BuiltinFunctionType):  # Else a worker beside it has it already.
            patches.put(builtins, "open", self)
            patches.put(io, "open", self)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, ("builtins:open",)

    def __call__(self, file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
        open = self.open  # A sample names the call after this variable.
        opened = open(file, mode, *rest, **options)
        if type(name := getattr(opened, "name", None)) is str and len(self.log) < MOST_FILES:
            thread, running = threading.get_ident(), dict(self.active)
            if len(running) == 1 and thread not in self.not_helpers:  # Zarr uses threads.
                (thread,) = running
            if thread in running and not os.path.abspath(name).startswith(self.not_data):
                self.log.append((running[thread][0], name, not set(mode).isdisjoint("wax")))
        return opened

    def search(self, number: int, group: str, task: Any) -> None:
        """Note the files that a task with no inputs names."""
        if self.fruitless[group] < FRUITLESS_TASKS and len(self.log) < MOST_FILES:
            paths = paths_in(task)
            self.fruitless[group] += not paths
            self.log += [(number, path, False) for path in paths]

    def rows(self) -> list[tuple[int, str, bool, float]]:
        """(task number, path, whether it was written, its size), once for each task and file."""
        paths = {path for _, path, _ in self.log}
        sizes = {path: float(os.path.getsize(path)) for path in paths if os.path.isfile(path)}
        full = {path: path if "://" in path else os.path.abspath(path) for path in paths}
        once = {(task, full[path], writes): sizes.get(path) for task, path, writes in self.log}
        return [(*row, math.nan if size is None else size) for row, size in once.items()]

    def footers(self) -> list[tuple[str, int]]:
        """(path, rows) of the local Parquet files that were read, unless they are very many."""
        read = {path for _, path, writes in self.log if not writes and _PARQUET.search(path)}
        found = []
        for path in filter(os.path.isfile, read if len(read) <= MOST_FOOTERS else ()):
            with contextlib.suppress(Exception):  # A lost figure must not fail the trial.
                import pyarrow.parquet as pq

                found.append((os.path.abspath(path), pq.read_metadata(path).num_rows))
        return found
