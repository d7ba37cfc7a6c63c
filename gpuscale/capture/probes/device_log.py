"""Keeps a device's records in bounded memory, each with the thread and the time of its launch."""

import contextlib
import ctypes
import re
from array import array
from typing import Any

MOST_ROWS = 250_000
"""Beyond so many, neighbouring records of one kind, name and thread become one row."""
FINEST_GRAIN = 1e-4
"""Seconds. The records that begin within one grain are neighbours. It doubles until the rows fit."""
SUMS = ("seconds", "uncovered", "count", "nbytes", "pinned")
COLUMNS = ("label", "thread", "launched", "start", "stop", *SUMS)
"""`uncovered` is the part of `seconds` that is left where records overlap. Merging would hide that."""
RANKS = {"kernel": 0, "collective": 1, "peer": 1, "compiling": 3, "allocating": 3}
"""Of two records that overlap, the lower covers the higher, or else the earlier. Copies have 2."""
NO_THREAD = -1

_HOST_CALLS = {
    "launching": r"cu(da)?(Launch(Cooperative)?Kernel|GraphLaunch|Memcpy|Memset)",
    "allocating": r"cuda(Malloc|Free|HostAlloc|HostRegister)"
    r"|cuMem(Alloc|Free|HostAlloc|HostRegister|Create)",
    "compiling": r"cu(da)?(ModuleLoad|LibraryLoad|LinkAdd|LinkComplete)",
}
_COLLECTIVE = re.compile(r"nccl\w*Kernel")
_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]")
_HIDDEN_SCOPES = re.compile(r"(\(anonymous namespace\)|_3clocals_3e|(CUB|THRUST)_\d+_SM_\w+)::")
"""Numba's for a nested function, and those in which CUB and Thrust list their architectures."""
_ANY_KERNEL = re.compile(r"::(Kernel2?|device_kernel|static_kernel|_kernel_agent)$")
_FIRST_ARGUMENT = re.compile(r"<(?:\w+::)*([A-Za-z_]\w{5,})")
LONGEST_NAME = 2**14


def kind_of_call(name: str) -> str | None:
    """Of a function of CUDA's driver or runtime, if it is one that the account needs."""
    return next((kind for kind, pattern in _HOST_CALLS.items() if re.match(pattern, name)), None)


def _demangled(name: str) -> str:
    with contextlib.suppress(OSError, AttributeError):
        library: Any = ctypes.CDLL("libstdc++.so.6")
        demangle = library["__cxa_demangle"]
        demangle.restype = ctypes.c_void_p
        if text := demangle(name.encode(), None, None, ctypes.byref(ctypes.c_int())):
            name = ctypes.string_at(text).decode(errors="replace")
            library.free(ctypes.c_void_p(text))
    return name


def readable(name: str) -> str:
    """A kernel's qualified name, without its return type, template arguments and parameters.

    A template that is only called `Kernel`, as CUTLASS's is, keeps the name of its first argument.
    """
    full = (_demangled(name) if name.startswith("_Z") else name)[:LONGEST_NAME]
    short, removed = _HIDDEN_SCOPES.sub("", full), 1
    while removed:
        short, removed = _BRACKETS.subn("", short)
    short = re.split(r"[<(]", short)[0].strip().removeprefix("void ") or name
    if _ANY_KERNEL.search(short) and (first := _FIRST_ARGUMENT.search(full)):
        short += f"<{first[1]}>"
    return short[:200]


def _uncovered(start: Any, stop: Any, rank: Any) -> Any:
    import numpy as np

    seconds, order = np.zeros(len(start)), np.argsort(start, kind="stable")

    def apart(rows: Any) -> tuple[Any, Any]:
        """Those intervals, in order of start, each without what the earlier ones cover."""
        ends = np.maximum.accumulate(stop[rows])
        return np.maximum(start[rows], np.append(-np.inf, ends[:-1])), ends

    for each in np.unique(rank):
        own, above = order[rank[order] == each], order[rank[order] < each]
        begins, ends = apart(own)
        seconds[own] = ends - begins
        if len(above):
            edges = np.column_stack(apart(above)).ravel()
            covered = np.append(0, np.cumsum(np.diff(edges) * (np.arange(1, len(edges)) % 2)))
            seconds[own] -= np.interp(ends, edges, covered) - np.interp(begins, edges, covered)
    return np.maximum(seconds, 0)


