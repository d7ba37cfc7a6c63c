"""Scheduler plugins: one records graphs and lost workers, one confines a client's tasks."""

import pickle
import socket
from time import monotonic, thread_time
from typing import Any

from distributed import SchedulerPlugin

from gpuscale.probes.dask_internals import confine, drop_worker_plugin, new_tasks, tasks_left
from gpuscale.probes.threads import usable_cores

RECORDING = "gpuscale-recording-"


class ClientBound(SchedulerPlugin):
    """Removes itself, and the worker plugin of the same name, if its client disappears."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self.client = name, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.name)
            drop_worker_plugin(scheduler, self.name)


class SchedulerProbe(ClientBound):
    async def start(self, scheduler: Any) -> None:
        if any(name.startswith(RECORDING) for name in scheduler.plugins):
            raise RuntimeError("This cluster is already being recorded. End that recording first.")
        self.graphs: list[tuple[float, bool, list[Any]]] = []
        self.lost: list[str] = []
        self.out_of_memory = False
        self.cpu_before = thread_time()

    def update_graph(self, scheduler: Any, *, client: str, tasks: list[Any], **kwargs: Any) -> None:
        self.graphs.append((monotonic(), client == self.client, list(new_tasks(scheduler, tasks))))

    def remove_worker(self, scheduler: Any, worker: str, **kwargs: Any) -> None:
        self.lost.append(worker)

    def log_event(self, topic: str, msg: Any) -> None:
        self.out_of_memory |= topic == "worker-restart-memory"

    def collect(self) -> bytes:
        return pickle.dumps(
            {
                "graphs": self.graphs,
                "lost": self.lost,
                "out_of_memory": self.out_of_memory,
                "cpu": thread_time() - self.cpu_before,
                "host": socket.gethostname(),
                "cores": usable_cores(),
            }
        )


class Confinement(ClientBound):
    """Keeps one client's tasks on some of a shared cluster's workers."""

    def __init__(self, name: str, client: str, workers: set[str]) -> None:
        super().__init__(name, client)
        self.workers = workers

    def update_graph(self, scheduler: Any, *, client: str, tasks: list[Any], **kwargs: Any) -> None:
        if client == self.client:
            confine(scheduler, tasks, self.workers)


def count_tasks(name: str, dask_scheduler: Any) -> tuple[int, int]:
    """The tasks that have finished during the recording, and those submitted so far."""
    total = sum(len(tasks) for *_, tasks in dask_scheduler.plugins[name].graphs)
    return max(total - tasks_left(dask_scheduler), 0), total


def collect_scheduler(name: str, dask_scheduler: Any) -> bytes:
    return dask_scheduler.plugins[name].collect()
