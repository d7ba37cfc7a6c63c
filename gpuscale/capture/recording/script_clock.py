"""Takes gpuscale's own work off the clock, and a script's imports and the start and end of its cluster."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuscale.capture.recording.client_watch import ClientEvents
from gpuscale.core.intervals import Grid
from gpuscale.core.trace import CLIENT, HOST_CALLS, SCHEMAS, TIMES, Trace

_NOT_THE_JOB = {
    "recording": r"gpuscale\.capture\.recording\.(recorder|one_run):_?(attach|collect|detach)\w*;",
    "cluster": r"(distributed\.deploy|dask_cuda|dask_jobqueue)[\w.]*:"
    r"(__init__|__enter__|__exit__|close|wait_for_workers);"
    r"|distributed\.client:(__exit__|close|shutdown|restart|wait_for_workers);"
    r"|distributed\.client:__init__;distributed\.(client:start|utils:)"
    r"|gpuscale\.run\.(clusters\.adoption|scripts\.trial):",
    "imports": r"(_frozen_)?importlib[\w.]*:_find_and_load",
}
"""Patterns for the client's stacks. The first that matches names the sample."""
_PATTERNS = [re.compile(rf"(^|;)({pattern})") for pattern in _NOT_THE_JOB.values()]


def _kind(stack: str) -> int:
    return next((i for i, pattern in enumerate(_PATTERNS) if pattern.search(stack)), -1)


def seconds_of_the_job(watch: ClientEvents) -> float:
    """For a trial of which only the client was watched."""
    rows = np.reshape(watch.samples, (-1, len(SCHEMAS["samples"])))
    time, stack = rows[:, 1], rows[:, 2].astype(int)
    edges = np.concatenate([[watch.started], (time[1:] + time[:-1]) / 2, [watch.stopped]])
    skipped = np.array([_kind(each) >= 0 for each in watch.stacks], dtype=bool)[stack]
    return watch.stopped - watch.started - float(np.diff(edges)[: len(time)][skipped].sum())


def on_the_jobs_clock(
    trace: Trace, copies: Sequence[tuple[float, float]] = (), script: bool = True
) -> Trace:
    """The same trace on a clock that stands still meanwhile, unless the cluster has work.

    `copies` are when the client copied values for the answer's digest.
    """
    samples, tasks, graphs = trace["samples"], trace["tasks"], trace["graphs"]
    mine = samples[samples["task"] == CLIENT]
    kinds = [_kind(each) if script else -1 for each in trace["stacks"]["frames"]]
    kind = np.array(kinds, dtype=int)[mine["stack"]]
    pauses = np.clip(np.reshape(copies, (-1, 2)).T, 0, trace.seconds)
    if not ((kind >= 0).any() or pauses.size):
        return trace
    time = mine["time"].to_numpy()
    edges = np.concatenate([[0.0], (time[1:] + time[:-1]) / 2, [trace.seconds]])
    starts, stops = edges[: len(time)], edges[1 : len(time) + 1]
    device = trace["device"][~trace["device"]["kind"].isin(HOST_CALLS)]
    queued = np.fmin(tasks["submitted"], tasks["start"])
    begun = np.concatenate([queued, graphs["start"], device["launched"], device["start"]])
    ended = np.concatenate([tasks["stop"], graphs["stop"], device["stop"], device["stop"]])
    grid = Grid(trace.seconds, edges, begun, ended, *pauses)
    idle, copying = grid.level(begun, ended) == 0, grid.level(*pauses) > 0
    skipped = {
        name: np.where(
            copying, name == "recording", grid.level(starts[kind == index], stops[kind == index])
        )
        * idle
        for index, name in enumerate(_NOT_THE_JOB)
    }
    clock = np.concatenate([[0.0], np.cumsum(grid.widths * (1 - sum(skipped.values())))])
    if clock[-1] <= 0:
        return trace

    def at(time: float) -> float:
        return float(np.interp(time, grid.times, clock))

    def moved(name: str, events: pd.DataFrame) -> pd.DataFrame:
        columns = [column for column in TIMES if column in SCHEMAS[name]]
        return events.assign(**{c: np.interp(events[c], grid.times, clock) for c in columns})

    cell = np.clip(np.searchsorted(grid.times, time) - 1, 0, len(idle) - 1)
    dropped = mine.index[((kind >= 0) | copying[cell]) & idle[cell]]
    tables = dict(trace.tables) | {"samples": samples.drop(dropped)}
    left_out = {name: grid.total(level) for name, level in skipped.items()}
    workers = tuple(
        each.model_copy(update={"joined": at(each.joined), "left": each.left and at(each.left)})
        for each in trace.info.workers
    )
    info = trace.info.model_copy(
        update={"seconds": float(clock[-1]), "left_out": left_out, "workers": workers}
    )
    return Trace(info, {name: moved(name, events) for name, events in tables.items()})
