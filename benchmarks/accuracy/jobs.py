"""Jobs modelled on public reports of Dask jobs that failed to scale. The labels are model-labelled.

A sleep stands for a kernel: it holds a worker but no core, so eight workers can scale on two.
"""

import fcntl
import io
import sys
import time
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from distributed import Lock
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.case import Case, Setup


def work(seconds: float, *inputs: Any) -> int:
    time.sleep(seconds)
    return 1


def each(function: Any, *arguments: Any) -> Any:
    return dask.delayed(function, pure=False)(*arguments)


def even(seconds: float = 0.25) -> list[Any]:
    """Nothing is wrong."""
    return [each(work, seconds) for _ in range(16)]


def straggler(skewed: bool) -> list[Any]:
    """One task holds 40% of the work."""
    times = [0.8] + [1.2 / 31] * 31 if skewed else [2 / 32] * 32
    return [each(work, seconds) for seconds in times]


class Volume(io.FileIO):
    """A file on a volume that serves one reader at a time."""

    delay = 0.0

    def read(self, size: int = -1) -> bytes:
        if self.delay:
            with open(Path(self.name).with_name(".volume"), "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                time.sleep(self.delay)
            self.delay = 0.0
        return super().read(size)


def load(path: str, delay: float) -> int:
    with Volume(path) as file:
        file.delay = delay
        return len(pd.read_parquet(file)) * work(0.03)


def one_volume(scratch: str, delay: float) -> list[Any]:
    """Readers queue on one volume."""
    return [each(load, f"{scratch}/0.parquet", delay) for _ in range(32)]


def write_files(folder: Path, files: int, rows: int, groups: int = 1) -> None:
    folder.mkdir(exist_ok=True)
    frame = pd.DataFrame(np.random.default_rng(0).random((rows, 12))).rename(columns=str)
    for index in range(files):
        frame.to_parquet(folder / f"{index}.parquet", row_group_size=rows // groups)


def prepare_layouts(folder: Path) -> None:
    write_files(folder / "small", 3000, 8)
    write_files(folder / "merged", 16, 1500)
    write_files(folder / "one-group", 1, 32_000)
    write_files(folder / "many-groups", 1, 32_000, groups=16)


def footers(scratch: str, layout: str) -> list[Any]:
    """The client reads thousands of footers to balance its tasks."""
    paths = Path(scratch, layout).glob("*.parquet")
    rows = sum(
        pq.ParquetFile(path).schema_arrow.names and pq.read_metadata(path).num_rows
        for path in paths
    )
    return [each(work, rows / 24_000 / 16) for _ in range(16)]


def per_row(part: pd.DataFrame) -> int:
    return work(len(part) / 16_000)


def row_groups(scratch: str, layout: str) -> Any:
    """One row group, so one partition, so one busy worker."""
    frame = dd.read_parquet(f"{scratch}/{layout}", split_row_groups=True)
    return frame.map_partitions(per_row, meta=(None, "int64"))


def tiny_tasks(tasks: int) -> list[Any]:
    """The tasks are shorter than the scheduler's own work for each."""
    return [each(work, 0.3 / tasks) for _ in range(tasks)]


class Parcel:
    """Small, but slow to pack."""

    def __init__(self, cost: float) -> None:
        self.cost = cost

    def __reduce__(self) -> tuple[Any, ...]:
        time.sleep(self.cost)
        return Parcel, (self.cost,)


def parcel(cost: float) -> Parcel:
    work(0.1)
    return Parcel(cost)


def costly_messages(cost: float) -> list[Any]:
    """Every message costs its sender time, whatever the link."""
    parcels = [each(parcel, cost) for _ in range(8)]
    return [each(work, 0.1, *parcels) for _ in range(8)]


def block(nbytes: int) -> np.ndarray:
    work(0.1)
    return np.random.default_rng(0).integers(0, 256, nbytes, dtype="uint8")


def all_to_all() -> list[Any]:
    """Every worker needs every block, over one slow link."""
    blocks = [each(block, 200_000) for _ in range(8)]
    return [each(work, 0.1, *blocks) for _ in range(8)]


def connect_once() -> int:
    if "connected" not in sys.modules:
        sys.modules["connected"] = sys
        time.sleep(1.2)
    return work(0.1)


def first_contact() -> list[Any]:
    """Each worker's first task pays for a connection; a warm-up hides that bill."""
    return [each(connect_once) for _ in range(16)]


def locked(name: str | None) -> int:
    if name is None:
        return work(0.06)
    with Lock(name):
        return work(0.06)


def shared_lock(name: str | None) -> list[Any]:
    """The tasks compute under one lock."""
    return [each(locked, name) for _ in range(24)]


def count() -> int:
    return sum(number % 3 for number in range(1_500_000))


def python_threads() -> list[Any]:
    """Four threads a worker take turns on the GIL."""
    return [each(count) for _ in range(24)]


def multiply(threads: int) -> float:
    matrix = np.ones((1100, 1100))
    with threadpool_limits(threads):
        return float((matrix @ matrix)[0, 0])


def blas_threads(threads: int) -> list[Any]:
    """Each task's BLAS takes all the cores, so a second worker finds none."""
    return [each(multiply, threads) for _ in range(24)]


def client_steps(client: Any, on_client: bool) -> None:
    """Between rounds, the client computes alone."""
    for _ in range(4):
        client.gather(client.map(work, [0.04 + (not on_client) * 0.025] * 8, pure=False))
        work(0.2 * on_client)


def pair(**values: tuple[Any, Any]) -> dict[str, Setup]:
    ((name, (present, absent)),) = values.items()
    return {"with_cause": Setup({name: present}), "without_cause": Setup({name: absent})}


CASES = [
    Case("even", even, ("none",), Setup(), None, real=False),
    Case("straggler", straggler, ("scheduling",), **pair(skewed=(True, False)), real=False),
    Case(
        "one_volume",
        one_volume,
        ("io",),
        **pair(delay=(0.035, 0)),
        real=False,
        prepare=lambda folder: write_files(folder, 1, 100),
    ),
    Case(
        "footers",
        footers,
        ("io",),
        **pair(layout=("small", "merged")),
        real=True,
        prepare=prepare_layouts,
    ),
    Case(
        "row_groups",
        row_groups,
        ("scheduling",),
        **pair(layout=("one-group", "many-groups")),
        real=True,
        prepare=prepare_layouts,
    ),
    Case("tiny_tasks", tiny_tasks, ("scheduling",), **pair(tasks=(800, 16)), real=True),
    Case("costly_messages", costly_messages, ("communication",), **pair(cost=(0.1, 0)), real=False),
    Case("all_to_all", all_to_all, ("communication",), Setup(link_mbit=100), Setup(), real=True),
    Case("first_contact", first_contact, (), Setup(), None, real=False, warning="cold_start"),
    Case("shared_lock", shared_lock, ("contention",), **pair(name=("table", None)), real=False),
    Case(
        "python_threads",
        python_threads,
        (),
        Setup(config={"threads": 4}),
        None,
        real=True,
        workers=(1, 2),
        warning="gil",
    ),
    Case(
        "blas_threads",
        blas_threads,
        ("contention",),
        **pair(threads=(2, 1)),
        real=True,
        workers=(1, 2),
    ),
    Case(
        "client_steps", client_steps, ("scheduling",), **pair(on_client=(True, False)), real=False
    ),
]
