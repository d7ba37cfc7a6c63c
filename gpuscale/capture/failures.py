"""How a job failed, in the user's terms and without the user's secrets."""

import contextlib
import linecache
import os
import re
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from gpuscale.capture.cells import cell_name
from gpuscale.capture.pickled_frames import with_their_files
from gpuscale.capture.probes.frame_guard import FrameGuard
from gpuscale.capture.programs.scripts import exit_reason
from gpuscale.privacy.secrets import Secrets
from gpuscale.privacy.source_secrets import redact_quoted, secrets_in_source

_FILE = re.compile(r'(?<=File ")[^"]+(?=", line)')


def is_ours(file: str) -> bool:
    return file.startswith((str(Path(__file__).parent.parent) + os.sep, "<frozen"))


def _sources_quoted(traceback_text: str) -> list[str]:
    files = set(_FILE.findall(traceback_text))
    return ["".join(linecache.getlines(file)) for file in files if "site-packages" not in file]


def without_secrets(traceback_text: str) -> str:
    """A traceback quotes source, from which secrets are removed as from the stored files.

    A notebook's cell is then named by its number, since its file does not exist.
    """
    for source in _sources_quoted(traceback_text):
        traceback_text = redact_quoted(traceback_text, source)
    return _FILE.sub(lambda file: cell_name(file[0]) or file[0], traceback_text)


class Raised(NamedTuple):
    """An error as text, which may still hold secrets."""

    reason: str
    traceback: str = ""
    interrupt: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Raised":
        """Its traceback leaves out gpuscale's own frames, and names the files of a task's."""
        summary = traceback.TracebackException.from_exception(error)
        summary.stack[:] = [frame for frame in summary.stack if not is_ours(frame.filename)]
        reason = f"{type(error).__name__}: {error}"
        if isinstance(error, SystemExit):
            reason = exit_reason(error.code)
        elif type(error).__name__ == "KilledWorker":
            reason = f"A worker died while it ran {getattr(error, 'task', 'a task')}."
        text = with_their_files("".join(summary.format()))
        return cls(reason, text, isinstance(error, KeyboardInterrupt))

    @property
    def early(self) -> str:
        """Completes "the job ..."."""
        return "was interrupted" if self.interrupt else "failed"

    def redacted(self) -> tuple[str, str]:
        """The reason and the traceback, without the secrets that this process can know of."""
        secrets, sources = Secrets.here(), _sources_quoted(self.traceback)
        secrets.add(each for source in sources for each in secrets_in_source(source))
        return secrets.redact(self.reason), secrets.redact(without_secrets(self.traceback))


def failure_of(error: BaseException) -> tuple[str, str]:
    return Raised.of(error).redacted()


def timed_out(what: str, seconds: float) -> str:
    return f"The {what} was still running after the timeout of {seconds:g} s."


def whereabouts(client: Any) -> str:
    """For another thread to ask: where the job is, and its tasks, if it has a client yet."""
    with FrameGuard.install():
        frames = traceback.extract_stack(sys._current_frames()[threading.main_thread().ident or 0])
    theirs = [
        each for each in frames if not (is_ours(each.filename) or each.filename == "<string>")
    ]
    where = "The job was at:\n" + "".join(traceback.format_list(theirs))
    with contextlib.suppress(Exception):
        stacks = client.sync(client.scheduler.call_stack, callback_timeout=3)
        for key, stack in [pair for each in stacks.values() for pair in each.items()][:3]:
            where += f"The task {key} was at:\n" + "".join(stack[-6:])
    return without_secrets(with_their_files(where))
