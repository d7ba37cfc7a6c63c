"""The driver process: it holds one topology's client and runs jobs, so that it can be killed.

It answers calls on its Services until its lifeline, a pipe from the sweep's process, closes.
"""

import atexit
import contextlib
import gc
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from gpuscale.core.errors import GpuscaleError
from gpuscale.run.clusters.hangs import prepare_for_hangs
from gpuscale.run.driver.leftovers import (
    EXIT_SECONDS,
    adopt_orphans,
    descendants,
    end,
    release_globals,
)


def _clean_up(scratch: Path) -> None:
    end(descendants())
    shutil.rmtree(scratch, ignore_errors=True)


def _end_with_parent(
    lifeline: int, scratch: Path, runners: list[Any], idle: threading.Event
) -> None:
    """However the parent ends, no worker outlives it.

    A zero byte from it asks what has run so far. Any other is the signal with which to end the job.
    """
    number: int = signal.SIGTERM
    while asked := os.read(lifeline, 1):
        if asked != b"\0":
            number = asked[0]
            continue
        for runner in runners:
            threading.Thread(target=runner.watchdog.interrupt, daemon=True).start()
    for runner in runners:
        if runner.last_folder and idle.is_set():
            time.sleep(EXIT_SECONDS)  # Meanwhile the main thread ends the process.
        runner.watchdog.end_job(number)
        closing = threading.Thread(target=runner.abandon, daemon=True)
        closing.start()
        closing.join(20)
    _clean_up(scratch)
    os._exit(0)


def main() -> None:
    channel, lifeline, folder, fork = sys.argv[1:]
    del sys.argv[1:]  # A job that parses arguments must not see ours.
    # A job is asked to clean up with SIGINT, which a program in the background inherits as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    prepare_for_hangs("the client process")
    adopt_orphans()
    scratch, runners = Path(folder), list[Any]()
    atexit.register(_clean_up, scratch)
    for file in (channel, lifeline):
        os.set_inheritable(int(file), False)
    idle = threading.Event()
    arguments = (int(lifeline), scratch, runners, idle)
    watcher = threading.Thread(target=_end_with_parent, args=arguments, daemon=True)
    watcher.start()
    if fork == "fork":
        from gpuscale.run.clusters.forkserver import start_forkserver

        start_forkserver(scratch)
    gc.disable()  # Imports make little garbage, and are a seventh quicker so.
    from gpuscale.run.driver.runner import TrialRunner
    from gpuscale.run.driver.services import Services

    gc.freeze()
    gc.enable()
    connection = Connection(int(channel))
    sending = threading.Lock()

    def send(status: str, value: Any) -> None:
        with sending:
            connection.send((status, value))

    runners.append(TrialRunner(scratch, send))
    atexit.register(release_globals, runners[0].functions)  # After the handlers of a job.
    services = Services(runners[0])
    with contextlib.suppress(EOFError, OSError):
        while True:
            call = connection.recv()
            idle.clear()
            try:
                reply: tuple[str, Any] = ("ok", call.on(services))
            except GpuscaleError as error:
                reply = ("error", error)
            except Exception as error:
                traceback.print_exc()
                reply = ("error", GpuscaleError(f"{type(error).__name__}: {error}"))
            idle.set()
            send(*reply)
    if not (folder_of_job := runners[0].last_folder):
        watcher.join()
    # A function of the user's has run here, so its files are flushed and its exit handlers run.
    try:
        runners[0].stop()
    finally:
        gc.unfreeze()
        with contextlib.suppress(OSError):
            os.chdir(folder_of_job)
