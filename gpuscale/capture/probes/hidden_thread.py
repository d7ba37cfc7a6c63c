"""A thread that the measured program cannot notice."""

import _thread
import signal
from collections.abc import Callable


class HiddenThread:
    """`threading` does not list it, so no program counts or joins it. It takes no signal."""

    def __init__(self, target: Callable[[], object]) -> None:
        self.target, self.running = target, _thread.allocate_lock()
        self.native_id = 0

    def start(self) -> "HiddenThread":
        self.running.acquire()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            _thread.start_new_thread(self._run, ())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return self

    def _run(self) -> None:
        self.native_id = _thread.get_native_id()
        try:
            self.target()
        finally:
            self.running.release()

    def join(self, timeout: float = -1) -> bool:
        """Whether it has ended."""
        if ended := self.running.acquire(timeout=timeout):
            self.running.release()
        return ended
