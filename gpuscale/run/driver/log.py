"""The file to which a driver and all its workers print, so that a job's prints never reach stdout."""

import logging
import os
import threading
from pathlib import Path

from gpuscale.core.words import printable
from gpuscale.privacy.secrets import Secrets

LOGGER = logging.getLogger("gpuscale.cluster")
"""At the level DEBUG, it gets each line as it is printed."""
MOST_BYTES = 2**22
"""Of one read. From a job that prints more between two reads, only the end is taken."""
POLL_SECONDS = 0.2


class ClusterLog:
    def __init__(self, path: Path, secrets: Secrets) -> None:
        self.secrets = secrets
        self.file = open(path, "a+b")  # noqa: SIM115
        self.taken = 0
        self.closing = threading.Event()
        self.verbose = LOGGER.isEnabledFor(logging.DEBUG)
        self.follower = threading.Thread(target=self._follow, name="gpuscale-log", daemon=True)
        if self.verbose:
            self.follower.start()

    def _after(self, offset: int) -> tuple[bytes, int]:
        size = os.fstat(self.file.fileno()).st_size
        first = max(offset, size - MOST_BYTES)
        text = os.pread(self.file.fileno(), size - first, first)
        return text if first == offset else text.partition(b"\n")[2], size

    def peek(self) -> str:
        """What has been printed since the last `take`, with any secrets still in it."""
        return "" if self.file.closed else self._after(self.taken)[0].decode(errors="replace")

    def take(self) -> str:
        if self.file.closed:
            return ""
        text, self.taken = self._after(self.taken)
        return self.secrets.redact(text.decode(errors="replace"))

    def _follow(self) -> None:
        """Only whole lines are passed on, so that a secret is never cut in two before `redact`."""
        offset, last = 0, False
        while not last:
            last = self.closing.wait(POLL_SECONDS)
            text, offset = self._after(offset)
            lines = text.split(b"\n")
            if not last:
                offset -= len(lines.pop())
            for line in filter(None, lines):
                LOGGER.debug(
                    "%s", printable(self.secrets.redact(line.decode(errors="replace").rstrip()))
                )

    def close(self) -> None:
        self.closing.set()
        if self.verbose:
            self.follower.join()
        self.file.close()
