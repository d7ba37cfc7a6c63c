"""Replays a recorded graph on any number of workers: a small discrete-event simulation.

It keeps its own event heap because SimPy's processes cost several times more for each task.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuscale.analysis.replay.model import ReplayModel

ASSUMED_BANDWIDTH = 100e6
"""What Dask's scheduler assumes when it places a task."""
Step = Callable[[int], None]


@dataclass(frozen=True)
class Outcome:
    seconds: float
    waited: dict[str, float]
    """Seconds that tasks spent in `storage` and `blocked`, queueing included."""


class _Clock:
    """The event heap, and cores that are shared equally among all that want one."""

    def __init__(self, cores: float) -> None:
        self.now = self.served = 0.0
        self.cores = cores
        self.events: list[tuple[float, int, Step, int]] = []
        self.on_core: list[tuple[float, int, Step, int]] = []
        self.order = itertools.count()
        self.free_at: dict[object, float] = {}

    def at(self, time: float, step: Step, task: int) -> None:
        heapq.heappush(self.events, (time, next(self.order), step, task))

    def compute(self, seconds: float, step: Step, task: int) -> None:
        heapq.heappush(self.on_core, (self.served + seconds, next(self.order), step, task))

    def queue(self, resource: object, seconds: float) -> float:
        """When a first-come, first-served resource would finish `seconds` more of work."""
        done = self.free_at[resource] = max(self.free_at.get(resource, 0.0), self.now) + seconds
        return done

    def run(self) -> None:
        events, on_core = self.events, self.on_core
        while events or on_core:
            speed = min(1.0, self.cores / len(on_core)) if on_core else 0.0
            time = self.now + (on_core[0][0] - self.served) / speed if on_core else math.inf
            if events and events[0][0] <= time:
                time, _, step, task = heapq.heappop(events)
            else:
                _, _, step, task = heapq.heappop(on_core)
            self.served += (time - self.now) * speed
            self.now = time
            step(task)


