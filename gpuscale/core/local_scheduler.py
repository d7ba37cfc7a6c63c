"""Finds the line that computes with one of Dask's local schedulers, and not on the cluster."""

import numpy as np

from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding
from gpuscale.core.trace import CLIENT, NO_FRAME, Trace
from gpuscale.core.user_code import UserCode

LOCAL_SCHEDULER = "dask.local:get_async"
"""The threaded, multiprocessing and synchronous schedulers all run in it."""


def local_scheduler(trace: Trace, least: float) -> Finding | None:
    """If the client spent more than this share of its time in a scheduler of its own."""
    local = np.flatnonzero([LOCAL_SCHEDULER in each for each in trace["stacks"]["frames"]])
    if not len(local):
        return None
    samples = trace["samples"][trace["samples"]["task"] == CLIENT]
    times = samples["time"][samples["stack"].isin(local)]
    if len(times) <= least * len(samples):
        return None
    code, where = UserCode(trace), "The job"
    if (
        frame := code.own_line(int(np.bincount(code.client_frames(times) + 1).argmax()) - 1)
    ) != NO_FRAME:
        where = f"{code.frames[frame].file}:{code.frames[frame].line}"
    return Finding(
        code=Code.LOCAL_SCHEDULER,
        message=f"{where} computes with a local scheduler, so that work ran on the client, and "
        "no number of workers speeds it up.",
        fix='Remove scheduler="threads" (or "processes" or "sync") from that call or from dask.config.',
    )
