"""For the processes of a local cluster: avert a known hang, and show where any other is."""

import contextlib
import faulthandler
import os
import signal
import time
from pathlib import Path

import psutil

from gpuscale.capture.probes.frame_guard import FrameGuard

STACKS_FOLDER = "_GPUSCALE_STACKS"
"""The environment variable that says where each process has its file for stacks."""
SHOW_STACKS = signal.SIGURG
"""Processes that do not expect this signal ignore it."""
STACKS_SECONDS = 3


def _file(folder: Path, pid: int) -> Path:
    return folder / f"stacks.{pid}"


def prepare_for_hangs() -> None:
    FrameGuard.install()
    with contextlib.suppress(KeyError, OSError):
        path = _file(Path(os.environ[STACKS_FOLDER]), os.getpid())
        # The handler needs no GIL, so a frozen process answers too.
        faulthandler.register(SHOW_STACKS, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC))


def stacks_of(driver: int, folder: Path) -> str:
    """Where the threads of a driver and its workers are. Rarely, this crashes one of them."""
    root, asked = psutil.Process(driver), {}
    for process in (root, *root.children(recursive=True)):
        if (file := _file(folder, process.pid)).exists():
            with contextlib.suppress(psutil.Error):
                process.send_signal(SHOW_STACKS)
                asked[process.pid] = file
    deadline, texts = time.monotonic() + STACKS_SECONDS, dict[int, str]()
    while time.monotonic() < deadline:
        time.sleep(0.2)
        before, texts = texts, {pid: file.read_text() for pid, file in asked.items()}
        if texts == before and all(texts.values()):
            break
    return "".join(
        f"\nStacks of {'the client and scheduler' if pid == driver else 'a worker'}, "
        f"process {pid}:\n{text or 'It did not answer.'}\n"
        for pid, text in texts.items()
    )
