"""Scheduler plugins: one records graphs, errors and workers, one confines a client's tasks."""

import asyncio
import contextlib
import math
import pickle
import socket
from collections.abc import Callable
from time import monotonic, thread_time
from typing import Any

from distributed import SchedulerPlugin

from gpuscale.capture.probes.last_stack import take_last_stack
from gpuscale.capture.probes.scheduler_internals import (
    PENDING,
    ask_for_a_piece,
    broke_off,
    closing_workers,
    confine,
    drop_worker_plugin,
    may_submit,
    needed_by,
    new_tasks,
    own_error,
    pending_tasks,
    remove_probe,
    running_workers,
    serve_probe,
    still_expected,
    tasks_left,
    waits_for_paused_workers,
    was_cancelled,
)
from gpuscale.capture.probes.threads import usable_cores

RECORDING = "gpuscale-recording-"
CATCH_UP_SECONDS = 30
"""For the scheduler to take in a graph that the job sent and did not wait for."""
HAND_OVER_SECONDS = 6
"""A retired worker learns of it at its next heartbeat, which can be 5 s away."""
ANSWER_SECONDS = 1.0
"""A checkpoint waits no longer for a worker, whose task may hold the GIL."""

Events = tuple[dict[int, bytes], bytes]
"""Pieces of a worker's logs, by number, and its other events."""


