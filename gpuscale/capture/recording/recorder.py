"""Records one run on a live cluster, and leaves the cluster as it was.

Only `end` imports pandas, so a measured program that hands its events on gets no such import.
"""

import contextlib
import math
import os
import pickle
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from time import monotonic
from types import TracebackType
from typing import TYPE_CHECKING, Any

import dask
import psutil
from distributed.metrics import context_meter

from gpuscale.capture.probes import ship_by_value
from gpuscale.capture.probes.client_internals import (
    send_behind_graphs,
    tap_client_runs,
    tap_errors,
    tap_graphs,
)
from gpuscale.capture.probes.cuda import gpu_state, wait_for_device
from gpuscale.capture.probes.hand_over import read_clock, taken
from gpuscale.capture.probes.patches import Patches
from gpuscale.capture.probes.scheduler_internals import ask_probe, remove_probe
from gpuscale.capture.probes.scheduler_probe import (
    RECORDING,
    SchedulerProbe,
    count_tasks,
)
from gpuscale.capture.probes.worker_probe import TaskRun, WorkerProbe, collect_worker
from gpuscale.capture.recording import journal
from gpuscale.capture.recording.call_tree import shown_name
from gpuscale.capture.recording.client_watch import ClientWatch
from gpuscale.capture.recording.clocks import Offset, measure_offsets
from gpuscale.capture.recording.journal import Piece
from gpuscale.capture.recording.neighbours import neighbours_of
from gpuscale.capture.recording.output_watch import OutputWatch
from gpuscale.capture.recording.raw_events import RawEvents
from gpuscale.capture.recording.ticker import now_and_then
from gpuscale.core.errors import InputError
from gpuscale.core.sentinels import CLIENT

if TYPE_CHECKING:
    from gpuscale.core.trace import Trace

DELIVERY_SECONDS = 0.5
"""The longest that a worker's quickest message to the scheduler is taken to have been on its way."""
FIRST_CHECKPOINT, CHECKPOINT_SECONDS = 2, 30
"""Seconds between checkpoints: at first, if they are to survive a kill; and at most."""
STUCK_SECONDS = 15
"""Dask looks at a paused worker ten times a second, and spills meanwhile. After this it is hopeless."""
STUCK = (
    f"The job stood still for {STUCK_SECONDS} s, because a worker was paused at its memory limit."
)


def _loopback_bytes() -> int | None:
    counters = psutil.net_io_counters(pernic=True).get("lo")
    return counters.bytes_sent if counters else None


