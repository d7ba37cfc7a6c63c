"""For the processes of a local cluster: avert a known hang, and show where any other is."""

import contextlib
import faulthandler
import os
import signal
import time
from pathlib import Path

import psutil

from gpuscale.capture.probes.frame_guard import FrameGuard
from gpuscale.capture.probes.hidden_thread import HiddenThread

STACKS_FOLDER = "_GPUSCALE_STACKS"
"""The environment variable that says where each process has its file for stacks."""
SHOW_STACKS = signal.SIGURG
"""Processes that do not expect this signal ignore it."""
STACKS_SECONDS = 2
_ASK = ".ask"
"""The suffix of a FIFO beside each file. A byte in it asks for the stacks."""


def prepare_for_hangs(role: str = "a worker") -> None:
    FrameGuard.install()
    with contextlib.suppress(KeyError, OSError):
        path = Path(os.environ[STACKS_FOLDER], f"{os.getpid()} {role}.stacks")
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        faulthandler.register(SHOW_STACKS, file)
        os.mkfifo(path.with_suffix(_ASK))
        asked = os.open(path.with_suffix(_ASK), os.O_RDWR)

        def answer() -> None:
            with contextlib.suppress(OSError):
                os.read(asked, 1)
                faulthandler.dump_traceback(file)

        HiddenThread(answer).start()


def _answers(files: dict[psutil.Process, Path]) -> dict[psutil.Process, str]:
    deadline, texts = time.monotonic() + STACKS_SECONDS, dict[psutil.Process, str]()
    while files and time.monotonic() < deadline:
        time.sleep(0.2)
        before, texts = texts, {process: file.read_text() for process, file in files.items()}
        if texts == before and all(texts.values()):
            break
    return texts


def stacks_of(driver: int, folder: Path) -> str:
    """Where the threads of a driver and its workers are. Each process answers only once.

    The signal's handler needs no GIL, and so can crash a process whose threads are running.
    It is sent only to one that has not answered with the GIL, and whose frames thus stand still.
    """
    root = psutil.Process(driver)
    family = (root, *root.children(recursive=True))
    files = {each: file for each in family for file in folder.glob(f"{each.pid} *.stacks")}
    for file in files.values():
        with contextlib.suppress(OSError), open(file.with_suffix(_ASK), "r+b", buffering=0) as fifo:
            fifo.write(b"?")
    texts = _answers(files)
    frozen = {process: files[process] for process, text in texts.items() if not text}
    for process in frozen:
        with contextlib.suppress(psutil.Error):
            process.send_signal(SHOW_STACKS)
    return "".join(
        f"\nStacks of {files[process].stem.partition(' ')[2]}, process {process.pid}:\n"
        f"{text or 'It did not answer.'}\n"
        for process, text in (texts | _answers(frozen)).items()
    )
