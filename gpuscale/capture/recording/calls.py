"""The job's work outside tasks: its calls of `client.run`, and of actors' methods."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuscale.capture.probes.cuda import wait_for_device
from gpuscale.capture.recording.raw_events import RawEvents
from gpuscale.core.intervals import Floats, union_seconds
from gpuscale.core.trace import CLIENT_RUN, CLIENT_RUN_SHARE, NO_FRAME, SCHEMAS


class Call(NamedTuple):
    """One worker's part of a call. It becomes a row of the tasks, which gives no result."""

    group: str
    worker: int
    number: int
    start: float
    stop: float
    cpu: float
    core_wait: float
    frame: int
    """The line that made the call; for an actor, that of the client's samples meanwhile, if any."""


def _on_workers(raw: RawEvents) -> Iterator[Call]:
    """A worker cannot tell whose `client.run` it serves. Ours lie within one that the client made."""
    ours = sorted(run for run in raw.job_runs if run.function != wait_for_device.__name__)
    sampled = np.reshape(raw.watch.samples, (-1, len(SCHEMAS["samples"])))[:, 1]
    moves = np.vstack([[-np.inf, NO_FRAME], np.reshape(raw.watch.moves, (-1, 2))])
    starts = [run.start - raw.start for run in ours]
    for worker, address in enumerate(raw.addresses):
        zero, error = raw.zero(address), raw.offsets[address].error
        for actor, method, number, start, stop, cpu, wait in raw.workers[address]["calls"]:
            if actor is None:
                at = bisect_right(starts, start - zero + error) - 1
                if at < 0 or stop - zero - error > ours[at].stop - raw.start:
                    continue
                method, frame = f"{CLIENT_RUN}({ours[at].function})", ours[at].frame
            elif actor not in raw.scheduler["sent"] and raw.shared:
                continue
            else:
                first, end = np.searchsorted(sampled, np.add([start, stop], raw.start - zero))
                frame = NO_FRAME
                if first < end:
                    seen = sampled[(first + end) // 2]
                    frame = int(moves[np.searchsorted(moves[:, 0], seen, "right") - 1, 1])
            yield Call(method, worker, number, start - zero, stop - zero, cpu, wait, frame)


def _launches_outside_tasks(raw: RawEvents, address: str) -> Floats:
    """In order of time."""
    log = raw.workers[address]["device"] or {"launched": (), "thread": ()}
    threads = [thread for _, thread, *_ in raw.workers[address]["launchers"]]
    return np.sort(np.array(log["launched"])[~np.isin(log["thread"], threads)]) - raw.zero(address)


def outside_tasks(raw: RawEvents) -> tuple[list[tuple[float, float]], list[Call]]:
    """When such work went on; and its calls, unless they are so short that they only set up.

    A short call may launch long kernels, so one that launched anything is always kept.
    """
    calls = list(_on_workers(raw))
    times = [(run.start - raw.start, run.stop - raw.start) for run in raw.job_runs]
    times += [(call.start, call.stop) for call in calls if not call.group.startswith(CLIENT_RUN)]
    seconds = union_seconds(*np.reshape(times, (-1, 2)).T)
    if calls and seconds <= CLIENT_RUN_SHARE * (raw.stop - raw.start):
        launches = [_launches_outside_tasks(raw, address) for address in raw.addresses]
        calls = [c for c in calls if np.ptp(np.searchsorted(launches[c.worker], [c.start, c.stop]))]
    return times, calls
