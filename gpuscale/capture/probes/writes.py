"""Notes what a process does to files and databases, so that a sweep knows what it would repeat.

It listens to Python's audit events, which every way of opening, moving or deleting a file from
Python raises. Such a listener cannot be removed: a process gets one, which is idle between watches.
"""

import contextlib
import itertools
import json
import os
import re
import stat
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from typing import Any

from gpuscale.capture.probes.library_calls import LibraryCalls

MOST_READS = 100_000
DATA_SUFFIX = re.compile(
    r"\.(parquet|parq|pq|orc|arrow|feather|csv|tsv|jsonl?|npy|nc4?|h5|hdf5)(\.(gz|bz2|xz|zst))?$",
    re.I,
)
_CODE = (".py", ".pyc", ".so")
_NOT_THE_JOBS = re.compile(r"^/(proc|sys|dev(?!/shm))/|/(__pycache__|dask-\w+-space[^/]*)(/|$)")
_CACHES = ("~/.cache", "~/.cupy", "~/.nv", "~/.triton", "~/.config/matplotlib")
_FILE_EVENTS = {
    "os.remove": ("delete", 1),
    "os.rmdir": ("delete", 1),
    "shutil.rmtree": ("delete", 1),
    "tempfile.mkdtemp": ("delete", None),  # What is made in it is as new as in an emptied folder.
    "os.truncate": ("create", None),
    "sqlite3.connect": ("database", None),
}
"""By audit event: what it does to its first argument, and the place of its `dir_fd`."""

Stamp = tuple[int, int, float, bool]
"""Size, time of the last write in ns, time of the last change of any kind, and whether it is a folder."""
Row = tuple[float, str, str, Stamp | None]
"""When, what was about to be done, to which path, and how that was until then."""


def stamp_of(path: str) -> Stamp | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime, stat.S_ISDIR(found.st_mode)


def is_data(path: str) -> bool:
    return bool(DATA_SUFFIX.search(path)) or ".zarr/" in path


def _caches() -> list[str]:
    folders = filter(None, (os.environ.get("XDG_CACHE_HOME"), *_CACHES))
    return [os.path.join(os.path.realpath(os.path.expanduser(each)), "") for each in folders]


def rows_of_the_job(rows: Iterable[Row]) -> list[Row]:
    """Those outside the system's folders, caches, Dask's and gpuscale's own."""
    others = (os.path.join(os.path.realpath(tempfile.gettempdir()), "gpuscale-"), *_caches())
    return [row for row in rows if not (_NOT_THE_JOBS.search(row[2]) or row[2].startswith(others))]


def stamps_after(rows: Iterable[Sequence[Any]]) -> dict[str, Stamp | None]:
    """Of the paths in these rows, and of the data files beside those that were made."""
    paths, folders = set(), set()
    for _, action, path, _ in rows:
        paths.add(path)
        folders.update([os.path.dirname(path)] * (action == "create" and is_data(path)))
    for folder in folders:
        with contextlib.suppress(OSError):
            paths.update(filter(is_data, (os.path.join(folder, n) for n in os.listdir(folder))))
    return {path: stamp_of(path) for path in paths}


def _opened_to(flags: int) -> str:
    if not flags & (os.O_WRONLY | os.O_RDWR):
        return "read"
    if flags & (os.O_TRUNC | os.O_EXCL):
        return "create"
    return "append" if flags & os.O_APPEND else "update"


def _within(folder: int | None, name: Any) -> str:
    """`folder` is a call's `dir_fd`."""
    parent = os.readlink(f"/proc/self/fd/{folder}") if folder is not None and folder >= 0 else ""
    return os.path.join(parent, os.fsdecode(name))


def _leaves_the_folder(event: str, name: Any, folder: int | None) -> bool:
    """An event comes before its call. `os.removedirs` ends with one that fails, on a folder in use."""
    if event not in ("os.remove", "os.rmdir"):
        return False
    if not ((stamp := stamp_of(path := _within(folder, name))) and stamp[3]):
        return False
    with os.scandir(path) as entries:
        return event == "os.remove" or any(entries)


