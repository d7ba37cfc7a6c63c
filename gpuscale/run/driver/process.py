"""The sweep's handle on a driver process."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from multiprocessing import Pipe
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import psutil

import gpuscale
from gpuscale.core.errors import GpuscaleError, Terminated
from gpuscale.core.spec import Spec
from gpuscale.privacy.hidden import secrets_of
from gpuscale.privacy.secrets import Secrets
from gpuscale.run.clusters.environment import VERBOSE, topology_environment
from gpuscale.run.clusters.hangs import STACKS_FOLDER, stacks_of
from gpuscale.run.driver.leftovers import EXIT_SECONDS, end
from gpuscale.run.driver.log import ClusterLog
from gpuscale.run.driver.proxy import Proxy, RemoteCall

if TYPE_CHECKING:
    from gpuscale.core.trace import Trace
    from gpuscale.run.driver.services import Services

INTERRUPT_SECONDS = 12


class DriverLost(GpuscaleError):
    """The driver process died."""


class DriverSilent(GpuscaleError):
    """The driver process did not answer in time."""


@cache
def _usual_path() -> list[str]:
    """What a new Python finds by itself, as through a .pth file. PYTHONPATH would move it to the front."""
    command = [sys.executable, "-P", "-c", "import sys; print(*sys.path, sep='\\n')"]
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()


def _import_path() -> list[str]:
    """What this process can import beyond Python's own folders, such as a notebook's additions."""
    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    added = [each for each in sys.path if each != os.getcwd()]
    own = (sys.prefix + os.sep, sys.base_prefix + os.sep)
    extra = (
        each
        for each in (*added, str(Path(gpuscale.__file__).parent.parent))
        if not (each.startswith(own) or each in _usual_path())
    )
    return list(dict.fromkeys(filter(None, (*given, *extra))))


class Driver:
    def __init__(self, spec: Spec, device: str, transport: str, client_gpu: str) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="gpuscale-"))
        self.local = spec.cluster.local
        self.holds_gpu = bool(client_gpu)
        own = topology_environment(spec, device, transport, client_gpu, self.scratch)
        variables = os.environ | own
        variables["PYTHONPATH"] = os.pathsep.join(_import_path())
        variables[STACKS_FOLDER] = str(self.scratch)
        self.connection, theirs = Pipe()
        listening, self.lifeline = Pipe(duplex=False)
        fork = "fork" if self.local and device == "cpu" else "spawn"
        command = "from gpuscale.run.driver.main import main; main()"
        arguments = map(str, (theirs.fileno(), listening.fileno(), self.scratch, fork))
        self.secrets = Secrets()
        """Of every job that it has been given. Its log and its errors pass through them."""
        self.log = ClusterLog(self.scratch / "log", self.secrets)
        variables[VERBOSE] = "1" * self.log.verbose
        self.in_call = self.cut_short = False
        self.on_progress: Callable[[str], None] = lambda text: None
        self.hanging_up = threading.Lock()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", command, *arguments],
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=self.log.file,
            stderr=self.log.file,
            pass_fds=(theirs.fileno(), listening.fileno()),
            start_new_session=True,
        )
        theirs.close()
        listening.close()

    @property
    def alive(self) -> bool:
        return not self.connection.closed and self.process.poll() is None

    def remote(self, timeout: float) -> "Services":
        """The driver's services. A call raises DriverSilent after `timeout` seconds, or DriverLost."""
        return cast("Services", Proxy(partial(self._send, timeout)))

    def _reply(self, timeout: float) -> tuple[str, Any]:
        deadline = time.monotonic() + min(timeout, 2e6)
        while self.connection.poll(max(deadline - time.monotonic(), 0)):
            status, value = self.connection.recv()
            if status != "progress":
                return status, value
            self.on_progress(value)
        raise DriverSilent(f"The client process did not answer within {timeout:.0f} s.")

    def stopped_by(self, stop: BaseException | None) -> None:
        """The user has asked to stop, so a running job gets their signal when the driver ends."""
        number = signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT
        with self.hanging_up, contextlib.suppress(OSError):
            os.write(self.lifeline.fileno(), bytes([number]))

    def interrupt(self) -> "Trace | None":
        """After a call was interrupted: the events of its trial so far, if they can be had."""
        with contextlib.suppress(Exception):  # The interrupt may have torn a message.
            os.write(self.lifeline.fileno(), b"\0")
            trace = self._reply(INTERRUPT_SECONDS)[1].trace
            self.cut_short = True
            return trace if trace.partial else None
        return None

    def _send(self, timeout: float, call: RemoteCall) -> Any:
        self.in_call = True
        try:
            self.connection.send(call)
            status, value = self._reply(timeout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = self.process.wait()
            how = f"signal {signal.Signals(-code).name}" if code < 0 else f"status {code}"
            hint = " It may have run out of memory." if code == -signal.SIGKILL else ""
            tail = self.secrets.redact(self.log.peek())[-1500:].strip()
            raise DriverLost(
                f"The client process ended with {how}.{hint}\n{tail}".strip()
            ) from None
        self.in_call = False
        if status == "error":
            raise type(value)(self.secrets.redact(str(value)))
        return value

    def stacks(self) -> str:
        """Where the driver and its workers are. To be asked once, just before `close`."""
        # Another cluster's driver has yet to give that cluster back, so it must not crash.
        if self.local and self.alive:
            with contextlib.suppress(psutil.Error, OSError):
                return stacks_of(self.process.pid, self.scratch)
        return ""

    def hang_up(self) -> None:
        """Make the driver end by itself. A call that another thread is in raises DriverLost."""
        with self.hanging_up:
            self.lifeline.close()

    def close(self) -> None:
        """End the driver and every process that it started."""
        if self.connection.closed:
            return
        family = []
        with contextlib.suppress(psutil.Error):
            family = psutil.Process(self.process.pid).children(recursive=True) if self.alive else []
        self.connection.close()
        self.hang_up()
        frozen = self.local and self.in_call and not self.cut_short
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(3 if frozen else EXIT_SECONDS + 25)
        finally:  # A second Ctrl-C does not wait for the job to clean up.
            if self.process.returncode != 0:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.process.pid, signal.SIGKILL)
                self.process.wait()
                end(family)  # Also those that left its process group.
            self.log.close()
            shutil.rmtree(self.scratch, ignore_errors=True)


class Drivers(contextlib.AbstractContextManager["Drivers"]):
    """One driver for each topology and job folder, started on demand and again after a fault."""

    def __init__(self) -> None:
        self.running: dict[object, Driver] = {}
        self.secrets = Secrets()
        """Those in the source of the jobs, for each driver to know."""

    def get(
        self, spec: Spec, device: str, transport: str, root: str | None, client_gpu: str = ""
    ) -> Driver:
        key = (device, transport, spec.ucx, spec.expose_ucx, spec.cluster.local, root, client_gpu)
        if key in self.running and not self.running[key].alive:
            self.running.pop(key).close()
        if key not in self.running:
            self.running[key] = Driver(spec, device, transport, client_gpu)
        self.running[key].secrets.add(secrets_of(spec).known | self.secrets.known)
        return self.running[key]

    def free_gpus_for(self, driver: Driver) -> None:
        """End the other drivers that may have a CUDA context: each holds memory on its GPU."""
        for key, other in list(self.running.items()):
            if driver.holds_gpu and other.holds_gpu and other is not driver:
                self.running.pop(key).close()

    def __exit__(self, *error: object) -> None:
        with contextlib.ExitStack() as stack:
            while self.running:
                stack.callback(self.running.popitem()[1].close)
