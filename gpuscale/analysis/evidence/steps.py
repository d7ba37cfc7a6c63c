"""A job as a series of steps: its computations, and the client's own work between them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Ints
from gpuscale.core.trace import NO_FRAME
from gpuscale.core.user_code import Frame, UserCode

NO_STEP = -1
AFTER = "after "
"""With the key of a computation, it makes the key of the client's work that follows."""
Place = tuple[str, int]


@dataclass(frozen=True)
class Step:
    key: str
    """The same in every trial of the job."""
    name: str
    places: tuple[Place, ...]
    """Its line, after those that called it. Empty if it has none."""
    start: float
    count: int = 1
    beside: int = NO_STEP
    """For the client's own work: the computation that it joins if it is too short to show."""


def _places(path: list[Frame]) -> tuple[Place, ...]:
    return tuple((frame.file, frame.line) for frame in path)


def _loops(path: list[Frame]) -> list[tuple[Place, ...]]:
    """The loops on a path, outermost first, each after the lines that called it."""
    return [
        (*_places(path[:depth]), (frame.file, int(line)))
        for depth, frame in enumerate(path)
        for line in frame.loops.split()
    ]


class Steps:
    """A span is a step. Otherwise a loop that computes repeatedly is one, or else each call."""

    def __init__(self, code: UserCode) -> None:
        self.code, self.sent = code, code.trace["submissions"]
        self.steps: list[Step] = []
        self.numbers: dict[str, int] = {}
        sites = self.sent.groupby(["frame", "site"], sort=False).agg(
            time=("time", "first"), call=("call", "first"), times=("time", "size")
        )
        rows = [(frame, *rest) for (frame, _), *rest in sites.itertuples()]
        repeated = (code.path(frame) for frame, *_, times in rows if times > 1)
        self.loops = {loop for path in repeated for loop in _loops(path)[-1:]}
        """Those that went round. One further out may have run only once."""
        by_frame = {}
        for frame, time, call, times in rows:
            key, name, places = self._identity(frame)
            number = by_frame[frame] = self._add(Step(key, name or call or "compute", places, time))
            step = self.steps[number]
            self.steps[number] = replace(step, count=max(step.count, times))
        self.of_submission: Ints = np.array([*map(by_frame.get, self.sent["frame"]), NO_STEP])
        """With a last entry for the submission -1."""

    def _identity(self, frame: int) -> tuple[str, str, tuple[Place, ...]]:
        """The key of the step that a frame would be in; its name, if that is known; its places."""
        path = self.code.path(frame)
        if path and path[-1].span:
            return f"span {path[-1].span}", path[-1].span, _places(path)
        if loop := next((each for each in _loops(path) if each in self.loops), None):
            return f"loop {loop}", "loop", loop
        return f"call {_places(path)}", "", _places(path)

    def _add(self, step: Step) -> int:
        if step.key not in self.numbers:
            self.numbers[step.key] = len(self.steps)
            self.steps.append(step)
        return self.numbers[step.key]

    def of_tasks(self, submission: Ints, frame: Ints, start: np.ndarray) -> Ints:
        """Work that was built in a span is the span's, wherever it was computed."""
        step = self.of_submission[submission]
        spanned = np.array([*(bool(each.span) for each in self.code.frames), False])[frame]
        for each in pd.unique(frame[spanned]):
            mine = frame == each
            step[mine] = self._add(Step(*self._identity(each), float(start[mine].min())))
        return step

    def of_client(self, segments: pd.DataFrame) -> Ints:
        """Between computations, waiting belongs to the last, and building graphs to the next."""
        sent = self.of_submission[:-1].tolist() or [NO_STEP]
        seen = np.searchsorted(self.sent["time"], segments["start"], "right")
        identities = {frame: self._identity(frame) for frame in segments["frame"].unique()}
        driving = {frame: _places(self.code.driving_path(frame)) for frame in identities}
        own_work: dict[int, Counter[tuple[Place, ...]]] = defaultdict(Counter)
        found = []
        columns = (segments[name] for name in ("start", "stop", "frame", "cause", "working"))
        for before, start, stop, frame, cause, working in zip(seen, *columns, strict=True):
            last, following = sent[max(before - 1, 0)], sent[min(before, len(sent) - 1)]
            key, name, places = identities[frame]
            if key in self.numbers and frame != NO_FRAME:
                number = self.numbers[key]
            elif key.startswith("span "):
                number = self._add(Step(key, name, places, start))
            elif not working:
                number = last
            elif cause == Cause.GRAPH or (last == following and 0 < before < len(sent)):
                number = following
            else:
                after = self.steps[last].key if before else ""
                number = self._add(Step(AFTER + after, "client", (), start, beside=following))
                own_work[number][driving[frame]] += stop - start
            found.append(number)
        for number, seconds in own_work.items():
            longest = seconds.most_common(1)[0][0]
            self.steps[number] = replace(self.steps[number], places=longest)
        return np.array(found, dtype=int)
