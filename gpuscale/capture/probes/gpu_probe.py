"""What a worker records of its GPU. On a worker that uses none, it does nothing."""

import contextlib
import sys
import threading
from time import monotonic
from typing import Any

from gpuscale.capture.probes.cuda import CudaDriver, on_stand_ins
from gpuscale.capture.probes.cupti_activity import Activity
from gpuscale.capture.probes.gpu_internals import (
    tap_cudf_spills,
    tap_device_copies,
    tap_fused_parts,
)
from gpuscale.capture.probes.gpu_memory import DeviceMemory
from gpuscale.capture.probes.memory_log import MemoryLog
from gpuscale.capture.probes.patches import Patches
from gpuscale.capture.probes.telemetry import Telemetry


class GpuProbe:
    """Starts with the recording or, if the worker has no context yet, after the task that makes it.

    Only one that starts with the recording asks CUPTI, which would otherwise miss that task.
    """

    def __init__(
        self,
        patches: Patches,
        stalls: list[tuple[Any, ...]],
        task_threads: dict[int, Any],
        cupti: bool,
        log: MemoryLog,
    ) -> None:
        self.log = log
        self.patches, self.stalls, self.task_threads = patches, stalls, task_threads
        self.cuda = CudaDriver()
        self.used = self.expecting = self.copied = False
        self.telemetry: Telemetry | None = None
        self.memory: DeviceMemory | None = None
        self.starting = threading.Lock()
        self.uuid = self.cuda.device_uuid()
        self.activity: Activity | None = None
        self.unasked = "no_context" if cupti else "off"
        self.records: dict[str, Any] | None = None
        self.parts: list[tuple[int, float, str]] = []
        if self.uuid:
            self.activity = Activity(self.cuda) if cupti else None
            if self.recording:
                tap_fused_parts(patches, self.parts)
                self._expect_a_profiler()
            self.start(self.uuid)

    @property
    def recording(self) -> bool:
        """Whether the device's own records say when kernels ran, so that no task need wait."""
        return self.activity is not None and not self.activity.problem

    def tick(self) -> None:
        if self.activity and self.recording and not self.activity.stopped:
            self.activity.count_dropped()
            self._expect_a_profiler()

    def _expect_a_profiler(self) -> None:
        """With CUPTI 13.5, PyTorch's profiler sees no kernel if it starts while we record."""
        module = sys.modules.get("torch.autograd.profiler")
        if self.activity and not self.expecting and hasattr(module, "_prepare_profiler"):
            self.expecting = True
            prepare, activity = vars(module)["_prepare_profiler"], self.activity

            def preceded(*arguments: Any, **keywords: Any) -> Any:
                activity.give_way()
                return prepare(*arguments, **keywords)

            self.patches.put(module, "_prepare_profiler", preceded)

    def start(self, uuid: str) -> None:
        if not self.starting.acquire(blocking=False):  # Never released: it starts once.
            return
        tap_device_copies(self.patches, self.stalls, self.cuda.wait_for_default_stream)
        tap_cudf_spills(self.patches, self.stalls, self.task_threads)
        self.memory = DeviceMemory(self._allocated)
        self.log.on_device = self.memory.counts
        try:
            self.telemetry = Telemetry(uuid, self.sample_memory)
        except LookupError:
            self.telemetry = None

    def _allocated(self) -> None:
        if task := self.task_threads.get(threading.get_ident()):
            self.log.read(monotonic(), task[0], sys._getframe(1))

    def sample_memory(self) -> None:
        with self.cuda.in_context() as present:
            if present and self.memory:
                self.memory.sample()

    def watching(self) -> contextlib.AbstractContextManager[Any]:
        return self.memory.watching() if self.memory else contextlib.nullcontext()

    def task_ended(self) -> None:
        """In the thread of a task that used the GPU."""
        if not self.used:
            self.used, self.uuid = True, self.cuda.device_uuid()
            if self.uuid:
                self.start(self.uuid)
        self.sample_memory()

    def stop(self) -> None:
        if self.telemetry:
            self.telemetry.stop()
        if self.activity:
            self.records = self.records or self.activity.stop()

    def close(self) -> None:
        self.stop()
        if self.memory:
            self.memory.close()

    def info(self) -> dict[str, Any]:
        """This worker's fields of a WorkerInfo. Those of device records are known after `stop`."""
        uuid = self.uuid or self.cuda.device_uuid()
        self.copied = self.copied or any(stall[0] == "device-copy" for stall in self.stalls)
        problem = self.activity.problem if self.activity else uuid and self.unasked
        return {
            "device_records": None if self.records is None else "cupti",
            "cupti_problem": problem,
            "cupti_error": self.activity.detail if self.activity else "",
            "gpu_uuid": uuid,
            "used_gpu": self.used,
            "peak_gpu_bytes": self.memory.peak(self.copied) if self.memory else None,
            "gpu_memory_bytes": self.telemetry.total_bytes if self.telemetry else None,
            "nvlink_errors": self.telemetry.new_nvlink_errors if self.telemetry else None,
            "stand_in": self.cuda.library is not None and on_stand_ins(),
        }
