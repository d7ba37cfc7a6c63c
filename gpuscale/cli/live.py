import contextlib
import re
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click

from gpuscale.cli import options
from gpuscale.core.errors import InputError

MOST_TYPED = 2000
SETTLED_ROUNDS = 2
"""The first round after a change pays for it, so a setting's time is given after the second."""


def _say(text: str) -> None:
    from gpuscale.core.words import printable

    print(printable(text), file=sys.stderr, flush=True)  # A prompt replaces sys.stderr.


def _assignments(line: str) -> list[str]:
    """Each begins at a `KEY=`, so that a value may hold spaces."""
    if len(line) > MOST_TYPED:
        raise InputError(f"A line may have up to {MOST_TYPED} characters.")
    starts = r"""\s+(?=\w+\s*=)(?=(?:[^'"]|'[^']*'|"[^"]*")*$)"""
    return [re.sub(r"\s*=\s*", "=", each, count=1) for each in re.split(starts, line) if each]


def _take(session: Any, text: str) -> str | None:
    """Acts on a typed line. Returns the reply, or None if it ends the session."""
    if text.lower() in ("quit", "exit", "q"):
        return None
    if "=" not in text:
        return "Not changed. " * (text.lower() not in ("", "?", "help")) + session._loop.hint()
    try:
        changes = dict(map(options.typed_assignment, _assignments(text)))
        return f"Changed, from the next round: {session.set(**changes)._loop.chosen()}"
    except Exception as error:  # Whatever is typed, the next line is read.
        return f"Not changed: {str(error)[:500]}"


def _read_a_pipe(session: Any, done: threading.Event) -> None:
    # Unbuffered: a thread that holds stdin's buffer at exit would abort the interpreter.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
        for line in typed:
            if (reply := _take(session, line.decode(errors="replace").strip())) is None:
                return done.set()
            _say(reply)


def _news(session: Any, every_round: bool) -> Iterator[list[str]]:
    """At each step, what there is to say since the last."""
    from gpuscale.studies.live.view import round_line, setting_line

    shown, told = 0, set[int]()
    while True:
        session.wait(0)  # Raises if the job has failed.
        state = session._record
        rows = enumerate(state.tried)
        new = {n for n, row in rows if row.seconds and row.rounds >= SETTLED_ROUNDS} - told
        lines = [round_line(state)] * (every_round and state.rounds > shown)
        shown, told = state.rounds, told | new
        yield lines + [setting_line(state.tried[n]) for n in sorted(new)]


def _follow(session: Any, done: threading.Event, rounds: int | None, every_round: bool) -> None:
    for lines in _news(session, every_round):
        for line in lines:
            _say(line)
        if (rounds and session.rounds >= rounds and (lines or not every_round)) or done.wait(0.1):
            return


def _prompt(session: Any, done: threading.Event, follow: Callable[[], None]) -> None:
    """The rounds show in a bar under the prompt, and other lines scroll above it."""
    from concurrent.futures import ThreadPoolExecutor

    from prompt_toolkit import PromptSession
    from prompt_toolkit.patch_stdout import patch_stdout

    from gpuscale.core.words import printable
    from gpuscale.studies.live.view import status_line

    def redrawn(application: Any) -> None:
        if following.done() and not application.is_done:
            application.exit(exception=EOFError)

    with contextlib.redirect_stdout(sys.stderr), patch_stdout(), ThreadPoolExecutor(1) as pool:
        following = pool.submit(follow)
        prompt = PromptSession[str](
            "gpuscale> ",
            bottom_toolbar=lambda: printable(status_line(session._record)),
            refresh_interval=0.3,
        )
        prompt.app.after_render += redrawn
        try:
            with contextlib.suppress(EOFError):
                # A reply that is printed between two prompts may land on the second one's line.
                say = None
                while (reply := _take(session, prompt.prompt(pre_run=say).strip())) is not None:
                    say = partial(_say, reply)
        finally:
            done.set()
        following.result()


@click.command("live")
@options.job_options
@options.cluster_options
@click.option("--max-rounds", type=click.IntRange(1), help="Stop after this many rounds.")
@click.option("--metrics", metavar="[HOST:]PORT", help="Serve Prometheus metrics, on loopback.")
@options.format_option()
def command(config: str | None, max_rounds: int | None, form: str | None, **flags: Any) -> None:
    """Repeat a job on one cluster, and watch it in Dask's dashboard while you change it.

    Type a change, such as workers=2, then Enter. help lists others, and quit ends it.
    """
    from gpuscale.api.session import live

    done, typing = threading.Event(), sys.stdin.isatty() and sys.stderr.isatty()
    session = live(config=config, **options.overrides(flags))
    try:
        with session:
            _say(session._loop.hint())
            if typing:
                _prompt(session, done, lambda: _follow(session, done, max_rounds, False))
            else:
                threading.Thread(target=_read_a_pipe, args=(session, done), daemon=True).start()
                _follow(session, done, max_rounds, True)
    finally:
        options.emit(session, form)
