"""Inside the driver process: speaks for the main thread while that runs a job."""

import contextlib
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from gpuscale.experiments.driver.messages import Outcome
from gpuscale.model.trace import Trace
from gpuscale.probes.frame_guard import FrameGuard
from gpuscale.workloads.jobs import is_ours, without_secrets

COLLECT_SECONDS = 10
"""For the events of a trial that is cut short. A worker that holds the GIL never hands them over."""
Ending = Callable[[str], Trace]


class Watchdog:
    def __init__(self, answer: Callable[[Outcome], None]) -> None:
        self.answer = answer
        self.end: Ending | None = None

    @contextlib.contextmanager
    def watching(
        self, client: Any, what: str, timeout: float, end: Ending | None
    ) -> Iterator[None]:
        """`end` stops the recording early, if there is one, and returns its events."""
        alarm = threading.Timer(timeout, self._time_out, (client, what, timeout))
        alarm.daemon, self.end = True, end
        alarm.start()
        try:
            yield
        finally:
            alarm.cancel()
            self.end = None

    def _events_so_far(self, why: str) -> Trace | None:
        found, end = list[Trace](), self.end

        def collect() -> None:
            with contextlib.suppress(Exception):
                found.extend([end(why)] if end else [])

        collecting = threading.Thread(target=collect, daemon=True)
        collecting.start()
        collecting.join(COLLECT_SECONDS)
        return found[0] if found else None

    def interrupt(self) -> None:
        self.answer(Outcome(trace=self._events_so_far("was interrupted")))

    def _time_out(self, client: Any, what: str, timeout: float) -> None:
        """Answer with where the job and its tasks are, and with what has run."""
        with FrameGuard.install():
            frames = traceback.extract_stack(
                sys._current_frames()[threading.main_thread().ident or 0]
            )
        theirs = [frame for frame in frames[1:] if not is_ours(frame.filename)]
        where = "The job was at:\n" + "".join(traceback.format_list(theirs))
        with contextlib.suppress(Exception):
            stacks = client.sync(client.scheduler.call_stack, callback_timeout=3)
            for key, stack in [pair for each in stacks.values() for pair in each.items()][:3]:
                where += f"The task {key} was at:\n" + "".join(stack[-6:])
        reason = f"The {what} was still running after the timeout of {timeout:g} s."
        trace = self._events_so_far("timed out")
        self.answer(Outcome("timeout", reason, without_secrets(where), trace=trace))
