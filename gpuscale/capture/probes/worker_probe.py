"""The worker plugin: records tasks, calls, fetches, transfers, stacks, memory and device use."""

import contextlib
import math
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from time import monotonic, thread_time
from typing import Any

import psutil
from dask.utils import key_split
from distributed import WorkerPlugin

from gpuscale.capture.probes.cupti_activity import thread_id
from gpuscale.capture.probes.fusion import Part, fused_parts, name_of
from gpuscale.capture.probes.gpu_probe import GpuProbe
from gpuscale.capture.probes.hand_over import HandOver, host_memory, taken
from gpuscale.capture.probes.imported import module_files
from gpuscale.capture.probes.last_stack import LastStack
from gpuscale.capture.probes.memory_log import MemoryLog
from gpuscale.capture.probes.nvtx_ranges import Ranges
from gpuscale.capture.probes.opened_files import OpenedFiles
from gpuscale.capture.probes.patches import Patches
from gpuscale.capture.probes.sampler import Sampler
from gpuscale.capture.probes.scheduler_probe import Events
from gpuscale.capture.probes.threads import LoadLog, SchedStats, usable_cores
from gpuscale.capture.probes.ucx_log import own_lanes
from gpuscale.capture.probes.worker_internals import (
    awaits_inputs,
    error_of,
    extend_task_clock,
    fine_metrics,
    result_facts,
    results_held,
    root_task,
    tap_calls,
    tap_large_tasks,
    tap_sending,
    tap_spills,
    tap_tasks,
    tap_transfers,
    tasks_running,
    worker_shape,
)

CUPTI_SWITCH, OFF = "GPUSCALE_CUPTI", ("off", "0", "no", "false")
"""A variable of the client's environment, and the values with which CUPTI is left alone."""


def is_mark(label: Any) -> bool:
    """Whether a `context_meter` label is a region that the user marked."""
    return isinstance(label, str) and (label == "I/O" or label.startswith("gpuscale:"))


class TaskRun:
    """One execution of a task."""

    start = stop = cpu = core_wait = math.nan
    sync = 0.0
    seceded = math.inf

    def __init__(self, number: int, key: Any, marks: list[tuple[Any, ...]]) -> None:
        self.number, self.key, self.marks = number, key, marks

    @property
    def begun(self) -> bool:
        return not math.isnan(self.start)

    def row(self, nbytes: float) -> tuple[Any, ...]:
        """Until now, if it is still running."""
        stop = monotonic() if math.isnan(self.stop) else self.stop
        held = min(stop, self.seceded)  # A task that secedes gives up its slot.
        counters = (self.cpu, self.core_wait, self.sync) if held == stop else (0.0, 0.0, 0.0)
        return self.key, self.number, self.start, held, stop, *counters, nbytes

    def metered(self, label: Any, value: float, unit: str) -> None:
        if unit == "seconds" and is_mark(label):
            now = monotonic()
            self.marks.append((self.number, label, now - value, now))


