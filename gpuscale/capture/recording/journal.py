"""Keeps a recording's logs on disk while the job runs, so that no process of the job grows with them."""

import contextlib
import io
import os
import pickle
import tempfile
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

CLIENT, SCHEDULER = "client", "scheduler"
"""With the workers' addresses, these are the sources of pieces."""


class Piece(NamedTuple):
    source: str
    number: int
    logs: bytes
    """A pickle of rows, by log."""


class Journal:
    """Its file is made when it is first needed, in `folder` or else in the temporary one."""

    def __init__(self, folder: str | None = None) -> None:
        self.folder, self.size = folder, 0
        self.path: str | None = None
        self.pieces: list[Piece] = []
        """Those that are not in the file's first `size` bytes."""

    def write(self) -> None:
        """If the disk is full, they stay in memory."""
        with contextlib.suppress(OSError):
            if not self.path:
                descriptor, self.path = tempfile.mkstemp(prefix="gpuscale-", dir=self.folder)
                os.close(descriptor)
            # A worker in this process would take a call of `open` for its task's.
            with io.BufferedWriter(io.FileIO(self.path, "r+")) as file:
                file.seek(self.size)
                pickle.dump(self.pieces, file)
                size = file.tell()
            self.size, self.pieces = size, []

    def _written(self) -> Iterator[Piece]:
        if self.path:
            with open(self.path, "rb") as file:
                while file.tell() < self.size:
                    yield from pickle.load(file)

    def read(self) -> tuple[dict[str, dict[str, Any]], dict[str, int]]:
        """By source: its logs, and of how many pieces they are. A piece may have been sent twice."""
        logs: dict[str, dict[str, Any]] = {}
        counts: dict[str, int] = {}
        for source, number, pickled in chain(self._written(), self.pieces):
            if number == counts.get(source, 0):
                counts[source], own = number + 1, logs.setdefault(source, {})
                for name, rows in pickle.loads(pickled).items():
                    own.setdefault(name, rows[:0]).extend(rows)
        return logs, counts

    def remove(self) -> None:
        if self.path:
            with contextlib.suppress(OSError):
                os.remove(self.path)
        self.path, self.size, self.pieces = None, 0, []
