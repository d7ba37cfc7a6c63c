"""The data files and databases under a folder."""

import contextlib
import itertools
import os
import re
from collections import deque
from collections.abc import Iterator

from gpuscale.capture.probes.writes import Stamp, is_data, stamp_of

MOST_ENTRIES = 20_000
"""Of the working directory, nearest first."""
DATABASE = re.compile(r"\.(db|sqlite3?|duckdb|ddb)$", re.I)


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    queue = deque([folder])
    while queue:
        with contextlib.suppress(OSError), os.scandir(queue.popleft()) as listing:
            for entry in (each for each in listing if not each.name.startswith(".")):
                yield entry
                apart = (os.path.join(entry.path, name) for name in ("run.json", "pyvenv.cfg"))
                if entry.is_dir(follow_symlinks=False) and not any(map(os.path.exists, apart)):
                    queue.append(entry.path)


def data_files(folder: str) -> dict[str, Stamp | None]:
    """Compared before and after, they show what libraries in C and other programs did there."""
    paths = (each.path for each in itertools.islice(_entries(folder), MOST_ENTRIES))
    return {path: stamp_of(path) for path in paths if is_data(path) or DATABASE.search(path)}
