import contextlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpuscale.cli import options
from gpuscale.core.errors import GpuscaleError, InputError

if TYPE_CHECKING:
    import subprocess

    from gpuscale.capture.programs.launch import Ending
    from gpuscale.capture.programs.scripts import Program


def _say(text: str) -> None:
    click.echo(text, err=True)


def _tell(text: str) -> None:
    _say(f"gpuscale: {text}")


def _load_the_analysis() -> None:
    from gpuscale.api.warm_up import warm_up

    warm_up("gpuscale.api.once", "gpuscale.capture.recording.assemble")


def _python_flags() -> list[str]:
    """Those that this process was given, as in `python -O -u -m gpuscale run`."""
    if sys.flags.ignore_environment:
        raise InputError("Under python -E or -I a script cannot be recorded. Leave the flag out.")
    flags = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv)]
    flags[-1:] = (re.sub(r"^(-[a-zA-Z]*)[mc]$", r"\1", last) for last in flags[-1:])
    return [flag for flag in flags if flag != "-"]


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--out", metavar="DIR", help="The run folder, new or empty.")
@click.option("-m", "--module", is_flag=True, help="PROGRAM is a package, as for python -m.")
@options.own_option
@click.argument("name", metavar="PROGRAM")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
def command(
    out: str | None, module: bool, own: tuple[str, ...], name: str, arguments: tuple[str, ...]
) -> int:
    """Run a program once, on its own cluster, and say which lines lost the time.

    PROGRAM is a file, a console script or, with -m, a package. It runs as under plain python, with
    its own files, stdout, signals and exit status, so the report goes to stderr. The run is stored
    for report, predict, compare and plan.
    """
    from gpuscale.capture.programs.launch import Launch, Orders
    from gpuscale.capture.programs.scripts import module_program, script_program
    from gpuscale.capture.programs.signals import end_as, supervise
    from gpuscale.run.scripts.meanwhile import Meanwhile
    from gpuscale.run.store.folders import unused_folder

    program = (module_program if module else script_program)(name, own)
    folder, flags = unused_folder(out, "run"), _python_flags()
    meanwhile = Meanwhile(program, _load_the_analysis)
    with Launch(Orders(program, program.name, checkpoints=True)) as launch:

        def start(prepare: Callable[[], None]) -> "subprocess.Popen[bytes]":
            options: dict[str, Any] = {"close_fds": False, "preexec_fn": prepare}
            process = launch.start(arguments, _tell, os.environ, flags, **options)
            meanwhile.start()
            return process

        status = supervise(start, [*program.words, *arguments])
        # The program has ended, and its status stands whatever becomes of the report.
        with contextlib.suppress(OSError):
            try:
                digest, ending = meanwhile.digest(), launch.ending()
                if out and not ending.recorded.raw and (raised := ending.failure(status)):
                    from gpuscale.run.store.unrecorded import note_failure

                    note_failure(folder, program, raised, arguments)
                _report(ending, status, program, folder, digest, own, arguments)
            except GpuscaleError as problem:
                _say(f"gpuscale: {problem}")
            except (Exception, KeyboardInterrupt) as error:
                _say(f"gpuscale: The script has ended, but its report was not made: {error!r}")
    return end_as(status)


def _report(
    ending: "Ending",
    status: int,
    program: "Program",
    folder: Path,
    digest: str | None,
    own: tuple[str, ...],
    arguments: tuple[str, ...],
) -> None:
    if not ending.recorded.raw:
        raise GpuscaleError(ending.recorded.problem)
    from gpuscale.api.once import finished
    from gpuscale.render.progress import TerminalProgress

    what = {"script": str(program.file)} if program.file else {"module": program.name}
    facts = {"digest": digest, "script_args": arguments, "own": own, **what}
    run = finished(ending.recorded, folder, program.name, ending.failure(status), **facts)
    _say(f"\n{run.render()}")
    run._write_page(TerminalProgress())
