"""Finds the line that computes with one of Dask's local schedulers, and not on the cluster."""

from typing import NamedTuple

import numpy as np

from gpuscale.core.trace import CLIENT, NO_FRAME, Trace
from gpuscale.core.user_code import UserCode

LOCAL_SCHEDULER = "dask.local:get_async"
"""The threaded, multiprocessing and synchronous schedulers all run in it."""


class LocalWork(NamedTuple):
    share: float = 0.0
    """Of the client's time."""
    place: str | None = None
    """FILE:LINE, if it is in the user's code."""


def local_scheduler(trace: Trace) -> LocalWork:
    local = np.flatnonzero([LOCAL_SCHEDULER in each for each in trace["stacks"]["frames"]])
    if not len(local):
        return LocalWork()
    samples = trace["samples"][trace["samples"]["task"] == CLIENT]
    times = samples["time"][samples["stack"].isin(local)]
    if times.empty:
        return LocalWork()
    code, share = UserCode(trace), len(times) / len(samples)
    frame = code.own_line(int(np.bincount(code.client_frames(times) + 1).argmax()) - 1)
    if frame == NO_FRAME:
        return LocalWork(share)
    return LocalWork(share, f"{code.frames[frame].file}:{code.frames[frame].line}")
