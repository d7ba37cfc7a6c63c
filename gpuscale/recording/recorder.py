"""Records one run on a live cluster, and leaves the cluster as it was."""

import contextlib
import pickle
import threading
import uuid
from collections.abc import Collection
from time import monotonic
from types import TracebackType
from typing import Any

import psutil
from distributed.metrics import context_meter

from gpuscale.model.errors import InputError
from gpuscale.model.trace import CLIENT, Trace
from gpuscale.probes import ship_by_value
from gpuscale.probes.cuda import wait_for_device
from gpuscale.probes.dask_internals import Patches, tap_client_runs, tap_graphs
from gpuscale.probes.sampler import Sampler
from gpuscale.probes.scheduler_probe import RECORDING, SchedulerProbe, collect_scheduler
from gpuscale.probes.threads import SchedStats
from gpuscale.probes.worker_probe import TaskRun, WorkerProbe, collect_worker, read_clock
from gpuscale.recording.assemble import RawEvents, assemble
from gpuscale.recording.clocks import measure_offsets


def _loopback_bytes() -> int | None:
    counters = psutil.net_io_counters(pernic=True).get("lo")
    return counters.bytes_sent if counters else None


class Recorder:
    """A context manager; afterwards `trace` holds the events, also if the body raised.

    `workers` names the addresses to account for, when a run uses only part of a cluster.
    `label` names the run's NVTX range on each worker.
    """

    def __init__(
        self, client: Any, workers: Collection[str] | None = None, label: str = "recording"
    ) -> None:
        if not hasattr(client, "run_on_scheduler") or client.asynchronous:
            raise InputError(f"record needs a synchronous distributed.Client, not {client!r}.")
        self.client = client
        self.workers, self.label = workers, label
        self.trace: Trace | None = None

    def __enter__(self) -> "Recorder":
        client = self.client
        ship_by_value()
        self.name = RECORDING + uuid.uuid4().hex
        with contextlib.ExitStack() as stack:
            offsets = measure_offsets(lambda: client.run(read_clock))
            if not offsets:
                raise InputError("The cluster has no workers. Call client.wait_for_workers first.")
            offsets |= measure_offsets(lambda: {"scheduler": client.run_on_scheduler(read_clock)})
            client.register_plugin(SchedulerProbe(self.name, client.id), name=self.name)
            stack.callback(self._remove, client.unregister_scheduler_plugin)
            stack.callback(self._remove, client.unregister_worker_plugin)
            client.register_plugin(WorkerProbe(self.label), name=self.name)
            self.raw = RawEvents(offsets, self.workers)
            self._watch_client(stack)
            self.loopback_before = _loopback_bytes()
            self.cleanup = stack.pop_all()
        self.raw.start = monotonic()
        return self

    def _remove(self, unregister: Any) -> None:
        # The cluster may be gone, or a restarted worker may never have had the plugin.
        with contextlib.suppress(Exception):
            unregister(self.name)

    def _watch_client(self, stack: contextlib.ExitStack) -> None:
        patches, stats = Patches(), SchedStats()
        stack.callback(stats.close)
        stack.callback(patches.undo)
        tap_graphs(self.client, patches, self.raw.sent)
        tap_client_runs(self.client, patches, self.raw.client_runs)
        marker = TaskRun(CLIENT, None, self.raw.client_marks)
        stack.enter_context(context_meter.add_callback(marker.metered))
        self.sampler = Sampler(stats)
        # Never "long-running": the client's short bursts between waits must still be seen.
        started = float("inf")
        thread = threading.get_native_id()
        self.sampler.active[threading.get_ident()] = (CLIENT, thread, started, 0.0, 0.0)
        self.sampler.start()
        stack.callback(self.sampler.stop)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        raw = self.raw
        with self.cleanup:
            if raw.client_runs and kind is None:
                # No task waits for the kernels that such calls launch.
                self.client.run(wait_for_device, workers=self.workers, on_error="ignore")
            raw.stop = monotonic()
            self.sampler.stop()
            if kind is None:
                self._collect()
            elif issubclass(kind, Exception):
                with contextlib.suppress(Exception):  # The body's error matters more.
                    self._collect()

    def _collect(self) -> None:
        raw, client = self.raw, self.client
        after = _loopback_bytes()
        if after is not None and self.loopback_before is not None:
            raw.loopback_bytes = after - self.loopback_before
        raw.client_samples, raw.client_stacks = self.sampler.samples, self.sampler.stacks
        raw.scheduler = pickle.loads(client.run_on_scheduler(collect_scheduler, self.name))
        replies = client.run(collect_worker, self.name, on_error="ignore")
        raw.workers = {name: pickle.loads(blob) for name, blob in replies.items() if blob}
        self.trace = assemble(raw)
