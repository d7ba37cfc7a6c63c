"""Tells the user's frames from those of libraries, and gives each distinct one a number."""

import itertools
import linecache
import os
import sys
from threading import get_ident
from types import CodeType, FrameType
from typing import NamedTuple

from gpuscale.model.sentinels import NO_FRAME

_LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "")
    for folder in (
        os.path.dirname(os.__file__),
        os.path.dirname(os.path.dirname(__file__)),
        os.path.join(sys.prefix, "bin"),
    )
)
_LIBRARIES = ("dask", "distributed", "dask_cuda", "dask_cudf", "xarray")
"""Also when they are installed from a checkout."""
_EXAMPLES = os.path.join(os.path.dirname(os.path.dirname(__file__)), "shipped", "")


def is_users(file: str, module: str) -> bool:
    """Whether this is the user's own code: not Python's, gpuscale's or an installed package's."""
    if file.startswith(_EXAMPLES):
        return True
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    known = module.partition(".")[0] in _LIBRARIES or file.startswith(_LIBRARY_FOLDERS)
    return not (installed or known or file.startswith(("<frozen", "<string>")))


class Frame(NamedTuple):
    caller: int
    code: CodeType
    line: int
    callback: bool
    span: str


class CallTree:
    """Any thread may add to it. Adding a known frame costs a few dictionary look-ups."""

    def __init__(self) -> None:
        self.frames: dict[int, Frame] = {}
        self.sources: dict[str, str] = {}
        """Each file as it was when first seen."""
        self.spans: dict[int, str] = {}
        """The name of the span that each thread is in."""
        self.base: CodeType | None = None
        """The function that runs the job. Its callers are not part of the job."""
        self.users: dict[str, bool] = {}
        self.lines: dict[tuple[int, int], int] = {}
        """What `line_of` gives outside spans, by the id of a frame's code and its offset."""
        self._known: dict[tuple[object, ...], int] = {}
        self._numbers = itertools.count()

    def owns(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        if (own := self.users.get(file)) is None:
            own = is_users(file, str(frame.f_globals.get("__name__")))
            if own:
                linecache.checkcache(file)
                self.sources[file] = "".join(linecache.getlines(file))
                own = bool(self.sources[file]) or file == "<stdin>"  # Else it is generated code.
            self.users[file] = own
        return own

    def number(self, frame: FrameType, span: str, caller: int, callback: bool) -> int:
        key = (id(frame.f_code), frame.f_lasti, caller, callback, span)
        if (number := self._known.get(key)) is None:
            number = self._known[key] = next(self._numbers)
            line = frame.f_lineno or frame.f_code.co_firstlineno
            self.frames[number] = Frame(caller, frame.f_code, line, callback, span)
        return number

    def line_of(self, frame: FrameType) -> int:
        """A frame of the user's in this thread, without its callers."""
        if self.spans:
            return self.number(frame, self.spans.get(get_ident(), ""), NO_FRAME, False)
        if (number := self.lines.get(key := (id(frame.f_code), frame.f_lasti))) is None:
            number = self.lines[key] = self.number(frame, "", NO_FRAME, False)
        return number

    def path_to(self, leaf: FrameType | None, thread: int) -> tuple[int, str]:
        """The user's innermost frame with all its callers, and the function that it is calling."""
        frames = []
        while leaf is not None and leaf.f_code is not self.base:
            frames.append(leaf)
            leaf = leaf.f_back
        number, call, was_own, span = NO_FRAME, "", False, self.spans.get(thread, "")
        for frame in reversed(frames):
            if own := self.owns(frame):
                callback = number != NO_FRAME and not was_own
                number, call = self.number(frame, span, number, callback), ""
            elif was_own:
                call = frame.f_code.co_name
            was_own = own
        return number, call