class Recorder:
    """A context manager; afterwards `trace` holds the events, also if the body raised.

    `workers` names the addresses to account for, when a run uses only part of a cluster.
    `label` names the run's NVTX range on each worker. Files are named relative to `root`.
    On a `shared` cluster, other clients' tasks are not the job's.
    `outputs` also watches what the job produces.
    A caller whose `watch` outlasts the cluster uses `attach`, `collect` and `detach` instead.
    """

    def __init__(
        self,
        client: Any,
        workers: Collection[str] | None = None,
        label: str = "recording",
        watch: ClientWatch | None = None,
        root: str | None = None,
        shared: bool = True,
        outputs: OutputWatch | None = None,
    ) -> None:
        if not hasattr(client, "run_on_scheduler") or client.asynchronous:
            raise InputError(f"record needs a synchronous distributed.Client, not {client!r}.")
        self.client, self.workers, self.label = client, workers, label
        self.drivers = False
        """Whether any worker has a CUDA driver."""
        self.watch = watch or ClientWatch()
        self.raw = RawEvents({}, workers, root or os.getcwd(), shared)
        self.outputs, self.raw.pauses = outputs, outputs.pauses if outputs else []
        self.name = RECORDING + uuid.uuid4().hex
        self.shuffle: str = dask.config.get("dataframe.shuffle.method", None) or "p2p"
        self.cleanup = contextlib.ExitStack()
        self.ending = threading.Lock()
        self.trace: Trace | None = None
        self.on_stuck: Callable[[str], None] = lambda reason: None
        """Is called by `progress` if the job will never go on."""
        self.on_checkpoint: Callable[[RawEvents], None] | None = None
        """Is given all that has been recorded, every few seconds."""
        self.checkpoints, self.collecting = contextlib.ExitStack(), threading.Lock()
        self.pieces: Counter[str] = Counter()

    def _measure_clocks(self) -> None:
        """Of the workers whose clocks are not known yet. Any of them may be leaving."""
        offsets = measure_offsets(lambda: self.client.run(read_clock, on_error="ignore"))
        self.raw.offsets = offsets | self.raw.offsets

    def attach(self) -> None:
        client, raw = self.client, self.raw
        ship_by_value()
        with contextlib.ExitStack() as stack:
            self._measure_clocks()
            raw.offsets |= measure_offsets(
                lambda: {"scheduler": client.run_on_scheduler(read_clock)}
            )
            states = client.run(gpu_state, on_error="ignore").values()
            self.drivers = any(driver for _, driver, _ in states)
            client.register_plugin(SchedulerProbe(self.name, client.id, raw.shared), name=self.name)
            stack.callback(self._remove, partial(client.run_on_scheduler, remove_probe))
            stack.callback(self._remove, client.unregister_worker_plugin)
            probe = WorkerProbe(self.label, os.getpid(), self.name, len(states))
            client.register_plugin(probe, name=self.name)
            self.neighbours = neighbours_of(client) if raw.shared else None
            patches = Patches()
            stack.callback(patches.undo)
            tap_graphs(client, patches, self.watch.submitted)
            tap_errors(client, patches, raw.failed_futures)
            tap_client_runs(client, patches, raw.client_runs, self.watch.frame_here)
            self.loopback_before = _loopback_bytes()
            least = FIRST_CHECKPOINT if self.on_checkpoint else CHECKPOINT_SECONDS
            self.checkpoints.enter_context(
                now_and_then(self._checkpoint, least, CHECKPOINT_SECONDS)
            )
            stack.enter_context(self.checkpoints)
            self.cleanup = stack.pop_all()

    def _remove(self, unregister: Any) -> None:
        # The cluster may be gone, or a restarted worker may never have had the plugin.
        with contextlib.suppress(Exception):
            unregister(self.name)

    def marking(self) -> contextlib.AbstractContextManager[Any]:
        """Notes the regions that this thread marks."""
        return context_meter.add_callback(TaskRun(CLIENT, None, self.raw.client_marks).metered)

    def wait_for_kernels(self) -> None:
        """A trial ends when the devices are idle. With no tasks, this is part of `client.run`."""
        if self.drivers:
            run = partial(type(self.client).run, self.client)
            run = run if self.watch.sent else self.client.run
            run(wait_for_device, workers=self.workers, on_error="ignore")

    def collect(self, early: bool = False) -> None:
        """Fetch the events of scheduler and workers. If `early`, the job may still be sending."""
        raw, client = self.raw, self.client
        raw.collected = monotonic()
        raw.noticed = self.neighbours.findings() if self.neighbours else ()
        after = _loopback_bytes()
        if after is not None and self.loopback_before is not None:
            raw.loopback_bytes = after - self.loopback_before
        if not early:
            send_behind_graphs(client, self.name)
        with self.collecting:
            self.checkpoints.close()
            self._note(self._ask("collect"))
            replies = client.run(collect_worker, self.name, on_error="ignore")
            replies = {address: events for address, events in replies.items() if events}
            if replies.keys() - raw.offsets.keys():
                self._measure_clocks()
            answered = replies.keys() & raw.offsets.keys()
            self._note(self._ask("membership", answered))
            for address, (pieces, raw.latest[address]) in replies.items():
                raw.journal.pieces += [Piece(address, *each) for each in sorted(pieces.items())]
            raw.offsets = self._clocks()
            raw.cut_short = sorted(
                raw.latest.keys() - answered - raw.scheduler["handed_over"].keys()
            )

    def _ask(self, method: str, *arguments: Any) -> dict[str, Any]:
        return self.client.sync(ask_probe, self.client.scheduler, self.name, method, *arguments)

    def _add(self, source: str, logs: bytes) -> None:
        self.raw.journal.pieces.append(Piece(source, self.pieces[source], logs))
        self.pieces[source] += 1

    def _note(self, reply: dict[str, Any]) -> None:
        """One of the scheduler's."""
        if "logs" in reply:
            self._add(journal.SCHEDULER, reply.pop("logs"))
        self.raw.journal.pieces += map(Piece._make, reply.pop("pieces", ()))
        self.raw.latest |= reply.pop("latest", {})
        self.raw.scheduler |= reply

    def _clocks(self) -> dict[str, Offset]:
        """A worker that could not be asked is known from its messages to the scheduler."""
        state, offsets = self.raw.scheduler, self.raw.offsets
        bounds = {at: (least, least + DELIVERY_SECONDS) for at, least in state["ahead"].items()}
        bounds |= state["handed_over"]
        return {at: offsets["scheduler"].plus(*each) for at, each in bounds.items()} | offsets

    def _checkpoint(self) -> None:
        """Moves the logs of every process to the journal."""
        with self.collecting:
            if self.raw.collected < math.inf or not self.watch.watching:
                return
            logs = {name: taken(log) for name, log in self.watch.logs().items()}
            self._add(journal.CLIENT, pickle.dumps(logs))
            now = monotonic()
            self._note(self._ask("checkpoint"))
            self.raw.journal.write()
            if self.on_checkpoint:
                self.on_checkpoint(self._until(now))

    def _until(self, now: float) -> RawEvents:
        """The recording, were it to end with this checkpoint."""
        raw, state = self.raw, self.raw.scheduler
        died = (raw.latest.keys() & state["left"].keys()) - state["handed_over"].keys()
        until = replace(raw, collected=now, offsets=self._clocks(), cut_short=sorted(died))
        nothing_new = {name: log[:0] for name, log in self.watch.logs().items()}
        until.watch = self.watch.events()._replace(stopped=now, **nothing_new)
        return until

    def detach(self) -> None:
        self.cleanup.close()

    def progress(self) -> str:
        """How far the job is, for any thread to ask."""
        done, total, stuck = self.client.run_on_scheduler(count_tasks, self.name)
        at = self.watch.where()
        line = f", at {shown_name(at[0], self.raw.root)}:{at[1]}" if at else ""
        line += ", waiting for a worker that is paused at its memory limit" * (stuck > 1)
        if stuck > STUCK_SECONDS:
            self.on_stuck(STUCK)
        return f"{done:,} of {total:,} task{'s' * (total != 1)} so far{line}"

    def end(self, early: str | None = None) -> "Trace":
        """Stop and assemble, once. `early` says why the job did not finish. Any thread may call it."""
        from gpuscale.capture.recording.assemble import assemble
        from gpuscale.capture.recording.named_lines import with_few_strings
        from gpuscale.capture.recording.script_clock import on_the_jobs_clock

        with self.ending:
            if self.trace is None:
                self.watch.stop()
                self.collect(bool(early))
                self.raw.watch = self.watch.events()
                self.raw.read_journal()
                trace = on_the_jobs_clock(assemble(self.raw, early), self.raw.copies, script=False)
                self.trace = with_few_strings(trace)
            return self.trace

    def __enter__(self) -> "Recorder":
        self.attach()
        self.cleanup.callback(self.raw.journal.remove)
        self.cleanup.enter_context(self.marking())
        self.cleanup.callback(self.watch.stop)
        if self.outputs:
            self.cleanup.callback(self.outputs.stop)
            self.outputs.start()
            self.outputs.follow(self.client)
        self.watch.follow_dask()
        self.watch.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self.cleanup:
            if error is None:
                self.wait_for_kernels()
                self.end()
            else:
                with contextlib.suppress(Exception):  # The body's error matters more.
                    self.end("was interrupted" if kind is KeyboardInterrupt else "failed")
