"""Trials in the Trace Event format, which Perfetto opens.

A worker is a process, with a track for each thread and further ones for its transfers. An arrow joins
the two ends of a transfer.
"""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from gpuscale.core.causes import CLASSES
from gpuscale.report.chart_data import Timeline, lanes

Event = dict[str, Any]
TRACKS = 10_000
"""Track numbers for each worker. Perfetto wants them to differ between processes too."""


def _named(kind: str, pid: int, tid: int, name: str) -> Event:
    return {"ph": "M", "name": f"{kind}_name", "pid": pid, "tid": tid, "args": {"name": name}}


def _slice(name: str, pid: int, tid: int, start: float, stop: float) -> Event:
    begin, end = (round(max(time, 0) * 1e6) for time in (start, stop))
    return {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": begin, "dur": end - begin}


def _tasks(timeline: Timeline, first_pid: int) -> Iterator[Event]:
    names = timeline.names
    for worker, thread in (
        timeline.tasks[["worker", "thread"]].drop_duplicates().to_numpy().tolist()
    ):
        pid = first_pid + worker
        yield _named("thread", pid, pid * TRACKS + thread, f"thread {thread + 1}")
    for task in timeline.tasks.itertuples(index=False):
        pid, details = first_pid + task.worker, {"mostly": CLASSES[task.kind].value}
        if key := getattr(task, "key", None):
            details["key"] = key
        if task.line >= 0:
            line = names.lines[task.line]
            details |= {"line": f"{line.file}:{line.line}", "code": line.code or ""}
        name, tid = names.task_groups[task.group], pid * TRACKS + task.thread
        yield _slice(name, pid, tid, task.start, task.stop) | {"cat": "task", "args": details}


def _transfers(timeline: Timeline, first_pid: int, flows: Iterator[int]) -> Iterator[Event]:
    """A task stream does not say who sent a transfer, so it has only the receiving end."""
    moved = timeline.transfers[timeline.transfers["stop"] > timeline.transfers["start"].clip(0)]
    moved = moved.assign(flow=list(itertools.islice(flows, len(moved))))
    sides = (("sending", "source", "worker", "to"), ("receiving", "worker", "source", "from"))
    for index, (track, here, there, word) in enumerate(sides, 1):
        ends = moved[moved[here] >= 0].sort_values("start")
        ends = ends.assign(here=ends[here], there=ends[there])
        ends = ends.assign(lane=lanes(ends["here"], ends["start"], ends["stop"]))
        first_tid = index * TRACKS // 3
        for worker, lane in ends[["here", "lane"]].drop_duplicates().to_numpy().tolist():
            pid = first_pid + worker
            yield _named("thread", pid, pid * TRACKS + first_tid + lane, f"{track} {lane + 1}")
        for end in ends.itertuples(index=False):
            pid = first_pid + end.here
            name = "transfer" + f" {word} worker {end.there + 1}" * (end.there >= 0)
            event = _slice(name, pid, pid * TRACKS + first_tid + end.lane, end.start, end.stop)
            event |= {
                "cat": "transfer",
                "args": {} if pd.isna(end.nbytes) else {"bytes": end.nbytes},
            }
            if end.there >= 0:
                event |= {"bind_id": hex(end.flow), "flow_out" if word == "to" else "flow_in": True}
            yield event


def perfetto_trace(trials: Sequence[tuple[str, Timeline]]) -> str:
    """Each trial has a title, and begins at zero."""
    events: list[Event] = []
    pid, flows = 1, itertools.count(1)
    for title, timeline in trials:
        for worker in range(len(timeline.shares)):
            events.append(_named("process", pid + worker, 0, f"{title}: worker {worker + 1}"))
        events += [*_tasks(timeline, pid), *_transfers(timeline, pid, flows)]
        pid += len(timeline.shares)
    return (
        json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}, separators=(",", ":")) + "\n"
    )
