"""A queue of jobs before a pool of workers that a policy grows and shrinks."""

import math
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import numpy as np
import simpy

from gpuscale.capacity.autoscale.results import Policy, Service


@dataclass(frozen=True, eq=False)
class History:
    latency: np.ndarray
    times: np.ndarray
    paid: np.ndarray
    """Worker-seconds paid for up to each of `times`. A worker is paid for while it starts."""


class _Pool:
    def __init__(self, policy: Policy, service: Service, arrivals: np.ndarray, sizes: np.ndarray):
        self.env, self.policy, self.startup = simpy.Environment(), policy, service.startup_seconds
        self.arrivals, self.sizes = arrivals.tolist(), sizes.tolist()
        counts = sorted(service.seconds)
        every = np.arange(policy.ceiling + 1)
        self.seconds = np.interp(every, counts, [service.seconds[n] for n in counts]).tolist()
        self.latency = np.zeros(len(arrivals))
        self.queue: deque[int] = deque()
        self.starting: list[object] = []
        self.up, self.busy, self.left = policy.floor, 0, len(arrivals)
        self.recent: list[float] = []
        self.busy_seconds = self.busy_since = 0.0
        self.times, self.paid = [0.0], [0.0]

    def after(self, seconds: float, action: Callable[[Any], None], value: object) -> None:
        self.env.timeout(seconds, value).callbacks.append(lambda event: action(event.value))

    def arrive(self) -> Generator[simpy.Event, None, None]:
        for job, time in enumerate(self.arrivals):
            yield self.env.timeout(max(time - self.env.now, 0))
            self.queue.append(job)
            self.dispatch()

    def count_busy(self, change: int) -> None:
        self.busy_seconds += self.busy * (self.env.now - self.busy_since)
        self.busy, self.busy_since = self.busy + change, self.env.now

    def dispatch(self) -> None:
        while self.queue and self.busy < self.up:
            job = self.queue.popleft()
            self.count_busy(1)
            self.after(self.sizes[job] * self.seconds[self.busy], self.finish, job)

    def finish(self, job: int) -> None:
        self.latency[job] = seconds = self.env.now - self.arrivals[job]
        self.recent.append(seconds)
        self.left -= 1
        self.count_busy(-1)
        self.dispatch()

    def join(self, ticket: object) -> None:
        if ticket in self.starting:
            self.starting.remove(ticket)
            self.up += 1
            self.dispatch()

    def wanted(self) -> int:
        policy, jobs = self.policy, len(self.queue) + self.busy
        self.count_busy(0)
        workers: float = policy.floor
        if policy.signal == "queue":
            workers = jobs / policy.target
        elif policy.signal == "utilization":
            workers = self.busy_seconds / policy.interval / policy.target
        elif policy.signal == "latency":
            oldest = self.env.now - self.arrivals[self.queue[0]] if self.queue else 0.0
            p95 = sorted(self.recent)[int(0.95 * len(self.recent))] if self.recent else 0.0
            load = max(p95, oldest) / policy.target
            workers = self.up * load if load > 1 else self.up - (load < 0.8)
        self.busy_seconds, self.recent = 0.0, []
        return min(max(math.ceil(workers - 1e-9), policy.floor, min(jobs, 1)), policy.ceiling)

    def control(self, seconds: float) -> Generator[simpy.Event, None, None]:
        """Grow at once; shrink only to the most that was wanted during the cooldown."""
        policy = self.policy
        lately: deque[int] = deque(maxlen=max(math.ceil(policy.cooldown / policy.interval), 1))
        while self.left or self.env.now < seconds:
            yield self.env.timeout(policy.interval)
            have = self.up + len(self.starting)
            self.times.append(self.env.now)
            self.paid.append(self.paid[-1] + have * policy.interval)
            lately.append(self.wanted())
            for _ in range(lately[-1] - have):
                self.starting.append(ticket := object())
                self.after(self.startup, self.join, ticket)
            for _ in range(have - max(lately)):
                if self.starting:
                    self.starting.pop()
                elif self.up > self.busy:
                    self.up -= 1


def simulate(
    policy: Policy, service: Service, arrivals: np.ndarray, sizes: np.ndarray, seconds: float
) -> History:
    """Runs until every job is done. `sizes` are multiples of the mean service time."""
    pool = _Pool(policy, service, arrivals, sizes)
    pool.env.process(pool.arrive())
    pool.env.run(pool.env.process(pool.control(seconds)))
    return History(pool.latency, np.array(pool.times), np.array(pool.paid))
