"""Joins what client, scheduler and workers recorded into one trace, on one clock."""

import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from dask.utils import key_split

from gpuscale.capture.device_table import joined
from gpuscale.capture.recording.calls import outside_tasks
from gpuscale.capture.recording.device_rows import device_rows
from gpuscale.capture.recording.faults import findings
from gpuscale.capture.recording.last_stacks import last_stack
from gpuscale.capture.recording.memory_tables import memory_tables, stacks_named
from gpuscale.capture.recording.raw_events import RawEvents
from gpuscale.capture.recording.source_tables import TaskOrigins, client_positions, code_tables
from gpuscale.capture.recording.stack_lines import StackLine, StackLines
from gpuscale.core.thinning import thinned
from gpuscale.core.trace import (
    CLIENT,
    CLIENT_RUN,
    NO_FRAME,
    NO_TASK,
    SCHEMAS,
    Trace,
    TraceInfo,
    WorkerInfo,
    table,
)
from gpuscale.privacy.secrets import Secrets
from gpuscale.privacy.source_secrets import secrets_in_source
from gpuscale.privacy.trace_secrets import redact_trace


def _submissions(raw: RawEvents) -> list[int]:
    """For each graph that the scheduler took, which of the client's submissions it was, or -1."""
    graphs, sent = (
        raw.scheduler["graphs"],
        [each.time - raw.start for each in raw.watch.submissions],
    )
    if sum(ours for _, ours, _ in graphs) == len(sent):
        numbers = iter(range(len(sent)))
        return [next(numbers) if ours else -1 for _, ours, _ in graphs]
    zero = raw.zero("scheduler")
    return [bisect_right(sent, time - zero) - 1 if ours else -1 for time, ours, _ in graphs]


class _Tasks:
    """Task executions in start order, each tied to its submission and to its inputs."""

    def __init__(self, raw: RawEvents) -> None:
        runs = []
        for worker, address in enumerate(raw.addresses):
            zero = raw.zero(address)
            for key, number, start, held, stop, *rest in raw.workers[address]["tasks"]:
                runs.append((start - zero, worker, number, key, held - zero, stop - zero, rest))
        self.outside, calls = outside_tasks(raw)
        self.calls = {f"call-{call.worker}-{call.number}": call for call in calls}
        for key, (_, worker, number, start, stop, *counters, _) in self.calls.items():
            runs.append((start, worker, number, key, stop, stop, [*counters, 0.0, math.nan]))
        runs.sort(key=lambda run: run[:3])
        zero = raw.zero("scheduler")
        slack = 2 * max(offset.error for offset in raw.offsets.values())
        numbered = zip(raw.scheduler["graphs"], _submissions(raw), strict=True)
        graphs = [(time - zero, number, tasks) for (time, _, tasks), number in numbered][::-1]

        self.rows: list[tuple[Any, ...]] = []
        self.keys = [run[3] for run in runs]
        self.submissions: list[int] = []
        self.edges: list[tuple[int, int]] = []
        self.row_of: list[dict[int, int]] = [{} for _ in raw.addresses]
        """By worker: the row of each of its task numbers."""
        self.history: dict[Any, list[int]] = {}
        self.recomputed = 0
        submitted: dict[Any, tuple[float, int, list[Any], bool]] = {}
        unrun: set[Any] = set()
        for row, (start, worker, number, key, held, _, rest) in enumerate(runs):
            while graphs and graphs[-1][0] <= start + slack:
                time, graph, tasks = graphs.pop()
                for new, inputs, pinned in tasks:
                    submitted[new] = (time, graph, inputs, pinned)
                    unrun.add(new)
            time, graph, inputs, pinned = submitted.get(key, (math.nan, -1, [], False))
            self.submissions.append(graph)
            succeeded = not math.isnan(rest[-1])
            if succeeded:
                self.recomputed += key in submitted and key not in unrun
                unrun.discard(key)
            self.edges.extend((self.history[k][-1], row) for k in inputs if k in self.history)
            self.history.setdefault(key, []).append(row)
            self.row_of[worker][number] = row
            call = self.calls.get(key)
            group, pinned = (call.group, True) if call else (key_split(key), pinned)
            self.rows.append((str(key), group, worker, time, start, held, *rest, pinned))

    def next_run(self, key: Any, time: float) -> int:
        """The execution that a wait which began at `time` was for, or -1."""
        return next((row for row in self.history.get(key, ()) if self.rows[row][4] >= time), -1)

    def maker(self, key: Any, time: float) -> int:
        """The execution whose result a worker had at `time`."""
        runs = reversed(self.history.get(key, ()))
        return next((row for row in runs if self.rows[row][4] <= time), NO_TASK)


