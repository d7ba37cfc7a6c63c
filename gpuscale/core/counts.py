"""What a trial did, in figures that a busy machine does not change."""

import re
from typing import TYPE_CHECKING

from gpuscale.core.base import Record

if TYPE_CHECKING:
    from gpuscale.core.trace import Trace

_PIECES = r"split-\w*shuffle"
"""The tasks whose results are the pieces that a task shuffle moves."""


class Counts(Record):
    """What was not measured is None."""

    tasks: int
    """Those that gave a result."""
    bytes_read: int | None = None
    """The whole size of each file that was read, counted once."""
    bytes_shuffled: int | None = None
    """By P2P and task shuffles, including what a worker sends to itself."""
    bytes_copied: int | None = None
    """Between host and GPU, either way."""
    kernel_launches: int | None = None
    peak_memory: int | None = None
    """Bytes of the fullest worker: on its GPU if it used that, and else on its host."""


COUNTS = tuple(Counts.model_fields)


def _peak_memory(trace: "Trace") -> int | None:
    on_device = max((each.peak_gpu_bytes or 0 for each in trace.info.workers), default=0)
    return on_device or (None if trace["memory"].empty else int(trace["memory"]["resident"].max()))


def _has_device_records(trace: "Trace") -> bool:
    """Those of only some GPUs are no total."""
    sources = {w.device_records for w in trace.info.workers if w.device_records or w.gpu_uuid}
    return bool(sources) and None not in sources


def counts_of(trace: "Trace", read_bytes: int | None = None) -> Counts:
    """`read_bytes` are the trial's, which include the client's own reads."""
    from gpuscale.core.trace import HOST_COPIES, KERNELS

    tasks, found = trace["tasks"], {}
    if not trace.info.stream_only:
        groups = tasks["group"].cat.categories
        pieces = tasks["group"].isin([each for each in groups if re.match(_PIECES, each)])
        found["bytes_shuffled"] = int(trace.shuffled_bytes + tasks["nbytes"][pieces].sum())
        found["bytes_read"] = read_bytes or trace.read_bytes
    if _has_device_records(trace):
        rows = trace["device"]
        found["bytes_copied"] = int(rows["nbytes"][rows["kind"].isin(HOST_COPIES)].sum())
        found["kernel_launches"] = round(rows["count"][rows["kind"].isin(KERNELS)].sum())
    return Counts(tasks=int(trace.finished.sum()), peak_memory=_peak_memory(trace), **found)


def kernel_share(trace: "Trace") -> float | None:
    """Of the GPUs' time: from their own records, or else from NVML's samples."""
    if not _has_device_records(trace):
        busy = trace["telemetry"]["utilization"].dropna()
        return float(busy.mean()) if len(busy) else None
    rows, workers = trace["device"], trace.info.workers
    gpus = {each.gpu_uuid or each.address for each in workers if each.device_records}
    seconds = rows["uncovered"][rows["kind"] == "kernel"].sum()
    return min(float(seconds) / len(gpus) / trace.seconds, 1.0)
