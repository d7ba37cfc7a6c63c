"""For the processes of a local cluster: avert a known hang, and show where any other is."""

import faulthandler
import signal

from gpuscale.onsite.frame_guard import FrameGuard

SHOW_STACKS = signal.SIGURG
"""Processes that do not expect this signal ignore it."""


def prepare_for_hangs() -> None:
    FrameGuard.install()
    # Needs no GIL, so a frozen process answers too. 2 is stderr, whatever sys.stderr has become.
    faulthandler.register(SHOW_STACKS, 2)
