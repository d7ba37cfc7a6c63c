"""Says now and then how far a running job is."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from time import monotonic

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
