"""What recording costs a job that keeps both cores busy."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from distributed import Client, performance_report

from benchmarks.speed.pairs import Cost, rotate, row, timed
from gpuscale.capture.recording.recorder import Recorder


def spin(rounds: int) -> None:
    for _ in range(rounds):
        pass


def recording_rows(client: Client, pairs: int) -> Iterator[tuple[str, ...]]:
    with timed() as probe:
        spin(20_000_000)

    def job(watch: Callable[[], Any], seconds: float, tasks: int) -> Cost:
        client.run_on_scheduler(int)
        with watch(), timed() as cost:
            rounds = [int(20_000_000 * seconds / probe.wall)] * tasks
            client.gather(futures := client.map(spin, rounds, pure=False))
        client.cancel(futures)
        return cost

    with tempfile.NamedTemporaryFile(suffix=".html") as file:
        watchers = {
            "plain": contextlib.nullcontext,
            "recorded": lambda: Recorder(client),
            "performance_report": lambda: performance_report(file.name),
        }
        for seconds, tasks, target in ((0.05, 20, 1.02), (0.002, 300, 1.05)):
            sides = {name: partial(job, each, seconds, tasks) for name, each in watchers.items()}
            rotate(sides, 1)
            costs = rotate(sides, 4 * pairs)
            for name, goal in (("recorded", target), ("performance_report", None)):
                what = f"{name}, {seconds * 1e3:g} ms tasks, against unrecorded"
                yield row(what, costs[name], costs["plain"], goal)
