"""What every reader has."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from gpuscale.capacity.logs.log import Log


class Reader(ABC):
    def __init__(self, log: Log) -> None:
        self.log = log

    @abstractmethod
    def feed(self, block: str) -> None:
        """The next lines of the file. Those of other formats are passed over."""

    def finish(self) -> None:  # noqa: B027
        """The file has ended. Most readers hold nothing back, and have nothing to do."""


def under_headers(block: str, header: re.Pattern[str]) -> Iterator[tuple[str | None, list[str]]]:
    """Each header that differs from the one before, with its lines. The first has None for one.

    `header` matches a part of such a line. Logs repeat theirs, some before every row.
    """
    current, lines, start = None, list[str](), 0
    while found := header.search(block, start):
        begin, end = block.rfind("\n", 0, found.start()) + 1, block.index("\n", found.start())
        lines += block[start:begin].split("\n")[:-1]
        if block[begin:end] != current:
            yield current, lines
            current, lines = block[begin:end], []
        else:
            lines.append("\f")
        start = end + 1
    yield current, lines + block[start:].split("\n")[:-1]
