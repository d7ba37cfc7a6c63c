"""The driver process: it holds one topology's client and runs jobs, so that it can be killed.

It answers calls on a Bench until its lifeline, a pipe from the sweep's process, closes.
"""

import contextlib
import gc
import os
import pkgutil
import shutil
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from gpuscale.clusters.hangs import prepare_for_hangs
from gpuscale.model.errors import GpuscaleError


def _end_with_parent(lifeline: int, scratch: Path, benches: list[Any]) -> None:
    """However the parent ends, no worker outlives it."""
    os.read(lifeline, 1)
    for bench in benches:
        closing = threading.Thread(target=bench.abandon, daemon=True)
        closing.start()
        closing.join(20)
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            # The resource tracker ends by itself, once it has unlinked the others' semaphores.
            if "resource_tracker" not in " ".join(child.cmdline()):
                child.send_signal(signal.SIGKILL)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def main() -> None:
    channel, lifeline, folder, fork = sys.argv[1:]
    del sys.argv[1:]  # A job that parses arguments must not see ours.
    prepare_for_hangs()
    scratch, benches = Path(folder), list[Any]()
    for file in (channel, lifeline):
        os.set_inheritable(int(file), False)
    watcher = threading.Thread(target=_end_with_parent, args=(int(lifeline), scratch, benches))
    watcher.start()
    if fork == "fork":
        from gpuscale.clusters.forkserver import start_forkserver

        start_forkserver(scratch)
    gc.disable()  # Imports make little garbage, and are a seventh quicker so.
    from gpuscale.experiments.bench import Bench

    gc.freeze()
    gc.enable()
    connection = Connection(int(channel))
    benches.append(Bench(scratch, lambda outcome: connection.send(("ok", outcome))))
    with contextlib.suppress(EOFError, OSError):
        while True:
            name, arguments = connection.recv()
            try:
                function = pkgutil.resolve_name(f"{__package__}.{name}")
                reply: tuple[str, Any] = ("ok", function(benches[0], *arguments))
            except GpuscaleError as error:
                reply = ("error", error)
            except Exception as error:
                traceback.print_exc()
                reply = ("error", GpuscaleError(f"{type(error).__name__}: {error}"))
            connection.send(reply)
    watcher.join()