class WorkerProbe(WorkerPlugin):
    """Records from `setup` until `collect` or `teardown`, on the worker's monotonic clock.

    Ctrl-C reaches a client's own workers too. Those of the process `parent` ignore it meanwhile, so
    that their events can still be collected.
    """

    def __init__(
        self, label: str, parent: int | None = None, name: str = "", workers: int = 1
    ) -> None:
        self.label, self.parent, self.name, self.workers = label, parent, name, workers
        self.cupti = os.environ.get(CUPTI_SWITCH, "").strip().lower() not in OFF

    def setup(self, worker: Any) -> None:
        self.worker = worker
        self.events: Events | None = None
        self.stacks_sent = 0
        self.count = 0
        self.running: dict[Any, TaskRun] = {}
        self.fetching: dict[Any, float] = {}
        self.tasks: list[tuple[Any, ...]] = []
        self.calls: list[tuple[Any, ...]] = []
        self.launchers: list[tuple[int, int, float, float]] = []
        """On a GPU: (number, thread, start, stop) of each task, for the launches that it made."""
        self.fetches: list[tuple[Any, ...]] = []
        self.transfers: list[tuple[Any, ...]] = []
        self.stalls: list[tuple[Any, ...]] = []
        self.marks: list[tuple[Any, ...]] = []
        self.fusions: dict[str, list[Part]] = {}
        self.types: dict[type | None, set[str]] = {}
        """Of results, each with the names of the tasks that gave it."""
        self.paused_since: float | None = None
        self.began = monotonic()
        self.already_running: dict[Any, float | None] = dict.fromkeys(tasks_running(worker))
        """With the time at which each gave up its slot."""
        self.metrics_before = fine_metrics(worker)

        self.stats = SchedStats()
        self.load = LoadLog(self.stats, threading.get_native_id())
        self.load.tick(monotonic())
        self.memory = MemoryLog(self.stats)
        self.sampler = Sampler(self.stats, self.slow_tick, self.memory.read)
        self.patches = Patches()
        tap_tasks(worker, self.patches, self)
        tap_calls(worker, self.patches, self)
        tap_transfers(worker, self.patches, self.transfers)
        tap_sending(worker, self.patches, self.stalls)
        tap_spills(worker, self.patches, self.stalls, self.memory.moved)
        tap_large_tasks(self.patches, self.stalls)
        self.files = OpenedFiles(self.patches, self.sampler.active, worker.local_directory)
        self.gpu = GpuProbe(self.patches, self.stalls, self.sampler.active, self.cupti, self.memory)
        self._follow_memory()
        self.ranges = Ranges(wanted=self.gpu.cuda.library is not None)
        self.trial_range = self.ranges.begin(self.label)
        self.sampler.start()
        self.on_interrupt = None
        if os.getppid() == self.parent and threading.current_thread() is threading.main_thread():
            self.on_interrupt = signal.signal(signal.SIGINT, lambda *_: None)

    def _follow_memory(self) -> None:
        worker, memory = self.worker, self.memory
        limit = worker_shape(worker)[1]
        self.hand_over = HandOver(worker, self.name, self._take, limit, self.workers)
        self.patches.put_item(worker.handlers, self.name, self.hand_over.send)
        self.last_stack = LastStack(worker, self.name)
        memory.read(monotonic())
        for key, tier in results_held(worker):
            memory.arrived(key, *(facts := result_facts(worker, key)))
            if tier:
                memory.moved(key, f"spill-{tier}", facts[0])
        memory.stack_of, memory.on_change = self.sampler.intern, self.hand_over.memory_changed

    async def _leave(self) -> None:
        await self.hand_over.leave(self.collect)

    async def teardown(self, worker: Any) -> None:
        if worker.status.name == "closing":
            await self._leave()
        if self.on_interrupt is not None:
            signal.signal(signal.SIGINT, self.on_interrupt)
        self.sampler.stop()
        self.ranges.end(self.trial_range)
        self.gpu.close()
        self.hand_over.stopped = True
        self.memory.close()
        self.last_stack.close()
        self.stats.close()
        self.patches.undo()

    def slow_tick(self, now: float) -> None:
        self.load.not_helpers.add(self.sampler.thread.native_id)
        self.load.tick(now)
        self.gpu.tick()
        if self.worker.status.name == "closing":
            self.worker.loop.add_callback(self._leave)
        if self.worker.status.name == "paused":
            self.paused_since = self.paused_since or now
        elif self.paused_since:
            self.stalls.append(("paused", self.paused_since, now, 0))
            self.paused_since = None

    def transition(self, key: Any, start: str, finish: str, **kwargs: Any) -> None:
        if start == "executing" and self.already_running.get(key, 0) is None:
            self.already_running[key] = monotonic()
        if finish == "memory" != start:
            self.memory.arrived(key, *result_facts(self.worker, key))
        elif start == "memory" != finish:
            self.memory.released(key)
        if finish == "waiting":
            if awaits_inputs(self.worker, key):
                self.fetching[key] = monotonic()
        elif start == "waiting":
            if key in self.fetching:
                self.fetches.append((key, self.fetching.pop(key), monotonic()))
        elif finish == "long-running" and key in self.running:
            self.running[key].seceded = monotonic()

    def task_begins(self, key: Any) -> TaskRun:
        task = self.running[key] = TaskRun(self.count, key, self.marks)
        self.count += 1
        if (name := name_of(key)) not in self.fusions and (parts := fused_parts(self.worker, key)):
            self.fusions[name] = parts
        if (root := root_task(self.worker, key)) is not None:
            self.files.search(task.number, key_split(key), root)
        return task

    def run_task(self, task: TaskRun, function: Callable[[], Any]) -> Any:
        """Runs in the task's own thread."""
        ident, thread = threading.get_ident(), threading.get_native_id()
        self.load.not_helpers.add(thread)
        task_range = self.ranges.begin(key_split(task.key)) if self.ranges.nvtx else None
        cpu, wait = self.stats.read(thread)
        exact_cpu = thread_time()
        self.memory.read(monotonic())
        task.start = monotonic()
        self.sampler.active[ident] = (task.number, thread, task.start, cpu, wait)
        try:
            with self.gpu.watching():
                message = function()
        finally:
            del self.sampler.active[ident]
            task.cpu = thread_time() - exact_cpu
            task.core_wait = self.stats.read(thread)[1] - wait
            task.stop = returned = monotonic()
        if self.gpu.recording:
            self.launchers.append((task.number, thread_id(), task.start, task.stop))
            if self.gpu.cuda.has_context():
                self.gpu.task_ended()
        elif self.gpu.cuda.has_context():
            self.gpu.cuda.synchronize()
            task.sync = monotonic() - task.stop
            task.stop += task.sync
            extend_task_clock(message, task.sync)
            self.gpu.task_ended()
        self.memory.read(returned)
        if error := error_of(message):
            self.memory.failed(task.number, returned, error)
        self.ranges.end(task_range)
        return message

    @contextlib.contextmanager
    def calling(self, actor: Any, method: str) -> Iterator[None]:
        """On the event loop, around work that is no task. Any thread but a task's may do it."""
        number, start, before = self.count, monotonic(), list(self.load.totals)
        self.count += 1
        ident, sampler = threading.get_ident(), self.sampler
        if first := ident not in sampler.active:  # Of calls that overlap, only one is sampled.
            sampler.delegating = ident
            sampler.active[ident] = (number, self.load.loop_thread, start, math.nan, math.nan)
        try:
            yield
        finally:
            if first:
                del sampler.active[ident]
            grown = [now - then for now, then in zip(self.load.totals, before, strict=True)]
            cpu, wait = sum(grown[::2]), sum(grown[1::2])
            self.calls.append((actor, method, number, start, monotonic(), cpu, wait))

    def task_ends(self, task: TaskRun, seconds: float, nbytes: int | None, kind: Any) -> None:
        self.running.pop(task.key, None)
        self.types.setdefault(kind, set()).add(name_of(task.key))
        if not task.begun:  # A coroutine, or a task in a process pool.
            task.stop = monotonic()
            task.start = task.stop - seconds
        self.tasks.append(task.row(math.nan if nbytes is None else nbytes))

    def collect(self) -> Events:
        """Stop, and return what the scheduler does not have yet."""
        self.events = self.events or self._stop()
        return self.events

    def _stacks(self, since: int, calls: bool) -> dict[str, Any]:
        sampler = self.sampler
        until = self.stacks_sent = len(sampler.seen)
        return {
            "stacks": sampler.stacks(since, calls)[: until - since],
            "sites": sampler.sites(since)[: until - since],
            "functions": sampler.functions(since)[: until - since],
        }

    def _take(self, hurried: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        """The rows of each log, which is then empty; and the other events so far."""
        rest, sampler, memory, gpu = self._state(), self.sampler, self.memory, self.gpu
        whole: dict[str, Any] = {
            "memory": memory.rows,
            "moves": memory.moves,
            "refusals": memory.refusals,
            "samples": sampler.samples,
            "part_samples": sampler.part_samples,
            "load": self.load.rows,
            "part_ends": gpu.parts,
            "telemetry": gpu.telemetry.rows if gpu.telemetry else [],
        }
        for name in ("tasks", "calls", "launchers", "fetches", "transfers", "stalls", "marks"):
            whole[name] = getattr(self, name)
        logs = {name: taken(log) for name, log in whole.items()}
        # After the logs, so that they have every stack and part to which those refer.
        logs |= self._stacks(self.stacks_sent, calls=not hurried)
        return logs, rest | {"parts": list(sampler.parts)}

    def _state(self) -> dict[str, Any]:
        now = monotonic()
        threads, memory_limit = worker_shape(self.worker)
        info = {
            "threads": threads,
            "memory_limit": memory_limit,
            "host_memory_bytes": host_memory(),
            "host": socket.gethostname(),
            "pid": os.getpid(),
            **self.gpu.info(),
        }
        going = {
            "tasks": [task.row(math.nan) for task in self.running.values() if task.begun],
            "fetches": [(key, start, now) for key, start in self.fetching.items()],
            "stalls": [("paused", self.paused_since, now, 0)] * bool(self.paused_since),
        }
        changes = (
            (*name, value - self.metrics_before.get(name, 0.0))
            for name, value in fine_metrics(self.worker).items()
        )
        return {
            "info": info,
            "metrics": [row for row in changes if row[-1]],
            "free_memory": psutil.virtual_memory().available,
            "going_on": going,
            "types": {f"{t.__module__}.{t.__name__}": by for t, by in self.types.items() if t},
            "already_running": [
                (k, self.began, end or now) for k, end in self.already_running.items()
            ],
            "fusions": self.fusions,
        }

    def _stop(self) -> Events:
        self.sampler.stop()
        self.hand_over.stopped = True
        self.load.tick(monotonic())
        self.memory.read(monotonic())
        self.gpu.stop()
        self.stacks_sent = len(self.sampler.seen)
        logs, rest = self._take(hurried=False)
        rest["info"] |= {"cores": usable_cores(), "ucx_lanes": own_lanes()}
        rest |= {
            **self._stacks(0, calls=True),  # In place of those that were named in a hurry.
            "unfinished": list(self.running),
            "device": self.gpu.records,
            "opened": self.files.rows(),
            "modules": module_files(),
            "footers": self.files.footers(),
        }
        return self.hand_over.packed(logs, rest)


def collect_worker(name: str, dask_worker: Any) -> Events | None:
    probe = dask_worker.plugins.get(name)
    return probe.collect() if probe else None
