"""Trials in the Trace Event format, which Perfetto opens.

A worker is a process, with a track for each thread and further ones for its transfers. An arrow joins
the two ends of a transfer. A GPU is a process too, with a track for its kernels and copies, and further
ones where they overlap.
"""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from gpuscale.core.causes import CLASSES, GpuActivity
from gpuscale.report.chart_data import Timeline, lanes

Event = dict[str, Any]
TRACKS = 10_000
"""Track numbers for each worker. Perfetto wants them to differ between processes too."""


def _named(kind: str, pid: int, tid: int, name: str) -> Event:
    return {"ph": "M", "name": f"{kind}_name", "pid": pid, "tid": tid, "args": {"name": name}}


def _slice(
    name: str, pid: int, tid: int, start: float, stop: float, digits: int | None = None
) -> Event:
    begin, end = (round(max(time, 0) * 1e6, digits) for time in (start, stop))
    return {
        "ph": "X",
        "name": name,
        "pid": pid,
        "tid": tid,
        "ts": begin,
        "dur": round(end - begin, digits),
    }


def _line(timeline: Timeline, index: int) -> dict[str, str]:
    line = timeline.names.lines[index] if index >= 0 else None
    return {"line": f"{line.file}:{line.line}", "code": line.code or ""} if line else {}


def _records(timeline: Timeline, first_pid: int) -> Iterator[Event]:
    """Kernels may take microseconds, so their times keep the nanoseconds."""
    records = timeline.records.rename(columns={"count": "records"})
    for gpu, lane in records[["gpu", "lane"]].drop_duplicates().to_numpy().tolist():
        pid = first_pid + gpu
        yield _named("thread", pid, pid * TRACKS + lane, f"device {lane + 1}")
    for name, row in zip(timeline.record_names(records), records.itertuples(), strict=True):
        details: Event = _line(timeline, row.line)
        if row.nbytes:
            details |= {"bytes": row.nbytes, "pinned bytes": row.pinned}
        if row.records > 1:
            details |= {"records": row.records, "busy seconds": row.seconds}
        pid = first_pid + row.gpu
        event = _slice(name, pid, pid * TRACKS + row.lane, row.start, row.stop, digits=3)
        yield event | {"cat": list(GpuActivity)[row.activity].value, "args": details}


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
        details |= _line(timeline, task.line)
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
        for gpu in range(len(timeline.gpus)):
            events.append(_named("process", pid + gpu, 0, f"{title}: GPU {gpu + 1}"))
        events += _records(timeline, pid)
        pid += len(timeline.gpus)
    return (
        json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}, separators=(",", ":")) + "\n"
    )
