"""Where a worker's threads were when its nanny killed it.

One call that holds the GIL can take a worker to its limit, and meanwhile it samples and sends nothing.
Python's fault handler needs no GIL. It writes to a file, which a scheduler on the same host reads.
"""

import contextlib
import ctypes
import faulthandler
import os
import signal
from typing import Any

from distributed.comm import get_address_host

MOST_BYTES = 2**18


def _path(folder: str, name: str) -> str:
    """Beside the worker's folder, which its nanny removes at once."""
    return f"{folder}.{name}"


class LastStack:
    """Only for a worker that has a nanny and its scheduler's host, and does not handle the signal itself."""

    def __init__(self, worker: Any, name: str) -> None:
        self.path, self.file = _path(worker.local_directory, name), -1
        beside = get_address_host(worker.scheduler.address) == worker.ip
        # Unlike `signal.getsignal`, this sees a handler in C, as the job's own fault handler is.
        handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
            ("PyOS_getsig", ctypes.pythonapi)
        )
        if beside and worker.nanny and not handler(signal.SIGTERM):
            with contextlib.suppress(OSError):
                self.file = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600)
                faulthandler.register(signal.SIGTERM, self.file, chain=True)

    def close(self) -> None:
        if self.file >= 0:
            since = signal.getsignal(signal.SIGTERM)
            faulthandler.unregister(signal.SIGTERM)
            if since != signal.SIG_DFL:  # The job has set its own, and that has just been undone.
                signal.signal(signal.SIGTERM, since)
            os.close(self.file)
            self.file = -1
            with contextlib.suppress(OSError):
                os.remove(self.path)


def take_last_stack(folder: str, name: str) -> str:
    with contextlib.suppress(OSError), open(_path(folder, name), errors="replace") as file:
        os.remove(file.name)
        return file.read(MOST_BYTES)
    return ""
