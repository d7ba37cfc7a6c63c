"""Records a worker's kernels, copies and memsets with CUPTI, through NVIDIA's cupti-python.

Nothing here raises. Whatever goes wrong becomes `problem`, and the worker then has no records.
"""

import contextlib
import ctypes
import threading
import warnings
from collections.abc import Callable, Iterator
from time import monotonic, monotonic_ns
from typing import Any

from gpuscale.capture.probes.cuda import CudaDriver
from gpuscale.capture.probes.device_log import DeviceLog, kind_of_call
from gpuscale.capture.probes.hidden_thread import HiddenThread

BUFFER_BYTES = 32 * 2**20
"""Holds about 100,000 kernels with their launches. Python sees none of them until it is full."""
KNOWN_BYTES = 1237
"""Of the copy by which a worker checks that it gets records, and that their clock is right."""
CLOCK_TOLERANCE = 0.05
PATIENCE_SECONDS = 10
"""The known copy queues behind the job's kernels, and one of those may never end."""
COPIES = {"HTOD": "to-device", "HTOA": "to-device", "DTOH": "to-host", "ATOH": "to-host"}
COPIES |= {"PTOP": "peer", "HTOH": ""}
"""By CUPTI's name. A copy within the host is left out, and any other is `on-device`."""
WORK = ("CONCURRENT_KERNEL", "MEMCPY", "MEMCPY2", "MEMSET")


def thread_id() -> int:
    """As CUPTI gives it: the low half of `pthread_self()`."""
    return threading.get_ident() & 0xFFFFFFFF