def _neighbours(rows: Any, grain: float, most: int) -> tuple[Any, Any, float]:
    """An order of the rows, where each group begins in it, and the finest grain that gives few enough."""
    import numpy as np

    label, thread, _, start = rows[:4]
    alike = label * 2**33 + thread
    order = np.lexsort((start, alike))
    unlike, start = np.diff(alike[order], prepend=np.nan) != 0, start[order]
    while True:
        first = np.flatnonzero(unlike | (np.diff(np.floor(start / grain), prepend=np.nan) != 0))
        if len(first) <= most or grain > np.ptp(start):
            return order, first, grain
        grain *= 2


class DeviceLog:
    """Its callers extend the three arrays themselves, since they do so millions of times.

    A record and its launch share a correlation id, and may come in either order.
    """

    def __init__(self, most_rows: int = MOST_ROWS) -> None:
        self.most_rows = most_rows
        self.records = array("d")
        """(label, start, stop, correlation, bytes, pinned bytes) of work on the device."""
        self.launches = array("d")
        """(correlation, thread, time) of the calls that queued it."""
        self.calls = array("d")
        """(label, thread, start, stop) of the host's calls that allocate or compile."""
        self.labels: dict[tuple[str, str], int] = {}
        """A number for each kind and name."""
        self.kernels: dict[str, int] = {}
        self.rows: Any = None
        self.grain = 0.0

    def label(self, kind: str, name: str = "") -> int:
        return self.labels.setdefault((kind, name), len(self.labels))

    def kernel(self, name: str) -> int:
        if (label := self.kernels.get(name)) is None:
            kind = "collective" if _COLLECTIVE.search(name) else "kernel"
            label = self.kernels[name] = self.label(kind, readable(name))
        return label

    def settle_if_full(self, wait: bool = True) -> None:
        """Unless `wait`, no launch is still to come."""
        waiting = len(self.records) // 6, len(self.launches) // 3, len(self.calls) // 4
        if max(waiting) > 2 * self.most_rows:
            self._settle(self.most_rows * wait)

    def _settle(self, patience: int) -> None:
        """Turn records into rows. The newest `patience` of them wait for a launch that is missing."""
        import numpy as np

        records = np.array(self.records).reshape(-1, 6)
        launches = np.array(self.launches).reshape(-1, 3)
        known = np.vstack([launches[np.argsort(launches[:, 0])], [np.inf, NO_THREAD, np.nan]])
        launch = known[np.searchsorted(known[:, 0], records[:, 3])]
        missing = launch[:, 0] != records[:, 3]
        waits = missing & (np.arange(len(records))[::-1] < patience)
        label, start, stop, _, nbytes, pinned = records.T
        thread = np.where(missing, NO_THREAD, launch[:, 1])
        launched = np.where(missing, start, launch[:, 2])
        work = np.array([label, thread, launched, start, stop, nbytes, pinned])[:, ~waits]
        label, thread, start, stop = np.array(self.calls).reshape(-1, 4).T
        self._keep(np.hstack([work, [label, thread, start, start, stop, 0 * stop, 0 * stop]]))
        self.records[:] = array("d", records[waits].tobytes())
        self.launches[:] = array("d", launches[max(len(launches) - patience, 0) :].tobytes())
        del self.calls[:]

    def _keep(self, new: Any) -> None:
        import numpy as np

        label, _, _, start, stop = new[:5]
        ranks = np.array([RANKS.get(kind, 2) for kind, _ in self.labels], dtype=int)
        sums = stop - start, _uncovered(start, stop, ranks[label.astype(int)]), np.ones(len(start))
        rows = np.vstack([new[:5], *sums, new[5:]])
        rows = rows if self.rows is None else np.hstack([self.rows, rows])
        if rows.shape[1] > self.most_rows:
            order, first, self.grain = _neighbours(rows, self.grain or FINEST_GRAIN, self.most_rows)
            ways = [np.minimum] * 4 + [np.maximum] + [np.add] * len(SUMS)
            pairs = zip(ways, rows, strict=True)
            rows = np.array([way.reduceat(column[order], first) for way, column in pairs])
        self.rows = rows

    def finish(self) -> dict[str, Any]:
        """An array for each of COLUMNS, in order of start; and the kind and name of each label."""
        self._settle(0)
        rows = self.rows[:, self.rows[3].argsort(kind="stable")]
        columns = {n: array("d", each.tobytes()) for n, each in zip(COLUMNS, rows, strict=True)}
        return columns | {"labels": list(self.labels)}
