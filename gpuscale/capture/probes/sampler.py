"""Samples the stacks of running tasks from a background thread."""

import contextlib
import dis
import functools
import random
import re
import sys
import threading
from array import array
from collections.abc import Callable
from time import monotonic
from types import CodeType, FrameType

from gpuscale.capture.probes.frame_guard import FrameGuard
from gpuscale.capture.probes.fusion import RUNS_PARTS, name_of
from gpuscale.capture.probes.hidden_thread import HiddenThread
from gpuscale.capture.probes.threads import SchedStats

INTERVAL = 0.005
SLOW_INTERVAL = 0.05
TAPS = ("gpuscale.capture.probes.library_calls", "gpuscale.capture.probes.gpu_memory")
"""Their frames would stand between a job's function and the reader or allocator that it calls."""
WAITS = re.compile(
    r"(threading|selectors|queue|asyncio|concurrent|multiprocessing|gpuscale\.capture"
    r"|distributed\.(profile|process|threadpoolexecutor|_concurrent_futures_thread))(\.|$)"
)
"""A thread whose innermost frame is in one of these modules has nothing of the job's to do."""
NEVER_THE_USERS = sys.stdlib_module_names | {"dask", "distributed", "toolz", "tornado"}
BY_VALUE = "<dynamic-code>"
"""What cloudpickle puts in place of a function's file. Its module's `__file__` stays, if there is one."""

Signature = tuple[object, ...]
Site = tuple[int, int, str, str, Signature | None]
"""A frame's depth in its stack, its line, module and file; and its signature if it came by value."""


def signature(code: CodeType) -> Signature:
    """What tells a function from those of other cells, which all begin at line 1."""
    return code.co_name, code.co_firstlineno, code.co_names, code.co_varnames


def line_at(code: CodeType, offset: int) -> int:
    """A function that is being entered is at its first statement, and not at its `def`."""
    lines = [line for _, stop, line in code.co_lines() if line and stop > offset]
    entered = not code.co_name.startswith("<") and lines[:1] == [code.co_firstlineno]
    later = (line for line in lines if not entered or line > code.co_firstlineno)
    return next(later, code.co_firstlineno)


def callee(code: CodeType, offset: int) -> str:
    """The name being called at a bytecode offset, as C functions have no frame; or `<loop>` at a turn."""
    before = [each for each in dis.get_instructions(code) if each.offset <= offset]
    if before and "JUMP_BACKWARD" in before[-1].opname:
        return "<loop>"
    if not before or "CALL" not in before[-1].opname or before[-1].positions is None:
        return ""
    call = before[-1].positions
    for each in reversed(before):
        at = each.positions
        if (
            each.opname.startswith("LOAD_")
            and isinstance(each.argval, str)
            and at is not None
            and (at.lineno, at.col_offset) == (call.lineno, call.col_offset)
        ):
            return each.argval
    return ""


