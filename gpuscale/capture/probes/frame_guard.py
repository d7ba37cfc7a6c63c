"""Makes it safe, in Python 3.11, to read other threads' frames.

There, making a frame object can start a garbage collection, and that can let another thread run.
The process crashes if that thread frees the frame. It freezes if the collection began inside
`sys._current_frames`, which holds the interpreter's list of threads, and the other thread needs the
list too. Dask's profiler calls that function, so it is the function that must be guarded.
"""

import gc
import sys
import threading
from types import FrameType
from typing import Any

NEEDED = sys.version_info < (3, 12)


class FrameGuard:
    """Stands in for `sys._current_frames`. No collection starts in a call or a `with` block."""

    def __init__(self) -> None:
        self.unguarded = sys._current_frames
        self.lock = threading.RLock()
        self.installs = self.readers = 0
        self.was_collecting = False

    @classmethod
    def install(cls) -> "FrameGuard":
        """The process's one guard. It stays until each `install` has had its `remove`."""
        found: Any = sys._current_frames
        # Not isinstance: each recording brings its own copy of this class.
        guard: FrameGuard = found if type(found).__name__ == cls.__name__ else cls()
        guard.installs += 1
        if NEEDED:
            sys._current_frames = guard
        return guard

    def remove(self) -> None:
        self.installs -= 1
        if not self.installs and sys._current_frames is self:
            sys._current_frames = self.unguarded

    def forked(self) -> None:
        """In a child process, where the threads that were reading no longer exist."""
        self.lock, self.readers = threading.RLock(), 1
        self.__exit__()

    def __call__(self) -> dict[int, FrameType]:
        with self:
            return self.unguarded()

    def __enter__(self) -> None:
        with self.lock:
            self.readers += 1
            if NEEDED and gc.isenabled():
                gc.disable()
                self.was_collecting = True

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.readers -= 1
            if self.was_collecting and not self.readers:
                self.was_collecting = False
                gc.enable()