def _with_stacks(raw: RawEvents, tasks: _Tasks, lines: StackLines) -> dict[str, pd.DataFrame]:
    """The tables that refer to stacks, and the stacks themselves."""
    stack_of: list[dict[int, int]] = []
    stacks: dict[tuple[str, tuple[StackLine, ...]], int] = {}
    parts = []
    client: dict[str, Any] = {"samples": raw.watch.samples, "stacks": raw.watch.stacks, "sites": ()}
    sources = [(CLIENT, client, raw.start)]
    sources += [(n, raw.workers[at], raw.zero(at)) for n, at in enumerate(raw.addresses)]
    for worker, events, zero in sources:
        rows = np.array(events["samples"], dtype=float).reshape(-1, len(SCHEMAS["samples"]))
        rows[:, 1] -= zero
        named = [] if worker == CLIENT else stacks_named(events, tasks.row_of[worker])
        if worker != CLIENT:
            rows[:, 0] = pd.Series(rows[:, 0].astype(int)).map(tasks.row_of[worker]).fillna(-1)
            rows = rows[rows[:, 0] >= 0]
        # A stack that only another client's task was seen in is not ours to store.
        used, place = np.unique(np.append(rows[:, 2], named).astype(int), return_inverse=True)
        sites = (events["sites"][each] if events["sites"] else () for each in used)
        texts = (events["stacks"][each] for each in used)
        keys = zip(texts, map(tuple, map(lines.of, sites)), strict=True)
        numbers = [stacks.setdefault(key, len(stacks)) for key in keys]
        rows[:, 2] = np.array(numbers)[place[: len(rows)]]
        stack_of += [dict(zip(used.tolist(), numbers, strict=True))] * (worker != CLIENT)
        parts.append(rows)
    dumps = {at: last_stack(dump, lines) for at, (*_, dump) in raw.scheduler["last_known"].items()}
    last = {at: stacks.setdefault(key, len(stacks)) for at, key in dumps.items() if key}
    own = [(number, *line) for (_, found), number in stacks.items() for line in found]
    return {
        "samples": table("samples", np.concatenate(parts)),
        "stacks": table("stacks", {"frames": [text for text, _ in stacks]}),
        "stack_lines": table("stack_lines", own),
        **memory_tables(raw, tasks.row_of, stack_of, tasks.maker, last),
    }


def _graphs(raw: RawEvents) -> pd.DataFrame:
    zero = raw.zero("scheduler")
    arrived = [time - zero for time, ours, _ in raw.scheduler["graphs"] if ours]
    sent = [each.time - raw.start for each in raw.watch.submissions]
    if len(sent) != len(arrived):
        sent = [time for time in sent if arrived and time <= arrived[-1]]
        arrived = [arrived[bisect_left(arrived, time)] for time in sent]
    return table("graphs", {"start": sent, "stop": arrived})


def _worker_tables(raw: RawEvents, tasks: _Tasks) -> dict[str, pd.DataFrame]:
    index = {address: worker for worker, address in enumerate(raw.addresses)}
    names = (
        "fetches",
        "transfers",
        "stalls",
        "marks",
        "metrics",
        "telemetry",
        "opened",
        "footers",
    )
    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in names}
    for _, label, start, stop in raw.client_marks:
        rows["marks"].append((CLIENT, label, start - raw.start, stop - raw.start))
    rows["marks"] += [(CLIENT, CLIENT_RUN, *times) for times in tasks.outside]
    load = [np.zeros((0, len(SCHEMAS["load"])))]
    for address, worker in index.items():
        events, zero = raw.workers[address], raw.zero(address)
        for key, start, stop in events["fetches"]:
            task = tasks.next_run(key, start - zero)
            rows["fetches"].append((worker, task, start - zero, stop - zero))
        for source, start, stop, nbytes in events["transfers"]:
            sender = index.get(source, -1)
            rows["transfers"].append((worker, sender, start - zero, stop - zero, nbytes))
        for kind, start, stop, nbytes in events["stalls"]:
            rows["stalls"].append((worker, kind, start - zero, stop - zero, nbytes))
        for number, label, start, stop in events["marks"]:
            if number in tasks.row_of[worker]:
                task = tasks.row_of[worker][number]
                rows["marks"].append((task, label, start - zero, stop - zero))
        for number, file, *facts in events["opened"]:
            if number in tasks.row_of[worker]:
                rows["opened"].append((tasks.row_of[worker][number], file, *facts))
        rows["footers"] += events["footers"]
        rows["telemetry"] += ((worker, at - zero, *values) for at, *values in events["telemetry"])
        ticks = np.reshape(events["load"], (-1, 5)) - [zero, 0, 0, 0, 0]
        load.append(np.insert(ticks, 0, worker, axis=1))
        rows["metrics"].extend((worker, *row) for row in events["metrics"])
    return {name: table(name, found) for name, found in [*rows.items(), ("load", np.vstack(load))]}


