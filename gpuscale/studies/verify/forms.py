"""The forms of a job that can take turns: a script with some other source, or a notebook's cell."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gpuscale.capture import programs
from gpuscale.capture.failures import Raised
from gpuscale.capture.programs.launch import Launch, Orders
from gpuscale.capture.programs.scripts import Program
from gpuscale.capture.programs.signals import end_with_parent
from gpuscale.capture.programs.watched import WatchedSession
from gpuscale.capture.recording.one_run import Recorded
from gpuscale.core.errors import Terminated
from gpuscale.run.driver.leftovers import EXIT_SECONDS

LAST_BYTES = 2000
_EDITED_SCRIPT = "exec(__import__('_gpuscale_edited').script())"


class Turn(NamedTuple):
    """What one trial of a form is given."""

    scratch: Path
    """A private folder, which outlasts the trial."""
    writes_log: str
    limit: float
    """Seconds, after which it is stopped."""
    tell: Callable[[str], None]


class Ended(NamedTuple):
    recorded: Recorded
    raised: Raised | None
    seconds: float
    """From start to end, with its imports and its cluster's start."""
    stopped: bool = False
    """At the limit."""


@dataclass(frozen=True, eq=False)
class Form:
    title: str
    sources: dict[str, bytes | Path] = field(default_factory=dict, kw_only=True)
    """By a file's real path: the source, or another file, that is run in its place."""
    folder: str = field(default_factory=os.getcwd, kw_only=True)
    """Its working directory."""

    def changes(self, file: str) -> bool:
        """Whether it runs other source than the file has."""
        source = self.sources.get(os.path.realpath(file)) if os.path.isfile(file) else None
        source = source.read_bytes() if isinstance(source, Path) else source
        return source is not None and source != Path(file).read_bytes()

    def run(self, turn: Turn) -> Ended:
        raise NotImplementedError


def _stop(process: "subprocess.Popen[bytes]", number: int) -> None:
    """As a terminal or `timeout` would, with time to clean up. A further interrupt does not wait."""
    try:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(EXIT_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@dataclass(frozen=True, eq=False)
class Script(Form):
    """Each trial is a process of plain Python, on the script's own cluster."""

    program: Program
    arguments: Sequence[str] = ()
    checkout: tuple[str, str, str] | None = None
    """Of a revision: the checkout that it may not change, its mirror, and its untracked files' copies."""

    def _variables(self, scratch: Path) -> dict[str, str]:
        variables = os.environ | {"PWD": self.folder}
        if self.checkout:
            variables["_GPUSCALE_CHECKOUT"] = json.dumps(self.checkout)
        elif not self.sources:
            return variables
        files = {}
        for number, (path, source) in enumerate(self.sources.items()):
            files[path] = str(source if isinstance(source, Path) else scratch / f"source-{number}")
            if isinstance(source, bytes):
                Path(files[path]).write_bytes(source)
        (listing := scratch / "sources.json").write_text(json.dumps(files))
        hook = str(Path(programs.__file__).with_name("edited"))
        path = os.pathsep.join(filter(None, (hook, variables.get("PYTHONPATH"))))
        return variables | {"PYTHONPATH": path, "_GPUSCALE_SOURCES": str(listing)}

    def _program(self) -> Program:
        script = os.path.realpath(os.path.join(self.folder, self.program.words[0]))
        if not isinstance(self.sources.get(script), bytes):
            return self.program
        return self.program._replace(words=("-c", _EDITED_SCRIPT, *self.program.words))

    def run(self, turn: Turn) -> Ended:
        orders = Orders(self._program(), self.title, None, turn.writes_log, session=WatchedSession)
        variables, stopped = self._variables(turn.scratch), False
        with Launch(orders, turn.scratch, keep=True) as launch:
            with open(turn.scratch / "stderr", "w+b") as errors:
                began = time.monotonic()
                process = launch.start(
                    self.arguments,
                    turn.tell,
                    variables,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    start_new_session=True,
                    preexec_fn=end_with_parent,
                )
                try:
                    process.wait(turn.limit)
                except subprocess.TimeoutExpired:
                    stopped = True
                    _stop(process, signal.SIGTERM)
                except KeyboardInterrupt as stop:
                    _stop(process, signal.SIGTERM if type(stop) is Terminated else signal.SIGINT)
                    raise
                seconds = time.monotonic() - began
                errors.seek(max(errors.seek(0, os.SEEK_END) - LAST_BYTES, 0))
                said = errors.read().decode(errors="replace")
            ending = launch.ending()
        raised = ending.failure(process.returncode)
        raised = raised and raised._replace(traceback=raised.traceback or said)
        return Ended(ending.recorded, raised, seconds, stopped)
