"""Watches what a job produces: the values that it fetches, what it prints, and the files that it writes.

It only copies, and the time that a copy takes is noted so that it can be taken off the clock.
"""

import contextlib
import functools
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from gpuscale.answers.copies import Copied, Copies
from gpuscale.capture.probes.imported import module_files
from gpuscale.capture.probes.patches import Patches
from gpuscale.capture.probes.writes import Row, WriteWatch
from gpuscale.capture.recording.call_tree import CallTree, shown_name

MOST_PRINTED = 2**24
NOTED_SECONDS = 0.001
"""A shorter copy stays on the clock."""
_ASKS_FOR_A_VALUE = {"compute", "gather", "result", "get", "head", "tail", "take", "load", "item"}
_ASKS_FOR_A_VALUE |= {"values", "to_numpy", "__array__", "__len__", "__bool__", "__float__"}
_ASKS_FOR_A_VALUE |= {"__int__", "__iter__", "__next__", "next_batch", "batches"}
_PLANS = ("dask._expr", "dask.dataframe.dask_expr._shuffle", "dask.dataframe.dask_expr._repart")
"""These fetch values of their own, such as divisions, which change with the partitions."""


class Outputs(NamedTuple):
    """What a watch saw, as plain data that another process can be handed."""

    copied: Copied
    file_events: list[Row]
    folder: str
    """The working directory at the start."""
    began: float
    ended: float
    modules: dict[str, str]
    sources: dict[str, str]
    packages: tuple[str, ...]
    pid: int


def _each_value(futures: Any, values: Any) -> Iterator[Any]:
    """One for each future, however they were nested."""
    if isinstance(futures, dict) and isinstance(values, dict):
        futures, values = [futures[key] for key in values], list(values.values())
    if not (isinstance(futures, list | tuple | set) and isinstance(values, list | tuple)):
        yield values
    elif len(futures) != len(values):
        yield from values
    else:
        for pair in zip(futures, values, strict=True):
            yield from _each_value(*pair)


def _after(function: Any, tell: Callable[..., None]) -> Any:
    """`tell` gets the result, and then the arguments."""

    def tapped(*arguments: Any, **keywords: Any) -> Any:
        try:
            result = function(*arguments, **keywords)
        except BaseException as error:  # The job may print its traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        with contextlib.suppress(Exception):
            tell(result, *arguments, *keywords.values())
        return result

    tapped.__code__ = tapped.__code__.replace(co_name=function.__name__)  # It names the call.
    return functools.wraps(function)(tapped)


class OutputWatch:
    """`folder` is a private one that outlasts the job, or else one is made that lasts as the watch does."""

    def __init__(self, tree: CallTree, folder: str | None = None, scratch: str = "") -> None:
        if not folder:
            self.own_folder = tempfile.TemporaryDirectory(prefix="gpuscale-", dir=scratch or None)
            folder = self.own_folder.name
        self.tree, self.copies = tree, Copies(os.path.join(folder, "copies"))
        self.writes = WriteWatch(None, [folder, scratch], taps=False)
        self.patches, self.pid = Patches(), os.getpid()
        self.pauses: list[tuple[float, float]] = []
        self.stdout: Any = None
        self.printed = bytearray()
        self.folder, self.began, self.watching = os.getcwd(), time.time(), False

    def start(self) -> None:
        self.folder, self.began, self.watching = os.getcwd(), time.time(), True
        self.writes.start()
        try:
            self.stdout = sys.stdout
            self.stdout.flush()
            stream = getattr(self.stdout, "buffer", self.stdout)
            self.patches.put(stream, "write", _after(stream.write, self._printed))
        except Exception:
            self.copies.lost["printed"] = "could not be watched"

    def close(self) -> None:
        """Removes the copies."""
        self.stop()
        if hasattr(self, "own_folder"):
            self.own_folder.cleanup()

    def _printed(self, _: Any, text: Any) -> None:
        if len(self.printed) <= MOST_PRINTED:
            text = text[: MOST_PRINTED + 1]
            self.printed += text.encode(errors="replace") if isinstance(text, str) else text

    def _fetched(self, values: Iterable[Any]) -> None:
        call, line = "", ""
        for frame in self.tree.stack(sys._getframe(1)):
            if self.tree.owns(frame):
                line = f"{shown_name(frame.f_code.co_filename, self.folder)}:{frame.f_lineno}"
                break
            if str(frame.f_globals.get("__name__")).startswith(_PLANS):
                return
            call = frame.f_code.co_name
        if line and call in _ASKS_FOR_A_VALUE and self.watching and os.getpid() == self.pid:
            start = time.monotonic()
            self.copies.add("fetched", line, list(values))
            if (stop := time.monotonic()) - start > NOTED_SECONDS:
                self.pauses.append((start, stop))

    def follow(self, only: Any = None) -> None:
        """Once `distributed` has been imported. It follows every client, or `only` that one."""
        from distributed import Client, Future, as_completed

        def counts(client: Any, result: Any) -> bool:
            in_a_task = threading.current_thread().name.startswith("Dask-")
            to_come = hasattr(type(result), "__await__") or isinstance(result, Iterator)
            return only in (None, client) and not (in_a_task or to_come)

        def gathered(values: Any, client: Any, futures: Any, *_: Any) -> None:
            if counts(client, values):
                self._fetched(_each_value(futures, values))

        def one(value: Any, future: Any, *_: Any) -> None:
            if counts(future.client, value):
                self._fetched([value])

        def completed(pair: Any, queue: Any) -> None:
            if queue.with_results:
                one(pair[1], pair[0])

        for owner, name, tell in (
            (Client, "gather", gathered),
            (Future, "result", one),
            (as_completed, "_get_and_raise", completed),
        ):
            if self.watching and name in vars(owner):
                self.patches.put(owner, name, _after(vars(owner)[name], tell))

    def stop(self) -> None:
        """It may be called more than once."""
        if self.watching:
            for stream in (sys.stdout, self.stdout):
                with contextlib.suppress(Exception):
                    stream.flush()
            self.let_go()

    def let_go(self) -> None:
        """Python flushes what finalisers print only if nothing else holds stdout."""
        if self.watching:
            self.watching, self.stdout = False, None
            self.patches.undo()
            self.writes.stop()

    def outputs(self, returned: Any = None) -> Outputs:
        """Once the job has ended."""
        self.stop()
        copies, ended = self.copies, time.time()
        if len(self.printed) > MOST_PRINTED:
            copies.lost["printed"] = f"is over the limit of {MOST_PRINTED >> 20} MiB"
        copies.add("printed", "", bytes(self.printed))
        copies.add("returned", "", returned)
        code = module_files(), dict(self.tree.sources), tuple(self.tree.packages), self.pid
        return Outputs(copies.close(), self.writes.rows, self.folder, self.began, ended, *code)