class ClientBound(SchedulerPlugin):
    """Removes itself, and the worker plugin of the same name, if its client disappears."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self.client = name, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            remove_probe(self.name, scheduler)
            drop_worker_plugin(scheduler, self.name)


class SchedulerProbe(ClientBound):
    """Unless the cluster is `shared`, the tasks of every client are the job's."""

    def __init__(self, name: str, client: str, shared: bool = True) -> None:
        super().__init__(name, client)
        self.shared = shared

    async def start(self, scheduler: Any) -> None:
        if any(name.startswith(RECORDING) for name in scheduler.plugins):
            raise RuntimeError("This cluster is already being recorded. End that recording first.")
        self.scheduler = scheduler
        self.graphs: list[tuple[float, bool, list[Any]]] = []
        """The job's. Those that its tasks send are the job's too."""
        self.ours = needed_by(scheduler, self.client) if self.shared else set()
        self.others = pending_tasks(scheduler) - self.ours if self.shared else set()
        """The tasks of the cluster's other users. One that the job needs too is the job's."""
        self.errors: dict[Any, tuple[str, str]] = {}
        self.dropped: dict[Any, float | None] = {}
        """When each task was let go before it finished; None if it was cancelled."""
        self.threads = {address: each.nthreads for address, each in scheduler.workers.items()}
        self.joined: dict[str, float] = {}
        self.left: dict[str, float] = {}
        self.awaited: set[str] = set()
        """Workers that were told to leave, and so will hand their events over."""
        self.handed_over: dict[str, tuple[float, float]] = {}
        """Of each that has: the least and the most by which its clock is ahead."""
        self.ahead: dict[str, float] = {}
        """The least by which the clock of a worker that sent pieces is ahead."""
        self.pieces: list[tuple[str, int, bytes]] = []
        """Those of the workers that the client has not yet taken."""
        self.latest: dict[str, bytes] = {}
        """Each worker's other events."""
        self.asked: dict[str, asyncio.Future[None]] = {}
        self.total = 0
        """Of the tasks in all graphs."""
        self.killed: dict[str, int] = {}
        """The resident bytes of each worker that its nanny killed."""
        self.states = dict(scheduler.workers)
        self.last_known: dict[str, tuple[int, int, str]] = {}
        """Of each worker that broke off: its limit, its bytes at its last heartbeat, and its stacks."""
        self.wanted: list[Any] = []
        """The keys for which a client got a future."""
        self.changed = monotonic()
        """When a task last changed its state."""
        self.cpu_before = thread_time()
        serve_probe(scheduler, self.name)

    def update_graph(self, scheduler: Any, *, client: str, tasks: list[Any], **kwargs: Any) -> None:
        if self.shared and client != self.client and not self._sent_by_our_task(client):
            self.others.update(key for key in tasks if key not in self.ours)
            return
        if self.shared:
            self.ours.update(tasks)
            self.others.difference_update(tasks)
        self.wanted += kwargs["keys"]
        self.graphs.append((monotonic(), client == self.client, list(new_tasks(scheduler, tasks))))
        self.total += len(self.graphs[-1][-1])

    def _sent_by_our_task(self, client: str) -> bool:
        """A worker has one client for all its tasks, so the sender is known only by what runs."""
        if not client.startswith("Client-worker"):
            return False
        return not (
            self.others and (senders := may_submit(self.scheduler)) and senders <= self.others
        )

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        self.changed = monotonic()
        if finish == "memory":
            self.errors.pop(key, None)
            self.dropped.pop(key, None)
        elif finish == "erred":
            if error := own_error(self.scheduler, key):
                self.errors[key] = error
        elif finish in ("released", "forgotten") and start in PENDING:
            self.dropped[key] = None if was_cancelled(kwargs) else monotonic()
        if finish == "forgotten":
            self.ours.discard(key)

    def add_worker(self, scheduler: Any, worker: str) -> None:
        self.joined[worker], self.threads[worker] = monotonic(), scheduler.workers[worker].nthreads
        self.states[worker] = scheduler.workers[worker]

    def remove_worker(self, scheduler: Any, worker: str, **kwargs: Any) -> None:
        self.left[worker] = monotonic()
        state = self.states.pop(worker, None)
        if not broke_off(kwargs):
            self.awaited.add(worker)
        elif state:
            stacks = take_last_stack(state.local_directory, self.name)
            self.last_known[worker] = state.memory_limit, state.memory.process, stacks

    def log_event(self, topic: str, msg: Any) -> None:
        if topic == "worker-restart-memory":
            self.killed[msg["worker"]] = msg["rss"]

    def read_clock(self) -> float:
        return monotonic()

    def _keep(self, worker: str, events: Events) -> None:
        self.pieces += [(worker, *each) for each in sorted(events[0].items())]
        if worker not in self.handed_over:  # Or this piece has been overtaken.
            self.latest[worker] = events[1]

    def keep_piece(self, worker: str, sent: float, events: Events) -> None:
        """`sent` is on the worker's clock."""
        self.ahead[worker] = max(self.ahead.get(worker, -math.inf), sent - monotonic())
        self._keep(worker, events)

    def keep_events(self, worker: str, clock: tuple[float, float], events: Events) -> None:
        """Of a worker that is leaving."""
        self._keep(worker, events)
        self.handed_over[worker] = clock

    def _logs(self) -> bytes:
        """They begin again from empty."""
        logs, self.graphs, self.wanted = {"graphs": self.graphs, "wanted": self.wanted}, [], []
        return pickle.dumps(logs)

    def _state(self) -> dict[str, Any]:
        here = {"host": socket.gethostname(), "cores": usable_cores()}
        kept = {name: getattr(self, name) for name in ("others", "killed", "last_known")}
        return {"cpu": thread_time() - self.cpu_before, "logs": self._logs(), **here, **kept}

    def _of_the_workers(self) -> dict[str, Any]:
        pieces, self.pieces = self.pieces, []
        names = ("threads", "joined", "left", "handed_over", "ahead", "latest")
        return {"pieces": pieces} | {name: getattr(self, name) for name in names}

    async def _ask(self, worker: str) -> None:
        with contextlib.suppress(Exception):  # It may be dying.
            await ask_for_a_piece(self.scheduler, worker, self.name)

    async def checkpoint(self) -> dict[str, Any]:
        """What has happened so far, of which it then forgets the logs."""
        self.asked = {at: each for at, each in self.asked.items() if not each.done()}
        new = [at for at in running_workers(self.scheduler) if at not in self.asked]
        self.asked |= {at: asyncio.ensure_future(self._ask(at)) for at in new}
        if new:
            await asyncio.wait([self.asked[at] for at in new], timeout=ANSWER_SECONDS)
        return self._state() | self._of_the_workers()

    async def collect(self) -> dict[str, Any]:
        """After `send_behind_graphs`, it waits for the graphs that the client had sent by then."""
        await _until(lambda: not still_expected(self.scheduler, self.name), CATCH_UP_SECONDS)
        left = {"errors": self.errors, "dropped": self.dropped}
        return self._state() | left | {"pending": pending_tasks(self.scheduler)}

    async def membership(self, answered: set[str]) -> dict[str, Any]:
        """Who came and went, with the events of those who left. `answered` have given theirs."""

        def awaited() -> set[str]:
            leaving = self.awaited | closing_workers(self.scheduler)
            return leaving - answered - set(self.handed_over)

        await _until(lambda: not awaited(), HAND_OVER_SECONDS)
        return self._of_the_workers()


class Confinement(ClientBound):
    """Keeps one client's tasks on some of a shared cluster's workers."""

    def __init__(self, name: str, client: str, workers: set[str]) -> None:
        super().__init__(name, client)
        self.workers = workers

    def update_graph(self, scheduler: Any, *, client: str, tasks: list[Any], **kwargs: Any) -> None:
        if client == self.client:
            confine(scheduler, tasks, self.workers)


def count_tasks(name: str, dask_scheduler: Any) -> tuple[int, int, float]:
    """The tasks that have finished during the recording, and those submitted so far.

    With the seconds for which nothing has happened because workers are paused.
    """
    probe = dask_scheduler.plugins[name]
    total = probe.total
    theirs = len(pending_tasks(dask_scheduler) & probe.others) if probe.others else 0
    stuck = monotonic() - probe.changed if waits_for_paused_workers(dask_scheduler) else 0.0
    return max(total - tasks_left(dask_scheduler) + theirs, 0), total, stuck


async def _until(condition: Callable[[], Any], seconds: float) -> None:
    deadline = monotonic() + seconds
    while not condition() and monotonic() < deadline:
        await asyncio.sleep(0.002)
