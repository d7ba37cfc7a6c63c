"""Which transport really carried the data, and what the links and GPUs achieved."""

import math

import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.results import GpuUsage, PairRate, Symptom
from gpuscale.core.codes import Code
from gpuscale.core.intervals import Floats, spans, union_seconds
from gpuscale.core.spec import UcxOptions
from gpuscale.core.trace import Trace

SHARED_MEMORY = {"sysv", "posix", "cma", "knem", "xpmem"}


def _counted(trace: Trace, column: str) -> pd.Series:
    """How far a counter moved on each worker's GPU; NaN where it is not reported."""
    by_worker = trace["telemetry"].groupby("worker")[column]
    return (by_worker.max() - by_worker.min()).reindex(range(len(trace.info.workers)))


def _fallback(case: str, **facts: object) -> Symptom:
    return Symptom(Code.TRANSPORT_FALLBACK, facts, case)


def _unproven(case: str) -> Symptom:
    return Symptom(Code.TRANSPORT_UNPROVEN, case=case)


def _nvlink(trace: Trace, lanes: set[str], moved: float) -> tuple[str | None, Symptom | None]:
    """The counters see the bytes themselves, so they overrule what UCX's log says."""
    if trace.shuffled_bytes > moved / 2:
        return "ucx:tcp", _fallback("p2p_shuffle")
    if trace.rehearsal and lanes:  # Within one GPU, CUDA IPC uses no link.
        return (
            ("ucx:cuda_ipc", None) if "cuda_ipc" in lanes else ("ucx:tcp", _fallback("no_cuda_ipc"))
        )
    received = _counted(trace, "nvlink_rx_bytes")
    fetched = trace["transfers"].groupby("worker")["nbytes"].sum()
    seen = received.fillna(0).reindex(fetched.index).clip(upper=fetched)
    share = float(seen.sum() / fetched.sum())
    none, whole = thresholds.NVLINK_SHARES
    if share >= whole:
        return "nvlink", None
    if share <= none and lanes and "cuda_ipc" not in lanes:
        return "ucx:tcp", _fallback("no_cuda_ipc")
    if received.isna().any():
        used = "ucx:cuda_ipc" if lanes else None
        return used, _unproven("no_counters")
    return "nvlink:partly" if share > none else "ucx:no-nvlink", _fallback(
        "nvlink_unused", share=share
    )


def transport_used(
    trace: Trace, asked: str, options: UcxOptions
) -> tuple[str | None, Symptom | None]:
    """What carried the data, or None where nothing proves it; and a symptom if that is wrong."""
    workers = trace.info.workers
    if not workers[0].speaks_ucx:
        return "tcp", None if asked == "tcp" else _fallback("tcp", asked=asked)
    moved = float(trace["transfers"]["nbytes"].sum()) + trace.shuffled_bytes * (
        1 - 1 / len(workers)
    )
    if moved < thresholds.ENOUGH_BYTES:
        return None, None
    lanes = {lane for w in workers for found in (w.ucx_lanes or {}).values() for lane in found}
    if asked == "nvlink":
        return _nvlink(trace, lanes, moved)
    if not lanes:
        return None, _unproven("no_log")
    if "cuda_ipc" in lanes:
        return "ucx:cuda_ipc", _fallback("cuda_ipc")
    on_loopback = (trace.info.loopback_bytes or 0) > moved / 2
    used = "ucx:tcp"
    if any(lane.startswith(("rc", "dc", "ud")) for lane in lanes):
        used = "ucx:infiniband"
    elif lanes & SHARED_MEMORY and not on_loopback:
        used = "ucx:shared-memory"
    if options.infiniband and used != "ucx:infiniband":
        return used, _fallback("no_infiniband")
    if options.shared_memory and used == "ucx:tcp":
        return used, _fallback("no_shared_memory")
    return used, None


def slow_sends(trace: Trace) -> tuple[Floats, Floats]:
    """When a P2P shuffle's messages were taking long."""
    stalls = trace["stalls"]
    slow = stalls["stop"] - stalls["start"] >= thresholds.LONG_SECONDS
    return spans(stalls[slow & (stalls["kind"] == "p2p-send")])


def pair_rates(trace: Trace) -> tuple[PairRate, ...]:
    """Bytes over the time in which each pair had a transfer open, for the busiest pairs."""
    transfers = trace["transfers"]
    pairs = transfers[transfers["source"] >= 0].groupby(["source", "worker"])
    rates = []
    for (source, target), nbytes in pairs["nbytes"].sum().nlargest(256).sort_index().items():
        seconds = union_seconds(*spans(pairs.get_group((source, target))))
        if nbytes >= thresholds.ENOUGH_BYTES and seconds > 0:
            rate = nbytes / seconds
            rates.append(
                PairRate(source=source, target=target, bytes=nbytes, bytes_per_second=rate)
            )
    return tuple(rates)


def gpu_usage(trace: Trace) -> GpuUsage | None:
    rows = trace["telemetry"]
    peaks = [each.peak_gpu_bytes for each in trace.info.workers if each.peak_gpu_bytes]
    if rows.empty and not peaks:
        return None

    def known(value: float) -> float | None:
        return None if math.isnan(value) else float(value)

    def counted(column: str) -> float | None:
        """Workers that share a GPU read the same counter."""
        gpus = [each.gpu_uuid or str(index) for index, each in enumerate(trace.info.workers)]
        return known(_counted(trace, column).groupby(gpus).max().sum(skipna=False))

    pcie = rows["pcie_rx_bytes_per_second"] + rows["pcie_tx_bytes_per_second"]
    return GpuUsage(
        utilization=known(rows["utilization"].mean()),
        peak_memory_bytes=max(peaks, default=None),
        reserved_memory_bytes=known(rows["memory_bytes"].max()),
        pcie_bytes_per_second=known(pcie.mean()),
        nvlink_bytes=counted("nvlink_rx_bytes"),
        energy_joules=counted("energy_joules"),
    )
