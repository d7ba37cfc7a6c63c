"""Dask's own performance report of one trial."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from distributed import performance_report


class DaskReport(contextlib.AbstractContextManager[None]):
    """The report is an extra, so a failure to make it is kept in `problem` and not raised."""

    def __init__(self, path: Path, client: Any) -> None:
        self.path, self.client, self.recording = path, client, contextlib.ExitStack()
        self.html: str | None = None
        self.problem: str | None = None

    @contextlib.contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            with self.client.as_current():
                yield
        except Exception as error:
            self.problem = f"{type(error).__name__}: {error}"

    def __enter__(self) -> None:
        with self._noting_problems():
            self.recording.enter_context(performance_report(str(self.path), mode="inline"))

    def __exit__(self, *error: object) -> None:
        with self._noting_problems():
            self.recording.close()
            if self.problem is None:
                self.html = self.path.read_text(encoding="utf-8")
