"""Inside a measured program's process: records it from its first line until Python shuts down.

Python itself runs and ends the program. Nothing here imports Dask, NumPy or pandas before the
program does, prints, or stands between the program and its exit.
"""

import atexit
import contextlib
import os
import sys
import threading
from importlib.machinery import PathFinder
from pathlib import Path
from types import FrameType
from typing import Any

from gpuscale.capture.failures import Raised
from gpuscale.capture.programs.launch import (
    CHECKPOINT,
    ENDING,
    ORDERS,
    PROGRESS,
    Ending,
    Orders,
    leave,
    take,
)
from gpuscale.capture.recording.one_run import OneRun, Recorded
from gpuscale.capture.recording.ticker import ticking

_FIRST_FRAMES = ("<module>", "_run_module_as_main")


class Session:
    FIRST_PROGRESS, NEXT_PROGRESS = 10, 30

    def __init__(self, folder: Path, orders: Orders) -> None:
        self.folder, self.orders, self.pid = folder, orders, os.getpid()
        program = orders.program
        self.recording = OneRun(orders.label, program.root, program.packages, str(folder))
        self.running = contextlib.ExitStack()
        if orders.checkpoints:
            self.recording.on_checkpoint = lambda so_far: leave(folder, CHECKPOINT, Ending(so_far))

    def begin(self) -> None:
        """Just before the program's first line."""
        recording = self.recording
        os.register_at_fork(after_in_child=recording.forked)
        recording.start()
        self._tick(self.FIRST_PROGRESS, self.NEXT_PROGRESS)
        # Python calls this when the main module has ended. Dask's thread pools stop within it.
        wait_for_threads = threading._shutdown  # type: ignore[attr-defined]

        def shutdown() -> None:
            try:
                if os.getpid() == self.pid and not self._works_on():
                    self.stop()
            finally:
                wait_for_threads()

        threading._shutdown = shutdown  # type: ignore[attr-defined]

    def _works_on(self) -> bool:
        """Whether a thread that Python waits for drives the cluster, or may yet."""
        others = (each for each in threading.enumerate() if each is not threading.main_thread())
        waited_for = {each.ident for each in others if not each.daemon}
        driving = self.recording.driving
        return driving in waited_for if driving else bool(waited_for)

    def _tick(self, first: float, every: float) -> None:
        self.running.close()
        self.running.enter_context(ticking(self.recording.progress, self._tell, first, every))

    def _tell(self, text: str) -> None:
        pipe = os.open(self.folder / PROGRESS, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, f"{text}\n".encode())
        finally:
            os.close(pipe)

    def stop(self) -> None:
        self.running.close()
        self.recording.stop()

    def ending(self, early: bool = False) -> Ending:
        # Python keeps the error that it has printed.
        error = getattr(sys, "last_value", None)
        return Ending(
            self.recording.finish(early, bool(error)), Raised.of(error) if error else None
        )

    def hand_over(self) -> None:
        """The last of the exit handlers. The report is another process's work."""
        if os.getpid() == self.pid:
            with contextlib.suppress(OSError):  # The folder is gone, or the disk is full.
                try:
                    self.stop()
                    leave(self.folder, ENDING, self.ending())
                except Exception as error:
                    problem = f"The recording failed: {type(error).__name__}: {error}"
                    leave(self.folder, ENDING, Ending(Recorded(problem=problem)))


def _yield_to_the_programs_modules(known: set[str], root: str) -> None:
    """A `random.py` beside the script must not lose to the one that gpuscale has imported."""
    ours = sys.modules.keys() - known
    tops = {name for name in ours if getattr(sys.modules[name], "__file__", None)} - {"gpuscale"}
    found = (PathFinder.find_spec(name, [sys.path[0] or root]) for name in tops if "." not in name)
    hidden = {s.name for s in found if s and s.origin not in (None, sys.modules[s.name].__file__)}
    for name in ours:
        if name.partition(".")[0] in hidden:
            del sys.modules[name]


def prepare(folder: str, known: set[str]) -> None:
    """While Python starts. `known` are the modules that it would have had anyway."""
    orders: Orders = take(Path(folder), ORDERS)
    session = (orders.session or Session)(Path(folder), orders)
    atexit.register(session.hand_over)

    def at_first_frame(frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and frame.f_back is None and frame.f_code.co_name in _FIRST_FRAMES:
            sys.setprofile(None)
            _yield_to_the_programs_modules(known, orders.program.root)
            session.begin()

    sys.setprofile(at_first_frame)