class Sampler:
    """Samples the threads in `active` about every 5 ms, and calls `slow_tick` every 50 ms.

    `active` maps a thread's ident to (task number, native id, start, cpu at start, wait at start).
    `read_memory` is called with the time of each sample, and says whether memory has changed.
    """

    def __init__(
        self,
        stats: SchedStats,
        slow_tick: Callable[[float], None] | None = None,
        read_memory: Callable[[float], bool] = lambda _: False,
    ) -> None:
        self.stats = stats
        self.slow_tick, self.read_memory = slow_tick, read_memory
        self.interning = threading.RLock()
        self.active: dict[int, tuple[int, int, float, float, float]] = {}
        self.delegating: int | None = None
        """An active thread for which, while it waits, any other that works is sampled."""
        self.choice = random.Random(0).choice
        self.samples = array("d")
        self.seen: list[list[tuple[str, CodeType, int]]] = []
        """By stack: each frame's module, code and offset, innermost first.

        It keeps the code alive, so that its ids stay its own. Making text of it waits until the end.
        """
        self.files: dict[int, str] = {}
        """By the id of code that came by value: its module's file, or nothing."""
        self.fusing: list[list[int]] = []
        """By stack: the depths of the frames that run the parts of a fused task."""
        self.part_samples = array("d")
        """(task, time, stack, number in `parts`) of the samples taken inside fused tasks."""
        self.parts: dict[tuple[str, ...], int] = {}
        """The names of the parts that were running, innermost first."""
        self.known: dict[tuple[int, ...], int] = {}
        self.called = functools.cache(callee)
        self.running = threading.Lock()
        self.guard: FrameGuard | None = None
        self.thread = HiddenThread(self.run)

    def stacks(self, since: int = 0, calls: bool = True) -> list[str]:
        """From the stack `since` on. To name the `calls` of C functions takes far longer."""
        called = self.called
        return [
            "".join(f"{module}:{code.co_name};" for module, code, _ in reversed(frames))
            + f":{called(*frames[0][1:]) if calls else ''}"
            for frames in self.seen[since:]
        ]

    def sites(self, since: int = 0) -> list[list[Site]]:
        """By stack: the frames that may be the user's. What called Dask's worker is no task's."""
        line, found = functools.cache(line_at), []
        for frames in self.seen[since:]:
            packages = [module.partition(".")[0] for module, _, _ in reversed(frames)]
            first = packages.index("distributed") if "distributed" in packages else 0
            found.append(
                [
                    (depth, line(code, offset), module, *self.origin(code))
                    for depth, (module, code, offset) in enumerate(reversed(frames))
                    if depth >= first and packages[depth] not in NEVER_THE_USERS
                ]
            )
        return found

    def origin(self, code: CodeType) -> tuple[str, Signature | None]:
        by_value = code.co_filename == BY_VALUE
        return (self.files[id(code)], signature(code)) if by_value else (code.co_filename, None)

    def functions(self, since: int = 0) -> list[list[tuple[str, int]]]:
        """By stack: the name and first line of each function, innermost first."""
        return [[(c.co_name, c.co_firstlineno) for _, c, _ in each] for each in self.seen[since:]]

    def start(self) -> None:
        self.guard = FrameGuard.install()
        self.running.acquire()
        self.thread.start()

    def stop(self) -> None:
        if self.guard:
            self.running.release()
            self.thread.join()
            self.guard.remove()
            self.guard = None

    def run(self) -> None:
        jitter = random.Random(0).random  # A fixed period would lock on to periodic tasks.
        pause, next_slow, idle = INTERVAL, 0.0, 0.0
        while not self.running.acquire(timeout=pause * (0.75 + jitter() / 2)):
            if self.active:
                pause, idle = self.sample(), 0.0
            else:  # An idle worker that wakes often slows the processes beside it.
                idle += pause
                self.read_memory(monotonic())
                pause = min(max(INTERVAL, idle / 4), 4 * INTERVAL)
            now = monotonic()
            if self.slow_tick and now >= next_slow:
                self.slow_tick(now)
                next_slow = now + SLOW_INTERVAL

    def sample(self) -> float:
        """Take one sample. Returns the next pause, which grows for long tasks whose memory is still."""
        active = list(self.active.items())
        youngest = 0.0
        with self.guard or contextlib.nullcontext():
            frames, now = sys._current_frames(), monotonic()
            for ident, (task, thread, start, cpu_before, wait_before) in active:
                if ident in frames:
                    cpu, wait = self.stats.read(thread)
                    if ident == self.delegating:
                        frames[ident] = self.working_for(ident, frames)
                    stack = self.intern(frames[ident])
                    self.locate(task, now, stack, frames[ident])
                    self.samples.extend((task, now, stack, cpu - cpu_before, wait - wait_before))
                    youngest = max(youngest, start)
            frames.clear()  # A frame would keep a finished task's data alive.
            if self.read_memory(now):
                return INTERVAL
        return min(max(INTERVAL, (now - youngest) / 50), 4 * INTERVAL)

    def working_for(self, ident: int, frames: dict[int, FrameType]) -> FrameType:
        working = [
            thread
            for thread, leaf in frames.items()
            if not WAITS.match(str(leaf.f_globals.get("__name__")))
        ]
        others = [thread for thread in working if thread not in self.active]
        return frames[self.choice(others) if others and ident not in working else ident]

    def locate(self, task: int, now: float, stack: int, leaf: FrameType) -> None:
        """Note which part of a fused task is running."""
        if depths := self.fusing[stack]:
            frames = [leaf]
            while len(frames) <= depths[-1] and frames[-1].f_back:
                frames.append(frames[-1].f_back)
            names = tuple(name_of(frames[depth].f_locals.get("key")) for depth in depths)
            part = self.parts.setdefault(names, len(self.parts))
            self.part_samples.extend((task, now, stack, part))

    def intern(self, leaf: FrameType) -> int:
        """Only a function's innermost offset counts, or each path of a recursion would be kept."""
        ids: list[int] = []
        frames, offsets = [], dict[int, int]()
        frame: FrameType | None = leaf
        while frame is not None:
            frames.append(frame)
            ids += (code := id(frame.f_code)), offsets.setdefault(code, frame.f_lasti)
            frame = frame.f_back
        if (number := self.known.get(key := tuple(ids))) is not None:
            return number
        with self.interning:  # A task's own thread notes the stack of a large allocation.
            number = len(self.seen)
            modules = (str(each.f_globals.get("__name__")) for each in frames)
            codes = [each.f_code for each in frames]
            for each in (each for each in frames if each.f_code.co_filename == BY_VALUE):
                self.files[id(each.f_code)] = str(each.f_globals.get("__file__") or "")
            seen = list(zip(modules, codes, ids[1::2], strict=True))
            self.seen.append([each for each in seen if each[0] not in TAPS])
            self.fusing.append([i for i, each in enumerate(codes) if each.co_name == RUNS_PARTS])
            self.known[key] = number
        return number
