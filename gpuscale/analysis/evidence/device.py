"""Where copies, kernels and cuDF's spilling get in each other's way on a GPU."""

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, overlap, ratio, spans
from gpuscale.core.trace import SPILLS, Trace

CUDF_SPILLS = ("cudf-spill/gpu-to-cpu", "cudf-spill/cpu-to-gpu")


def copies_waited_for(trace: Trace, sync: Floats) -> dict[Cause, Floats]:
    """Of each task's closing wait for the device, the seconds in which another thread was copying.

    A copy is a spill's if its worker was spilling then, and otherwise a transfer's.
    """
    tasks, stalls = trace["tasks"], trace["stalls"]
    stop, worker = tasks["stop"].to_numpy(), tasks["worker"].to_numpy()
    every, spill = np.zeros(len(sync)), np.zeros(len(sync))
    for index, copies in stalls[stalls["kind"] == "device-copy"].groupby("worker"):
        spills = stalls[(stalls["worker"] == index) & stalls["kind"].isin(SPILLS)]
        first, last = spans(copies)
        spilling = overlap(first, last, *spans(spills)) > thresholds.COPY_IN_SPILL * (last - first)
        here = worker == index
        waits = stop[here] - sync[here], stop[here]
        every[here] = np.minimum(overlap(*waits, first, last), sync[here])
        spill[here] = np.minimum(overlap(*waits, first[spilling], last[spilling]), every[here])
    return {Cause.TRANSFER: every - spill, Cause.SPILL: spill}


def cudf_spilled(trace: Trace, unit: str) -> pd.Series:
    """By worker, cuDF's own count of its spilling and unspilling, in `seconds` or `bytes`."""
    metrics = trace["metrics"]
    rows = metrics[metrics["name"].isin(CUDF_SPILLS) & (metrics["unit"] == unit)]
    return rows.groupby("worker")["value"].sum()


def unsampled_cudf_spill(trace: Trace, sampled: Floats, compute: Floats) -> Floats:
    """What cuDF counted beyond the samples and the stalls, spread over its worker's computing."""
    worker, stalls = trace["tasks"]["worker"].to_numpy(), trace["stalls"]
    outside = stalls[stalls["kind"] == "spill-cudf"]
    extra = np.zeros(len(compute))
    for index, counted in cudf_spilled(trace, "seconds").items():
        here, (start, stop) = worker == index, spans(outside[outside["worker"] == index])
        missing = counted - (stop - start).sum() - sampled[here].sum()
        extra[here] = compute[here] * np.clip(ratio(missing, compute[here].sum()), 0, 1)
    return extra


def share_behind_kernels(trace: Trace) -> float:
    """Of the time in transfers, the share in which a copy at either end waited for kernels."""
    transfers, stalls = trace["transfers"], trace["stalls"]
    start, stop = spans(transfers)
    waited = np.zeros(len(start))
    for worker, waits in stalls[stalls["kind"] == "behind-kernel"].groupby("worker"):
        here = ((transfers["source"] == worker) | (transfers["worker"] == worker)).to_numpy()
        waited[here] += overlap(start[here], stop[here], *spans(waits))
    return float(ratio(np.minimum(waited, stop - start).sum(), (stop - start).sum()))
