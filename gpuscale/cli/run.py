import gc
import hashlib
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gpuscale.model.errors import GpuscaleError

if TYPE_CHECKING:
    from gpuscale.recording.one_run import OneRun

PYTHON_GC_THRESHOLD = gc.get_threshold()
"""Read before `main` changes it."""


def _say(text: str) -> None:
    click.echo(text, err=True)


def _status(error: BaseException | None) -> int:
    """Prints what Python would for this end of a script, and returns its exit status."""
    from gpuscale.workloads.jobs import user_traceback

    if error is None:
        return 0
    if not isinstance(error, SystemExit):
        _say(user_traceback(error).rstrip())
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    if isinstance(error.code, int):
        return error.code
    _say(str(error.code))
    return 1


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--out", metavar="DIR", help="The run folder, new or empty.")
@click.argument("script", metavar="FILE.py")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
def command(out: str | None, script: str, arguments: tuple[str, ...]) -> int:
    """Run a script once, on its own cluster, and say which lines lost the time.

    The script keeps stdin, stdout and the exit status, so the report goes to stderr. The run is
    stored for report, predict, compare and plan.
    """
    # Nothing here may import Dask, NumPy or pandas: the script may set their variables first.
    from gpuscale.recording.one_run import OneRun
    from gpuscale.recording.ticker import ticking
    from gpuscale.store.folders import unused_folder
    from gpuscale.workloads.scripts import as_main, checked_script, execute

    file, folder = checked_script(script), unused_folder(out, "run")
    source, error, kept = file.read_bytes(), None, []
    arguments = arguments[1:] if arguments[:1] == ("--",) else arguments
    gc.set_threshold(*PYTHON_GC_THRESHOLD)
    if sys.path[0] in ("", os.getcwd()):  # From `python -m`. A script has its own folder there.
        del sys.path[0]
    recording = OneRun(file.name, str(file.parent))
    with as_main(file, arguments):
        recording.start()
        try:
            with ticking(recording.progress, lambda text: _say(f"gpuscale: {text}"), 10, 30):
                kept.append(execute(file))
        except BaseException as raised:
            error = raised
        recording.stop()
    sys.stdout.flush()
    status = _status(error)
    try:
        _report(recording, file, source, folder, error, arguments)
    except GpuscaleError as problem:  # The script's own status still stands.
        _say(f"gpuscale: {problem}")
    return status


def _report(
    recording: "OneRun",
    file: Path,
    source: bytes,
    folder: Path,
    error: BaseException | None,
    arguments: tuple[str, ...],
) -> None:
    from gpuscale.api.once import finished
    from gpuscale.render.progress import TerminalProgress

    digest = hashlib.sha256(source).hexdigest()
    run = finished(recording, folder, error, digest=digest, script=str(file), script_args=arguments)
    _say(f"\n{run.render()}")
    run._write_page(TerminalProgress())
