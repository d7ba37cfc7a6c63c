import sys
import threading
from typing import Any

import click

from gpuscale.cli import options
from gpuscale.model.errors import InputError


def _take_changes(session: Any, done: threading.Event) -> None:
    # Unbuffered: a thread that holds stdin's buffer at exit would abort the interpreter.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
        for line in typed:
            words = line.decode(errors="replace").split()
            if words in (["quit"], ["exit"], ["q"]):
                done.set()
                return
            try:
                session.set(**dict(map(options.assignment, words)))
            except InputError as error:
                click.echo(f"Not changed: {error}", err=True)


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
