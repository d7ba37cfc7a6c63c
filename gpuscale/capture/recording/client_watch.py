"""Watches the client: where its thread is, what each line makes, and when graphs are sent.

It imports neither Dask nor NumPy, so it can start before a script that configures them.
"""

import math
import sys
import threading
from array import array
from collections.abc import Collection
from time import monotonic
from types import FrameType
from typing import Any, NamedTuple

from gpuscale.capture.probes.imported import module_files
from gpuscale.capture.probes.sampler import INTERVAL, SLOW_INTERVAL, Sampler
from gpuscale.capture.probes.threads import SchedStats
from gpuscale.capture.recording.call_tree import CallTree, Frame, StillFrame
from gpuscale.capture.recording.origins import Made, Origins
from gpuscale.core.sentinels import CLIENT, NO_FRAME


class Submission(NamedTuple):
    time: float
    frame: int
    call: str
    site: int
    nbytes: int


class ClientEvents(NamedTuple):
    """What a watch saw, as plain data that another process can be handed."""

    started: float
    stopped: float
    submissions: list[Submission]
    samples: "array[float]"
    stacks: list[str]
    moves: "array[float]"
    frames: dict[int, Frame]
    sources: dict[str, str]
    origins: Made
    packages: Collection[str]
    modules: dict[str, str]
    """The file of each module that the client has imported by name."""


def _imports_to_unpack(frame: FrameType | None) -> bool:
    importing = False
    while frame and not (importing and frame.f_code.co_name == "deserialize"):
        importing = importing or frame.f_code.co_name == "_find_and_load"
        frame = frame.f_back
    return frame is not None


class _LineSampler(Sampler):
    """Also notes when the thread moves to another line of the user's."""

    def __init__(self, tree: CallTree | None) -> None:
        super().__init__(SchedStats())
        self.tree, self.watched = tree, threading.get_ident()
        self.moves = array("d")
        """(time, frame), each halfway between two samples."""
        self.at, self.last = NO_FRAME, -math.inf
        self.working_since = monotonic()
        self.seen_at: list[StillFrame] = []
        self.delegating = self.watched

    def working_for(self, ident: int, frames: dict[int, FrameType]) -> FrameType:
        """While the thread waits, Dask's own may import a library to unpack a result, as for CuPy's."""
        leaf = frames[ident]
        own = self.tree.stack(leaf) if self.tree else ()
        self.seen_at = [StillFrame(f.f_code, f.f_lasti, f.f_lineno, f.f_globals) for f in own]
        if leaf.f_code.co_name != "wait":
            return leaf
        self.working_since = monotonic()
        return next(filter(_imports_to_unpack, frames.values()), leaf)

    def locate(self, task: int, now: float, stack: int, leaf: FrameType) -> None:
        self.last = now

    def sample(self) -> float:
        """Each sample takes the GIL from the client, so one that has worked for long gets fewer."""
        before = self.last
        super().sample()
        # Only now, with no frame held: reading a file's source lets the job run on.
        frame = self.tree.path_to(self.seen_at, self.watched)[0] if self.tree else NO_FRAME
        if frame != self.at:
            self.moves.extend(((before + self.last) / 2, frame))
        self.at, self.seen_at = frame, []
        return min(max(INTERVAL, self.last - self.working_since), SLOW_INTERVAL)


class ClientWatch:
    """Watches the thread that makes it. Without `lines`, none of the code is the user's."""

    def __init__(self, lines: bool = True, packages: Collection[str] = ()) -> None:
        self.lines, self.tree = lines, CallTree(packages)
        self.submissions: list[Submission] = []
        self.sent = 0
        """How many graphs were. A journal may have taken their `submissions`."""
        self.origins = Origins(self.tree, lambda: self.sent)
        self.sampler = _LineSampler(self.tree if lines else None)
        self.sites: dict[tuple[int, ...], int] = {}
        self.started = self.stopped = math.nan
        self.stopping = threading.Lock()

    @property
    def watching(self) -> bool:
        return math.isnan(self.stopped) and not math.isnan(self.started)

    def follow_dask(self) -> None:
        if self.lines and math.isnan(self.stopped):
            self.origins.install()

    def start(self) -> None:
        # Never "long-running": the client's short bursts between waits must still be seen.
        watched = (CLIENT, threading.get_native_id(), math.inf, 0.0, 0.0)
        self.sampler.active[threading.get_ident()] = watched
        # Files are opened now: the sampler would have to take the GIL again after each.
        self.sampler.stats.read(watched[1])
        if self.lines:
            self.tree.path_to(self.tree.stack(sys._getframe()), threading.get_ident())
        self.sampler.working_since = monotonic()
        self.sampler.start()
        self.started = monotonic()

    def stop(self) -> None:
        """Any thread may call it, and more than once. Dask is then as it was."""
        with self.stopping:
            if math.isnan(self.stopped):
                self.stopped = monotonic()
                self.sampler.stop()
                self.sampler.stats.close()
                self.origins.remove()

    def frame_here(self) -> int:
        """The user's line that led to this call."""
        if not (self.lines and math.isnan(self.stopped)):
            return NO_FRAME
        return self.tree.path_to(self.tree.stack(sys._getframe(1)), threading.get_ident())[0]

    def submitted(self, nbytes: int) -> None:
        if not math.isnan(self.stopped):  # A thread that outlives the job.
            return
        number, call, stack = NO_FRAME, "", []
        if self.lines:
            frame: FrameType | None = sys._getframe(1)
            number, call = self.tree.path_to(self.tree.stack(frame), threading.get_ident())
            if number == NO_FRAME and threading.get_ident() != self.sampler.watched:
                number = self.sampler.at  # A library's own thread sends it, as XGBoost's does.
            while frame is not None:
                stack += [id(frame.f_code), frame.f_lasti]
                frame = frame.f_back
        site = self.sites.setdefault(tuple(stack), len(self.sites))
        self.submissions.append(Submission(monotonic(), number, call, site, nbytes))
        self.sent += 1

    def where(self) -> tuple[str, int] | None:
        """The file and line at which the thread was last seen."""
        frame = self.tree.frames.get(self.sampler.at)
        return frame and (frame.file, frame.line)

    def forked(self) -> None:
        """In a child process, which has no sampler: leave Dask and Python as they were."""
        self.stopped, self.stopping = monotonic(), threading.Lock()
        self.origins.remove()
        if guard := self.sampler.guard:
            guard.forked()

    def logs(self) -> dict[str, Any]:
        """The fields of its events that grow with the job."""
        sampler = self.sampler
        return {"submissions": self.submissions, "samples": sampler.samples, "moves": sampler.moves}

    def events(self) -> ClientEvents:
        """Until now, if it has not stopped."""
        return ClientEvents(
            started=self.started,
            stopped=monotonic() if math.isnan(self.stopped) else self.stopped,
            **self.logs(),
            stacks=self.sampler.stacks(),
            frames=dict(self.tree.frames),
            sources=dict(self.tree.sources),
            origins=self.origins.made(),
            packages=self.tree.packages,
            modules={n: file for n, file in module_files().items() if not n.endswith("main__")},
        )