def _origins(raw: RawEvents, tasks: _Tasks) -> TaskOrigins | None:
    if not raw.watch.frames:
        return None
    events = [raw.workers[address] for address in raw.addresses]
    fusions = {name: parts for each in events for name, parts in each["fusions"].items()}
    called_at = {key: call.frame for key, call in tasks.calls.items()}
    return TaskOrigins(raw.watch, tasks.keys, tasks.submissions, fusions, called_at)


def _source_tables(
    raw: RawEvents, tasks: _Tasks, origins: TaskOrigins | None, lines: StackLines
) -> dict[str, pd.DataFrame]:
    if origins is None:
        return {}
    positions = client_positions(raw.watch)
    for address, row_of in zip(raw.addresses, tasks.row_of, strict=True):
        positions += origins.positions(raw.workers[address], row_of, raw.zero(address))
    return {
        **code_tables(raw.watch, raw.root, lines.sources),
        **origins.tables(tasks.edges),
        "positions": table("positions", positions),
    }


def _device(raw: RawEvents, tasks: _Tasks, origins: TaskOrigins | None) -> pd.DataFrame:
    frame_of = origins.frame_of_part if origins else lambda task, part: NO_FRAME
    each = (
        device_rows(worker, raw.workers[address], raw.zero(address), tasks.row_of[worker], frame_of)
        for worker, address in enumerate(raw.addresses)
        if raw.workers[address]["device"]
    )
    return joined(each, raw.stop - raw.start)


def _workers(raw: RawEvents) -> Iterator[WorkerInfo]:
    """Those whose events were lost come last, so that no table refers to them."""
    seconds = raw.stop - raw.start
    for address in (*raw.addresses, *raw.lost):
        joined, left = raw.lifetime(address)
        facts = {"threads": raw.scheduler["threads"].get(address, 1)}
        facts["memory_limit"] = raw.scheduler["last_known"].get(address, [None])[0]
        if address in raw.addresses:
            events, zero = raw.workers[address], raw.zero(address)
            facts = events["info"] | {"result_types": sorted(events["types"])}
            facts["clock_error"] = raw.offsets[address].error
            # A worker that has been told to leave still finishes the tasks that it has begun.
            left = max([left, *(task[3] - zero for task in events["tasks"] if left < seconds)])
        yield WorkerInfo(
            address=address, joined=max(joined, 0), left=left if left < seconds else None, **facts
        )


def assemble(raw: RawEvents, early: str | None = None) -> Trace:
    """`early` completes "the job ..." if it did not finish."""
    tasks, workers = _Tasks(raw), tuple(_workers(raw))
    origins, lines = _origins(raw, tasks), StackLines(raw)
    one_host = all(
        worker.host == raw.scheduler["host"] and worker.clock_error == 0
        for worker in workers[: len(raw.addresses)]
    )
    info = TraceInfo(
        seconds=raw.stop - raw.start,
        workers=workers,
        cores=raw.scheduler["cores"] if one_host else None,
        scheduler_cpu=raw.scheduler["cpu"],
        loopback_bytes=raw.loopback_bytes if one_host else None,
        findings=(*findings(raw, workers, tasks.recomputed, early), *raw.noticed),
    )
    tables = {
        "tasks": table("tasks", tasks.rows),
        "edges": table("edges", tasks.edges),
        "graphs": _graphs(raw),
        "payloads": table(
            "payloads", [(each.time - raw.start, each.nbytes) for each in raw.watch.submissions]
        ),
        **_with_stacks(raw, tasks, lines),
        **_worker_tables(raw, tasks),
        **_source_tables(raw, tasks, origins, lines),
        "device": _device(raw, tasks, origins),
    }
    secrets = Secrets.here(sys.argv)
    sources = {*raw.watch.sources.values(), *lines.sources.values()}
    secrets.add(s for text in sources for s in secrets_in_source(text))
    return redact_trace(thinned(Trace(info, tables)), secrets)
