"""What `gpuscale run` does while its program imports Dask, which keeps only one core busy."""

import contextlib
from collections.abc import Callable

from gpuscale.capture.probes.hidden_thread import HiddenThread
from gpuscale.capture.probes.threads import usable_cores
from gpuscale.capture.programs.scripts import Program
from gpuscale.run.preflight.limits import memory_limit

SPARE_MEMORY = 8 * 2**30
"""Bytes. On a smaller machine, the 150 MiB of the analysis could be what the job runs out of."""


class Meanwhile:
    """Takes the digest of the program's source, and then calls `load` if the machine has room."""

    def __init__(self, program: Program, load: Callable[[], None]) -> None:
        self.program, self.load, self.thread = program, load, HiddenThread(self._work)
        self.found: str | None = None
        self.ended = False

    def _work(self) -> None:
        with contextlib.suppress(Exception):  # The report meets the same error, and says so.
            from gpuscale.run.workloads.jobs import program_job

            self.found = program_job(self.program).fingerprint
            if not self.ended and usable_cores() >= 2 and memory_limit() >= SPARE_MEMORY:
                self.load()

    def start(self) -> None:
        self.thread.start()

    def digest(self) -> str | None:
        """Once the program has ended."""
        self.ended = True
        self.thread.join()
        return self.found