def _watches() -> list["WriteWatch"]:
    """Each recording brings its own copy of this module, so the process's list is kept in `sys`."""
    if (watches := vars(sys).get("_gpuscale_write_watches")) is None:
        watches = vars(sys)["_gpuscale_write_watches"] = []
        heard = frozenset({"open", "os.rename", "import", *_FILE_EVENTS})

        def listen(event: str, arguments: tuple[Any, ...]) -> None:
            if event in heard:
                for watch in watches:
                    with contextlib.suppress(Exception):  # An error here would be the job's.
                        watch.hear(event, arguments)

        sys.addaudithook(listen)
    return watches


class WriteWatch:
    """Rows go to the file `log` at once, and so outlast a crash; without one, to `rows`.

    Without `taps`, no library is changed, and what those in C read is not seen.
    """

    def __init__(self, log: str | None, scratch: Iterable[str], taps: bool = True) -> None:
        self.log, self.libraries = log, LibraryCalls(self._library_call)
        if not taps:
            self.libraries.waiting = set()
        self.rows: list[Row] = []
        self.seen: set[tuple[str, str]] = set()
        libraries = (os.path.join(each, "lib") for each in (sys.prefix, sys.base_prefix))
        folders = filter(None, (*scratch, *libraries, *_caches(), os.path.dirname(log or "")))
        self.not_data = tuple(os.path.join(os.path.realpath(each), "") for each in folders)

    def start(self) -> None:
        self.libraries.tap_imported()
        _watches().append(self)

    def stop(self) -> None:
        _watches().remove(self)
        self.libraries.patches.undo()

    def _note(self, action: str, subject: str, stamp: Stamp | None) -> None:
        self.seen.add((action, subject))
        row = (time.time(), action, subject, stamp)
        if self.log is None:
            self.rows.append(row)
        else:
            file = os.open(self.log, os.O_WRONLY | os.O_APPEND)
            try:
                os.write(file, json.dumps(row).encode() + b"\n")
            finally:
                os.close(file)

    def _file(self, action: str, name: Any, folder: int | None = None) -> None:
        if isinstance(name, int) or name == self.log or not (name := os.fsdecode(name)):
            return
        if action == "read" and (name.endswith(_CODE) or len(self.seen) > MOST_READS):
            return
        if action == "database":
            name = name.removeprefix("file:").partition("?")[0]
        name = _within(folder, name)
        if action in ("delete", "move"):  # These act on a link, and not on what it leads to.
            parent, last = os.path.split(os.path.abspath(name))
            path = os.path.join(os.path.realpath(parent), last)
        else:
            path = os.path.realpath(name)
        if not ((action, path) in self.seen or path.startswith(self.not_data)):
            stamp = stamp_of(path)
            if not (_NOT_THE_JOBS.search(path) or (action == "read" and (not stamp or stamp[3]))):
                self._note(action, path, stamp)

    def _library_call(self, action: str, subject: str) -> None:
        if (action, subject) in self.seen:
            return
        if action in ("statement", "upload"):
            self._note(action, subject, None)
        elif os.path.isdir(subject):  # A dataset.
            self.seen.add((action, subject))
            files = (os.path.join(at, name) for at, _, names in os.walk(subject) for name in names)
            for file in itertools.islice(files, MOST_READS):
                self._file(action, file)
        else:
            self._file(action, subject)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import":
            self.libraries.importing(arguments[0])
        elif event == "open":
            self._file(_opened_to(arguments[2]), arguments[0])
        elif event == "os.rename":
            self._file("move", arguments[0], arguments[2])
            self._file("create", arguments[1], arguments[3])
        else:
            action, folder = _FILE_EVENTS[event]
            within = arguments[folder] if folder else None
            if not _leaves_the_folder(event, arguments[0], within):
                self._file(action, arguments[0], within)