class Activity:
    """Records from its creation until `stop`. The process must have a CUDA context."""

    def __init__(self, cuda: CudaDriver) -> None:
        self.cuda, self.log = cuda, DeviceLog()
        self.problem: str | None = None
        """`missing`, `in_use`, `refused`, `blind`, `dropped`, `displaced` or `unfinished`."""
        self.detail = ""
        self.switches: list[tuple[Callable[[int, int], Any], int]] = []
        self.reading = threading.Lock()
        self.checking: tuple[float, float] | None = None
        """While the known copy is looked for: the times between which it was made."""
        self.seen = self.stopped = False
        with self.guarded():
            self._start()
        if self.problem:
            self._switch_off()

    def fail(self, problem: str, detail: str = "") -> None:
        if not self.problem:
            self.problem, self.detail = problem, detail

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except ImportError:
            self.fail("missing")
        except Exception as error:
            taken = "MULTIPLE_SUBSCRIBERS" in str(error)
            self.fail("in_use" if taken else "refused", str(error).partition("\n")[0][:200])

    def _start(self) -> None:
        import numpy  # noqa: F401  The log needs it, and must not import it in CUPTI's thread.

        with warnings.catch_warnings(action="ignore"):  # They would be printed as the job's.
            from cupti import cupti

        self.cupti: Any = cupti
        # Subscribing is how CUPTI tells of another profiler. To stay subscribed would shut out one
        # that the job starts.
        cupti.unsubscribe(cupti.subscribe(lambda *_: None, None))
        self.zero = cupti.get_timestamp() - monotonic_ns()
        self.copies = {
            int(kind): self.log.label(name)
            for kind in cupti.ActivityMemcpyKind
            if (name := COPIES.get(kind.name, "on-device"))
        }
        cupti.activity_register_callbacks(lambda: (BUFFER_BYTES, 0), self.completed)
        self.host_calls: dict[tuple[int, int], int] = {}
        kinds = cupti.ActivityKind
        for name in WORK:
            self._switch_on(self._switch_kind, kinds[name])
        # Only these few, since a library makes several other calls for each launch.
        for kind, functions, switch in (
            (kinds.DRIVER, cupti.driver_api_trace_cbid, cupti.activity_enable_driver_api),
            (kinds.RUNTIME, cupti.runtime_api_trace_cbid, cupti.activity_enable_runtime_api),
        ):
            for function in functions:
                if does := kind_of_call(function.name):
                    if does != "launching":
                        self.host_calls[int(kind), int(function)] = self.log.label(does)
                    with contextlib.suppress(cupti.cuptiError):  # An older CUPTI lacks the newest.
                        self._switch_on(switch, int(function))
        self._dropped()  # Asking resets the count that an earlier recording left.
        self._check("blind")

    def _switch_kind(self, kind: int, on: int) -> None:
        (self.cupti.activity_enable if on else self.cupti.activity_disable)(kind)

    def _switch_on(self, switch: Callable[[int, int], Any], what: int) -> None:
        switch(what, 1)
        self.switches.append((switch, what))

    def _switch_off(self) -> None:
        """A profiler that has taken CUPTI over keeps what it finds switched on."""
        switches, self.switches = self.switches, []
        if switches and self.problem != "displaced":
            for switch, what in switches:
                with contextlib.suppress(Exception):
                    switch(what, 0)
            with contextlib.suppress(Exception):
                self.cupti.activity_flush_all(self.cupti.ActivityFlag.FLUSH_FORCED)

    def give_way(self) -> None:
        """To a profiler that the job is about to start."""
        self._switch_off()
        self.fail("displaced")

    def _check(self, if_unseen: str) -> None:
        def copy() -> None:
            with self.guarded():
                self.cuda.synchronize()
                self.checking, self.seen = (monotonic(), float("inf")), False
                if not self.cuda.copy_to_device(KNOWN_BYTES):
                    return self.fail("refused", "the driver did not make a small copy")
                self.checking = (self.checking[0], monotonic())
                self.cupti.activity_flush_all(self.cupti.ActivityFlag.FLUSH_FORCED)
                self.count_dropped()
                if not self.seen:
                    self.fail(if_unseen)

        if not HiddenThread(copy).start().join(PATIENCE_SECONDS):
            self.fail("unfinished")
        self.checking = None

    def _dropped(self) -> int:
        dropped = ctypes.c_size_t()
        self.cupti.activity_get_num_dropped_records(0, 0, ctypes.addressof(dropped))
        return dropped.value

    def count_dropped(self) -> None:
        with self.guarded():
            if self._dropped():
                self.fail("dropped")

    def completed(self, records: list[Any]) -> None:
        """CUPTI calls it with a buffer's records, from any thread. They are gone afterwards."""
        if not (self.problem or self.stopped):
            with self.reading, self.guarded():
                self._read(records)
                self.log.settle_if_full()

    def _read(self, records: list[Any]) -> None:
        kinds, log, zero = self.cupti.ActivityKind, self.log, self.zero
        kernel, memset = int(kinds.CONCURRENT_KERNEL), int(kinds.MEMSET)
        calls, copies = {int(kinds.DRIVER), int(kinds.RUNTIME)}, {kinds.MEMCPY, kinds.MEMCPY2}
        work, launched, host_calls = log.records.fromlist, log.launches.fromlist, self.host_calls
        for record in records:
            kind = record.kind
            if kind in calls:
                start = (record.start - zero) * 1e-9
                if (label := host_calls.get((kind, record.cbid))) is None:
                    launched([record.correlation_id, record.thread_id, start])
                else:
                    log.calls.extend((label, record.thread_id, start, (record.end - zero) * 1e-9))
            elif kind in (kernel, memset) or kind in copies:
                if not (end := record.end):  # CUPTI had no room on the device for its times.
                    return self.fail("dropped")
                times = (record.start - zero) * 1e-9, (end - zero) * 1e-9
                if kind == kernel:
                    work([log.kernel(record.name), *times, record.correlation_id, 0, 0])
                elif kind == memset:
                    work([log.label("memset"), *times, record.correlation_id, record.bytes, 0])
                else:
                    self._copy(record, *times)

    def _copy(self, record: Any, start: float, stop: float) -> None:
        nbytes = record.bytes
        if self.checking and nbytes == KNOWN_BYTES and start > self.checking[0] - CLOCK_TOLERANCE:
            self.seen = self.seen or stop < self.checking[1] + CLOCK_TOLERANCE
        elif (label := self.copies.get(record.copy_kind)) is not None:
            pinned = self.cupti.ActivityMemoryKind.PINNED in (record.src_kind, record.dst_kind)
            row = (label, start, stop, record.correlation_id, nbytes, nbytes * pinned)
            self.log.records.extend(row)

    def stop(self) -> dict[str, Any] | None:
        """The rows of `DeviceLog.finish`, unless there is a problem. Later calls give None."""
        if self.stopped:
            return None
        if not self.problem:
            self._check("displaced")
        self.stopped, rows = True, None
        self._switch_off()
        with self.reading, self.guarded():
            rows = None if self.problem else self.log.finish()
        self.log = DeviceLog()  # CUPTI keeps the callback, and so this object, until the next one.
        return rows
