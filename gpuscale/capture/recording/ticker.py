"""Does something now and then while a job runs, such as to say how far it is."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from time import monotonic, thread_time

from gpuscale.capture.probes.hidden_thread import HiddenThread

PROGRESS_SECONDS = 2
"""Between two lines of progress, where each replaces the last."""


@contextlib.contextmanager
def ticking(
    ask: Callable[[], str], tell: Callable[[str], None], first: float, every: float
) -> Iterator[None]:
    """From another thread, after `first` seconds and then at intervals of `every`."""
    began, ended = monotonic(), threading.Event()

    def tick() -> None:
        pause = first
        while not ended.wait(pause):
            pause = every
            with contextlib.suppress(Exception):  # The cluster may be starting or closing.
                text = ask()
                if not ended.is_set():
                    tell(f"{monotonic() - began:.0f} s, {text}")

    HiddenThread(tick).start()
    try:
        yield
    finally:
        ended.set()


@contextlib.contextmanager
def now_and_then(act: Callable[[], None], least: float, most: float) -> Iterator[None]:
    """From another thread, at pauses of a tenth of the time so far, between `least` and `most` seconds.

    They are longer if that thread would otherwise use over a fiftieth of a core.
    """
    began, ended = monotonic(), threading.Event()

    def repeat() -> None:
        pause = least
        while not ended.wait(pause):
            before = thread_time()
            with contextlib.suppress(Exception):  # The cluster may be closing.
                act()
            pause = min(max((monotonic() - began) / 10, least), most)
            pause = max(pause, 50 * (thread_time() - before))

    HiddenThread(repeat).start()
    try:
        yield
    finally:
        ended.set()
