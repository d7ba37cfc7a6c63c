"""The memory that each worker has left, against which a remedy that holds more is checked."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.core.hardware import GpuMemory, Hardware
from gpuscale.core.spec import GpuOptions
from gpuscale.core.trace import SPILLS


class Need(NamedTuple):
    """The further bytes that a remedy holds on each worker, and those that there is room for."""

    nbytes: float
    room: float | None
    whole: bool = True
    """Whether all of it was recorded. What a fused task makes and drops again has no size."""

    @property
    def fits(self) -> bool:
        """As far as is known."""
        return self.room is None or self.nbytes <= self.room

    @property
    def checked(self) -> bool:
        return self.whole and self.room is not None


class Memory:
    """Bytes are those of each worker. None is not known."""

    def __init__(
        self,
        evidence: Evidence,
        hardware: Hardware | None,
        gpu_memory: GpuMemory | None,
        on_gpu: bool,
    ) -> None:
        """`on_gpu` is where the job keeps its results."""
        self.evidence, self.trace, self.ops = evidence, evidence.trace, evidence.operations
        self.workers, self.count = self.trace.info.workers, self.trace.worker_count
        here = hardware and all(each.host == hardware.host for each in self.workers)
        self.hardware, self.gpu_memory, self.on_gpu = hardware if here else None, gpu_memory, on_gpu

    @property
    def of_machine(self) -> int | None:
        """Its share of the host's memory. Dask's default limits can add up to more than there is."""
        return self.hardware.memory_bytes // self.count if self.hardware else None

    @property
    def of_gpu(self) -> int | None:
        if self.gpu_memory:
            return self.gpu_memory.usable_bytes
        sizes = []
        for uuid, sharing in Counter(each.gpu_uuid for each in self.workers).items():
            if not (uuid and self.hardware and (gpu := self.hardware.gpu_of(uuid))):
                return None
            size = gpu.mig_devices.get(uuid) if gpu.mig_devices else gpu.memory_bytes
            sizes.append((size or 0) // sharing)
        return min(sizes) or None

    def _spills_at(self, on_gpu: bool) -> float | None:
        if not on_gpu:
            limits = (self.of_machine, *(each.memory_limit for each in self.workers))
            return thresholds.SPILLS_AT * min(filter(None, limits), default=0) or None
        usual = GpuOptions().device_memory_limit * (self.of_gpu or 0)
        own = self.gpu_memory.spill_limit_bytes if self.gpu_memory else None
        return min(filter(None, (self.of_gpu, own or usual)), default=None)

    @cached_property
    def held(self) -> float:
        """The most that the results took at once. Each stays until its last use, or if persisted."""
        stop, epoch = self.evidence.stop, self.evidence.graph.epoch
        edges, sent = self.trace["edges"], self.trace["submissions"]
        ends = np.zeros(epoch.max() + 1)
        np.maximum.at(ends, epoch, stop)
        freed = np.where(self.ops.results, ends[epoch], stop)
        np.maximum.at(freed, edges["source"].to_numpy(), stop[edges["target"]])
        freed[self.ops.results & self.ops.sent_by(sent.index[sent["call"] == "persist"])] = np.inf
        in_time = np.argsort(np.append(stop, freed), kind="stable")
        steps = np.append(self.ops.nbytes, -self.ops.nbytes)[in_time]
        return float(steps.cumsum().max()) / self.count

    def room(self, on_gpu: bool | None = None) -> float | None:
        """Until it spills. A worker that did spill is full, whatever its results weigh."""
        on_gpu = self.on_gpu if on_gpu is None else on_gpu
        if (limit := self._spills_at(on_gpu)) is None:
            return None
        spilled = self.trace["stalls"]["kind"].isin((*SPILLS, "paused")).any()
        used = 0.0 if on_gpu != self.on_gpu else limit if spilled else self.held
        return max(limit - used, thresholds.SPARE_MEMORY * limit)

    def on_each(self, nbytes: float, whole: bool = True, on_gpu: bool | None = None) -> Need:
        return Need(nbytes, self.room(on_gpu), whole)

    def spread(self, nbytes: float, whole: bool = True) -> Need:
        """Of so many bytes in all."""
        return self.on_each(nbytes / self.count, whole)

    def files_read(self, tasks: Mask) -> float:
        read = self.trace["opened"].query("not writes")
        return float(read[tasks[read["task"]]].drop_duplicates("file")["nbytes"].sum())

    def of_a_task(self, tasks: Mask) -> float:
        """What the largest of these works on: its inputs and its result, or its part of the files."""
        edges, nbytes = self.trace["edges"], self.ops.nbytes
        given = np.bincount(edges["target"], nbytes[edges["source"]], len(nbytes))
        readers = int(tasks[self.trace["opened"]["task"].unique()].sum())
        read = self.files_read(tasks) / max(readers, 1)
        return max(float((given + nbytes)[tasks].max(initial=0)), read)