class _Cluster:
    """A task is scheduled, placed, fetches its inputs, takes a slot, sets up, reads, waits, computes."""

    def __init__(self, model: ReplayModel, workers: int) -> None:
        self.model, self.workers = model, workers
        self.clock = _Clock(model.cores)
        count = len(model.cpu)
        self.cpu = (model.cpu + model.decode + model.packing + model.gap * model.weight).tolist()
        self.waits = {"storage": model.storage.tolist(), "blocked": model.blocked.tolist()}
        self.spill, self.nbytes = model.spill.tolist(), model.nbytes.tolist()
        self.weight = model.weight.tolist()
        crossing = (1 - 1 / workers) / (1 - 1 / model.workers) if model.workers > 1 else 0.0
        own_links = 1.0 if model.link.shared else model.workers / workers
        self.shuffle = (model.shuffle * crossing * own_links).tolist()
        self.estimate = (model.storage + model.blocked + self.cpu).tolist()
        moved = (model.rank >= 0) & (workers != model.workers)
        homes = np.where(moved, model.rank, model.home)
        self.worker = np.where(homes < 0, -1, homes % workers).tolist()
        self.missing = [len(inputs) + 1 for inputs in model.inputs]
        self.dependents: list[list[int]] = [[] for _ in range(count)]
        for task, inputs in enumerate(model.inputs):
            for each in inputs:
                self.dependents[each].append(task)
        self.copies: list[dict[int, float]] = [{} for _ in range(count)]
        self.unscheduled: list[int] = []
        self.scheduling = False
        self.roots: list[int] = []
        self.runnable: list[list[int]] = [[] for _ in range(workers)]
        self.free = [model.threads] * workers
        self.idle = deque(list(range(workers)) * model.threads)
        self.backlog = np.zeros(workers)
        self.setup_of = model.setup_of.tolist()
        self.set_up: set[tuple[int, int]] = set()
        self.waited = dict.fromkeys(self.waits, 0.0)

    def run(self) -> Outcome:
        model, clock = self.model, self.clock
        for tasks in np.split(np.arange(len(model.cpu)), np.flatnonzero(np.diff(model.epoch)) + 1):
            for task, delay in zip(tasks.tolist(), model.release[tasks].tolist(), strict=True):
                clock.at(clock.now + delay, self.unblock, task)
            clock.run()
        return Outcome(clock.now + sum(model.client.values()), self.waited)

    def unblock(self, task: int) -> None:
        self.missing[task] -= 1
        if not self.missing[task]:
            heapq.heappush(self.unscheduled, task)
            self.schedule()

    def schedule(self) -> None:
        if self.unscheduled and not self.scheduling:
            self.scheduling = True
            task = heapq.heappop(self.unscheduled)
            self.clock.compute(self.model.scheduler_cpu * self.weight[task], self.place, task)

    def place(self, task: int) -> None:
        self.scheduling = False
        self.schedule()
        if self.worker[task] < 0 and not self.model.inputs[task]:
            heapq.heappush(self.roots, task)
            while self.roots and self.idle:
                self.fill(self.idle.popleft())
            return
        if self.worker[task] < 0:
            local = {int(self.backlog.argmin()): 0.0}
            for each in self.model.inputs[task]:
                for worker in self.copies[each]:
                    local[worker] = local.get(worker, 0.0) + self.nbytes[each] + 1
            threads = self.model.threads
            self.worker[task] = min(
                local, key=lambda w: self.backlog[w] / threads - local[w] / ASSUMED_BANDWIDTH
            )
        self.backlog[self.worker[task]] += self.estimate[task]
        self.clock.at(self.fetch(task), self.enqueue, task)

    def fetch(self, task: int) -> float:
        """Start the transfers that a task needs, and return when the last will have arrived."""
        link, worker, arrival = self.model.link, self.worker[task], self.clock.now
        resource = "link" if link.shared else worker
        rate = link.shared_bytes_per_second if link.shared else link.bytes_per_second
        for each in self.model.inputs[task]:
            copies = self.copies[each]
            if worker not in copies:
                packed = self.clock.queue(("sender", self.worker[each]), link.message_seconds)
                carried = self.clock.queue(resource, self.nbytes[each] / rate)
                copies[worker] = max(packed, carried) + link.latency
            arrival = max(arrival, copies[worker])
        return arrival

    def enqueue(self, task: int) -> None:
        heapq.heappush(self.runnable[self.worker[task]], task)
        self.fill(self.worker[task])

    def fill(self, worker: int) -> None:
        """Give a free slot the earliest of this worker's own tasks and the unplaced roots."""
        own = self.runnable[worker]
        if not self.free[worker]:
            return
        if own and not (self.roots and self.roots[0] < own[0]):
            task = heapq.heappop(own)
        elif self.roots:
            task = heapq.heappop(self.roots)
            self.worker[task] = worker
            self.backlog[worker] += self.estimate[task]
        else:
            self.idle.append(worker)
            return
        self.free[worker] -= 1
        if (setup := self.setup_of[task]) < 0 or (setup, worker) in self.set_up:
            self.read(task)
        else:
            self.set_up.add((setup, worker))
            on_core, off_cpu = self.model.setups[setup]
            self.cpu[task] += on_core
            self.clock.at(self.clock.now + off_cpu, self.read, task)

    def read(self, task: int) -> None:
        self.wait("storage", task, self.read_done)

    def wait(self, name: str, task: int, step: Step) -> None:
        clock, seconds = self.clock, self.waits[name][task]
        done = clock.now + seconds
        if seconds and name in self.model.capacity:
            done = max(done, clock.queue(name, seconds / self.model.capacity[name]))
        self.waited[name] += done - clock.now
        if seconds:
            clock.at(done, step, task)
        else:
            step(task)

    def read_done(self, task: int) -> None:
        self.wait("blocked", task, self.compute)

    def compute(self, task: int) -> None:
        self.clock.compute(self.cpu[task], self.send, task)

    def send(self, task: int) -> None:
        clock = self.clock
        sent = clock.queue("link", self.shuffle[task]) if self.shuffle[task] else clock.now
        clock.at(sent + self.spill[task], self.finish, task)

    def finish(self, task: int) -> None:
        worker = self.worker[task]
        self.copies[task][worker] = self.clock.now
        self.backlog[worker] -= self.estimate[task]
        self.free[worker] += 1
        beside = (self.model.worker_cpu - self.model.gap) * self.weight[task]
        if beside > 0:  # The event loop's work, which holds a core but no slot.
            self.clock.compute(beside, lambda _: None, task)
        for dependent in self.dependents[task]:
            self.unblock(dependent)
        self.fill(worker)


def replay(model: ReplayModel, workers: int) -> Outcome:
    return _Cluster(model, workers).run()
