import re
import sys
import threading
from typing import Any

import click

from gpuscale.cli import options
from gpuscale.model.errors import InputError

MOST_TYPED = 2000


def _assignments(line: str) -> list[str]:
    """Each begins at a `KEY=`, so that a value may hold spaces."""
    if len(line) > MOST_TYPED:
        raise InputError(f"A line may have up to {MOST_TYPED} characters.")
    starts = r"""\s+(?=\w+\s*=)(?=(?:[^'"]|'[^']*'|"[^"]*")*$)"""
    return [re.sub(r"\s*=\s*", "=", each, count=1) for each in re.split(starts, line) if each]


def _take_changes(session: Any, done: threading.Event) -> None:
    from gpuscale.render.words import printable

    # Unbuffered: a thread that holds stdin's buffer at exit would abort the interpreter.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
        for line in typed:
            text = line.decode(errors="replace").strip()
            if text.lower() in ("quit", "exit", "q"):
                done.set()
                return
            try:
                session.set(**dict(map(options.typed_assignment, _assignments(text))))
            except Exception as error:  # Whatever is typed, the next line is read.
                click.echo(f"Not changed: {printable(str(error))[:500]}", err=True)


@click.command("live")
@options.job_options
@options.cluster_options
@click.option("--max-rounds", type=click.IntRange(1), help="Stop after this many rounds.")
@options.format_option()
def command(config: str | None, max_rounds: int | None, form: str | None, **flags: Any) -> None:
    """Repeat a job on one cluster, and watch it in Dask's dashboard while you change it.

    Type workers=2, partition_size=64MiB or shuffle=tasks, then Enter; quit ends it.
    """
    from gpuscale.api import live
    from gpuscale.render.dashboard import round_line
    from gpuscale.render.words import printable

    done, shown = threading.Event(), 0
    with live(config=config, **options.overrides(flags)) as session:
        click.echo("Type workers=2, partition_size=64MiB, shuffle=tasks, or quit.", err=True)
        threading.Thread(target=_take_changes, args=(session, done), daemon=True).start()
        try:
            while not done.wait(0.1) and shown < (max_rounds or shown + 1):
                session.wait(0)  # Raises if the job has failed.
                if session.rounds > shown:
                    shown = session.rounds
                    click.echo(printable(round_line(session._record)), err=True)
        finally:
            options.emit(session, form)
