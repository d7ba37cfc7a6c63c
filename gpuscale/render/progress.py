"""Progress on stderr, or as a bar in a notebook."""

import html
import sys
import time
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from gpuscale.core.progress import Progress
from gpuscale.core.sentences import (
    in_python,
)
from gpuscale.core.words import printable

LOG_SECONDS = 30
"""Between two lines about one trial, where there is no bar."""


class TerminalProgress(Progress):
    """A bar on a terminal, and a line for each trial in a log."""

    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.bar: Bar | None = None
        self.done = self.total = 0
        self.quiet_until = 0.0

    def begin(self, trials: int) -> None:
        self.done, self.total = 0, trials
        if self.console.is_terminal:
            label = TextColumn("{task.description}", markup=False)
            columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), label)
            self.bar = Bar(*columns, console=self.console, transient=True, refresh_per_second=1)
            self.task = self.bar.add_task("", total=trials)
            self.bar.start()

    def extend(self, trials: int) -> None:
        self.total += trials
        if self.bar:
            self.bar.update(self.task, total=self.total)

    def note(self, message: str) -> None:
        self.console.print(printable(message), soft_wrap=True)

    def advance(self, message: str, trials: int = 1) -> None:
        self.done += trials
        if self.bar:
            self.bar.update(self.task, completed=self.done, description=printable(message))
        else:
            self.quiet_until = 0.0
            self.note(f"[{self.done}/{self.total}] {message}")

    def within(self, message: str) -> None:
        if self.bar:
            self.bar.update(self.task, description=printable(message))
        elif time.monotonic() >= self.quiet_until:
            self.quiet_until = time.monotonic() + LOG_SECONDS
            self.note(f"  {message}")

    def end(self) -> None:
        if self.bar:
            self.bar.stop()
            self.bar = None


class NotebookProgress(Progress):
    """Plain HTML, so that it needs no widget extension."""

    def __init__(self) -> None:
        from IPython.display import display

        self.handle: Any = display({"text/plain": ""}, raw=True, display_id=True)
        self.done, self.total = 0, 1
        self.notes: list[str] = []

    def _show(self, message: str) -> None:
        lines = "".join(f"<div>{html.escape(line)}</div>" for line in self.notes)
        count = f"{self.done}/{self.total} {message}"
        bar = f'<progress value="{self.done}" max="{self.total}"></progress> {html.escape(count)}'
        self.handle.update({"text/html": lines + bar, "text/plain": count}, raw=True)

    def begin(self, trials: int) -> None:
        self.done, self.total = 0, trials

    def extend(self, trials: int) -> None:
        self.total += trials

    def note(self, message: str) -> None:
        self.notes.append(in_python(message))
        self._show("")

    def advance(self, message: str, trials: int = 1) -> None:
        self.done += trials
        self._show(message)

    def within(self, message: str) -> None:
        self._show(message)


def progress_here() -> Progress:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return NotebookProgress() if hasattr(shell, "kernel") else TerminalProgress()
