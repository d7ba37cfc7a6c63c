"""Ties a worker's device records to the tasks, and the parts of fused tasks, that launched them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpuscale.capture.device_table import device_table
from gpuscale.core.trace import NO_FRAME, NO_TASK


def _nearest(launches: pd.DataFrame, events: pd.DataFrame, direction: Any) -> pd.DataFrame:
    """For each launch, in order, the event of its thread that is next before it or after it."""
    events = events.astype({"thread": int, "time": float}).sort_values("time", kind="stable")
    joined = pd.merge_asof(launches, events, on="time", by="thread", direction=direction)
    return joined.sort_values("row")


def device_rows(
    worker: int,
    events: Mapping[str, Any],
    zero: float,
    row_of: Mapping[int, int],
    frame_of: Callable[[int, str], int],
) -> pd.DataFrame:
    """`row_of` maps the worker's task numbers to the trace's. Other clients' records are left out.

    `frame_of` gives the line that made a named part of a task.
    """
    log = events["device"]
    time, thread = np.array(log["launched"]), np.array(log["thread"]).astype(int)
    launches = pd.DataFrame({"time": time, "thread": thread, "row": np.arange(len(time))})
    launches = launches.sort_values("time")
    tasks = pd.DataFrame(events["launchers"], columns=["number", "thread", "time", "stop"])
    found = _nearest(launches, tasks, "backward")
    stop = found["stop"].to_numpy(float)
    number = found["number"].astype(float).where(time <= stop)
    task = number.map(row_of).fillna(NO_TASK).to_numpy(int)

    ends = pd.DataFrame(events["part_ends"], columns=["thread", "time", "part"])
    found = _nearest(launches, ends.assign(end=ends["time"]), "forward")
    fused = (task != NO_TASK) & (found["end"].to_numpy(float) <= stop)
    codes, parts = pd.MultiIndex.from_arrays([task[fused], found["part"][fused]]).factorize()
    frame = np.full(len(task), NO_FRAME)
    frame[fused] = np.array([frame_of(*each) for each in parts], dtype=int)[codes]

    rows = device_table(log, worker, zero).assign(task=task, frame=frame)
    return rows[number.isna().to_numpy() | (task != NO_TASK)]
