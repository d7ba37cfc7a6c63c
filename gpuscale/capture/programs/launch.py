"""What a measured program and the process that starts it hand each other, through a private folder."""

import contextlib
import io
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gpuscale.capture.failures import Raised
from gpuscale.capture.probes.hidden_thread import HiddenThread
from gpuscale.capture.programs.scripts import EXITED, Program, exit_reason
from gpuscale.capture.recording.client_watch import ClientEvents
from gpuscale.capture.recording.one_run import Recorded

if TYPE_CHECKING:
    from gpuscale.capture.programs.inside import Session
    from gpuscale.core.finding import Finding

ORDERS, ENDING, CHECKPOINT, PROGRESS = "orders", "ending", "checkpoint", "progress"
DEADLINE, CUT, WHERE = "deadline", "cut", "where"
"""The names in the folder. The last three are a sweep's."""
NO_SHUTDOWN = (
    "Nothing was recorded, because the script ended before its first checkpoint and without "
    "Python's shutdown, as it does after os._exit, exec or a signal."
)


class Orders(NamedTuple):
    program: Program
    label: str
    trial: bytes | None = None
    """A sweep's TrialOrders. They stay pickled until they are needed, since they import Dask."""
    writes_log: str | None = None
    has_setup: bool = False
    session: "type[Session] | None" = None
    """What records the program, if not a plain Session."""
    checkpoints: bool = False
    """Whether what has been recorded is to survive a kill of the program."""


class TrialEnding(NamedTuple):
    """What a sweep needs to know besides."""

    findings: tuple["Finding", ...] = ()
    failure: tuple[str, str | None] | None = None
    """A reason and a traceback, for what went wrong whether or not the script noticed."""
    startup_seconds: float | None = None
    unrecorded: ClientEvents | None = None
    """Of a trial that is timed without recording the cluster."""
    dask_report: str | None = None
    dask_report_problem: str | None = None


class Ending(NamedTuple):
    recorded: Recorded = Recorded(problem=NO_SHUTDOWN)
    raised: Raised | None = None
    """What the program did not catch. A SystemExit shows only in its status."""
    trial: TrialEnding = TrialEnding()

    def failure(self, status: int) -> Raised | None:
        """`status` is that of the process."""
        if status >= 0:
            return (self.raised or Raised(exit_reason(status))) if status else None
        return self.raised or Raised(f"{EXITED} on signal {-status} ({signal.strsignal(-status)}).")


def leave(folder: Path, name: str, value: object) -> None:
    """The reader sees all of it, or none. A worker's tap on `open` sees nothing."""
    with io.BufferedWriter(io.FileIO(partial := folder / f"{name}.partial", "w")) as file:
        file.write(pickle.dumps(value))
    partial.replace(folder / name)


def take(folder: Path, name: str, default: Any = None) -> Any:
    try:
        return pickle.loads((folder / name).read_bytes())
    except FileNotFoundError:
        return default


class Launch(contextlib.AbstractContextManager["Launch"]):
    """One process of a program. Plain Python runs it, so it starts and ends as it always does."""

    def __init__(self, orders: Orders, scratch: Path | None = None, keep: bool = False) -> None:
        """With `keep`, the copies of the program's values stay until `scratch` is removed."""
        self.orders, self.keep = orders, keep
        self.folder = Path(tempfile.mkdtemp(prefix="gpuscale-", dir=scratch)).absolute()
        leave(self.folder, ORDERS, orders)
        os.mkfifo(self.folder / PROGRESS)
        self.progress = os.open(self.folder / PROGRESS, os.O_RDWR)
        self.following: HiddenThread | None = None

    def start(
        self,
        arguments: Sequence[str],
        tell: Callable[[str], None],
        variables: Mapping[str, str],
        flags: Sequence[str] = (),
        **options: Any,
    ) -> "subprocess.Popen[bytes]":
        """`tell` gets each line of progress. `flags` are Python's, and `options` are Popen's."""
        hook = str(Path(__file__).with_name("site"))
        path = [hook, *([variables["PYTHONPATH"]] if "PYTHONPATH" in variables else [])]
        own = {"PYTHONPATH": os.pathsep.join(path), "_GPUSCALE_PROGRAM": str(self.folder)}
        command = [sys.executable, *flags, *self.orders.program.words, *arguments]
        process = subprocess.Popen(command, env={**variables, **own}, **options)

        def follow() -> None:
            with open(self.progress, errors="replace", closefd=False) as lines:
                while line := lines.readline().strip():
                    with contextlib.suppress(OSError):
                        tell(line)

        self.following = HiddenThread(follow).start()
        return process

    def ending(self) -> Ending:
        """A program that did not shut down has left at most its last checkpoint."""
        ending = take(self.folder, ENDING) or take(self.folder, CHECKPOINT, Ending())
        if ending.recorded.raw:
            ending.recorded.raw.read_journal()
        return ending

    def __exit__(self, *error: object) -> None:
        if self.following:
            os.write(self.progress, b"\n")
            self.following.join()
        os.close(self.progress)
        if not self.keep:
            shutil.rmtree(self.folder, ignore_errors=True)
