"""Copies of a checkout's untracked files, which a revision gets in place of the user's own.

Python can refuse a write through a link, but a library in C or another program cannot be stopped.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dask.utils import format_bytes

from gpuscale.capture.probes.writes import Stamp, stamp_of
from gpuscale.core.errors import InputError
from gpuscale.run.sweep.side_effects import CLOCK_TICK

_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")


class Untracked:
    """The copies are in `folder`. `mirrored` gives the revision's path for one of the checkout."""

    def __init__(self, root: Path, folder: Path, mirrored: Callable[[Path], Path]) -> None:
        self.root, self.folder, self.mirrored = root, folder, mirrored
        self.stamps: dict[Path, Stamp | None] = {}
        """By original: how its copy was when it was made."""

    def of(self, path: Path) -> Path:
        return self.folder / path.relative_to(self.root)

    def _enters(self, path: Path) -> bool:
        """Not Python's environments, nor the mirror, which may be in the checkout."""
        apart = path == self.folder.parent or any(os.path.exists(path / n) for n in _ENVIRONMENTS)
        return not (apart or path.is_symlink()) and path.is_dir() and os.access(path, os.R_OK)

    def _leaves(self, path: Path) -> Iterator[Path]:
        if self._enters(path):
            self.of(path).mkdir(parents=True, exist_ok=True)
            for each in path.iterdir():
                yield from self._leaves(each)
        else:
            yield path

    def _target(self, path: Path) -> Path:
        """A link to another file of the checkout leads to the revision's view of that."""
        real = Path(os.path.realpath(path))
        return self.mirrored(real) if real != path and real.is_relative_to(self.root) else path

    def copy(self, entries: Sequence[Path]) -> None:
        """Raises InputError if they would take over a quarter of the free temporary space."""
        leaves = {entry: list(self._leaves(entry)) for entry in entries}
        sizes = {entry: sum(map(_bytes_at_risk, paths)) for entry, paths in leaves.items()}
        if (size := sum(sizes.values())) > shutil.disk_usage(self.folder.parent).free // 4:
            largest = max(sizes, key=sizes.__getitem__).relative_to(self.root)
            raise InputError(
                f"The revision gets copies of the untracked files, and their {format_bytes(size)} "
                f"is over a quarter of the free temporary space. The largest is {largest}. Move it "
                "out of the checkout and link to it, or set TMPDIR to a larger disk."
            )
        for path in (path for paths in leaves.values() for path in paths):
            (copy := self.of(path)).parent.mkdir(parents=True, exist_ok=True)
            if _at_risk(path):
                with contextlib.suppress(FileNotFoundError):
                    self.stamps[path] = stamp_of(str(shutil.copy2(path, copy)))
            else:
                copy.symlink_to(self._target(path))
        time.sleep(4 * CLOCK_TICK)  # Or the next trial would seem to have written them.

    @property
    def on_another_disk(self) -> bool:
        return bool(self.stamps) and self.folder.stat().st_dev != self.root.stat().st_dev

    def link_the_unchanged(self) -> None:
        """After a trial, which has shown that the revision leaves them alone."""
        for path, stamp in self.stamps.items():
            if stamp_of(str(copy := self.of(path))) == stamp:
                copy.unlink()
                copy.symlink_to(path)


def _at_risk(path: Path) -> bool:
    return not path.is_symlink() and os.path.isfile(path) and os.access(path, os.R_OK | os.W_OK)


def _bytes_at_risk(path: Path) -> int:
    return stamp[0] if _at_risk(path) and (stamp := stamp_of(str(path))) else 0
