"""Jobs with a known cause of poor scaling, written without sight of the classifier.

The labels are model-labelled, and each was checked by timing the job with and without its cause.
`time.sleep` stands for GPU compute: it holds a worker but no core.
"""

import fcntl
import io
import time
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from dask import delayed
from distributed import Client, wait
from fsspec import AbstractFileSystem

from benchmarks.accuracy.case import Case, Setup

MB = 1_000_000


class VolumeFile(io.FileIO):
    """A file whose bytes move at a fixed rate, in turn with others if there is a lock file."""

    def __init__(self, path: str, mode: str, mb_per_s: float | None, lock: str | None) -> None:
        super().__init__(path, mode)
        self.mb_per_s = mb_per_s
        self.lock = lock

    def _serve(self, size: int) -> None:
        if self.mb_per_s is None:
            return
        seconds = size / MB / self.mb_per_s
        if self.lock is None:
            time.sleep(seconds)
            return
        with open(self.lock, "a") as handle:
            fcntl.flock(handle, fcntl.LOCK_EX)
            time.sleep(seconds)

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        self._serve(len(data))
        return data

    def write(self, data: Any) -> int:
        size = super().write(data)
        self._serve(size)
        return size


class Volume(AbstractFileSystem):
    """A folder behind a slow mount. `shared` makes the rate a total for all open files."""

    cachable = False

    def __init__(self, root: str, mb_per_s: float | None, shared: bool) -> None:
        super().__init__()
        self.root = root
        self.mb_per_s = mb_per_s
        self.shared = shared

    def _open(self, path: str, mode: str = "rb", **kwargs: Any) -> VolumeFile:
        lock = f"{self.root}/.lock" if self.shared else None
        return VolumeFile(f"{self.root}/{path}", mode, self.mb_per_s, lock)


def make_frame(seed: int, rows: int, width: int = 4) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({f"x{i}": rng.random(rows) for i in range(width)})
    frame["key"] = rng.integers(0, 100_000, rows)
    return frame


def prepare_parts(folder: Path) -> None:
    """32 Parquet files of about 0.2 MB."""
    for i in range(32):
        make_frame(i, 5_000).to_parquet(folder / f"part-{i}.parquet", use_dictionary=False)


def prepare_events(folder: Path) -> None:
    """The same rows twice: in 2,400 files and in 240."""
    frame = make_frame(0, 48_000, width=24)
    for layout, count in (("hourly", 2_400), ("compacted", 240)):
        (folder / layout).mkdir(exist_ok=True)
        table = pq.read_table(io.BytesIO(frame.to_parquet(index=False)))
        rows = len(frame) // count
        for i in range(count):
            pq.write_table(table.slice(i * rows, rows), folder / layout / f"{i:04}.parquet")


def make_block(seed: int, size: int) -> np.ndarray:
    return np.random.default_rng(seed).random(size // 8)


def step(value: Any, seconds: float) -> Any:
    time.sleep(seconds)
    return value


def combine(values: list[Any], seconds: float) -> int:
    time.sleep(seconds)
    return len(values)


def score_parts(volume: Volume, parts: list[int], seconds: float) -> float:
    total = 0.0
    for i in parts:
        with volume.open(f"part-{i}.parquet") as handle:
            frame = pd.read_parquet(handle)
        time.sleep(seconds)
        total += float(frame["x0"].sum())
    return total


def score_archive(scratch: str) -> list[Any]:
    """Nothing is wrong: most of the time is reading, but each reader has its own bandwidth."""
    volume = Volume(scratch, 0.7, shared=False)
    return [delayed(score_parts)(volume, [i], 0.1) for i in range(8)]


def score_catalogue(scratch: str, mb_per_s: float | None) -> list[Any]:
    """All readers queue on one volume, so reading takes as long with any number of workers."""
    volume = Volume(scratch, mb_per_s, shared=True)
    return [delayed(score_parts)(volume, [i], 0.03) for i in range(32)]


def render_tile(volume: Volume, index: int) -> int:
    frame = make_frame(index, 5_000)
    time.sleep(0.05)
    with volume.open(f"tile-{index}.parquet", "wb") as handle:
        frame.to_parquet(handle, use_dictionary=False)
    return len(frame)


def render_tiles(scratch: str, mb_per_s: float | None) -> list[Any]:
    """Each task ends by writing to a volume that takes one writer at a time."""
    volume = Volume(scratch, mb_per_s, shared=True)
    return [delayed(render_tile)(volume, i) for i in range(24)]


def score_events(paths: list[str]) -> float:
    total = sum(float(pq.ParquetFile(path).read(["x0"])["x0"].to_numpy().sum()) for path in paths)
    time.sleep(0.07)
    return total


def recent_events(scratch: str, layout: str) -> list[Any]:
    """The client lists thousands of small files and reads each footer to find the last rows."""
    paths = sorted(str(path) for path in Path(scratch, layout).glob("*.parquet"))
    rows = np.cumsum([pq.read_metadata(path).num_rows for path in paths])
    recent = [path for path, end in zip(paths, rows, strict=True) if end > rows[-1] - 3_200]
    return [delayed(score_events)(recent[i::16]) for i in range(16)]


def summarise(frame: pd.DataFrame, seconds: float) -> pd.DataFrame:
    time.sleep(seconds)
    return frame.head(1)


def regroup(method: str) -> Any:
    """A shuffle sends nearly every row over a slow link, which one worker never has to use."""
    meta = make_frame(0, 0, width=3)
    frame = dd.from_map(make_frame, range(8), rows=30_000, width=3, meta=meta)
    return frame.shuffle("key", shuffle_method=method).map_partitions(summarise, 0.2, meta=meta)


def simulate(seeds: range) -> int:
    time.sleep(0.001 * len(seeds))
    return sum(seeds)


def sweep_seeds(batch: int) -> list[Any]:
    """Each task is a millisecond of work, less than it costs to schedule."""
    return [delayed(simulate)(range(i, i + batch)) for i in range(0, 640, batch)]


def score_regions(scratch: str, largest: int) -> list[Any]:
    """Nearly all the time is reading, which scales, but one task has half of the files."""
    volume = Volume(scratch, 4.0, shared=False)
    groups = [list(range(largest))] + [list(range(largest + i, 32, 7)) for i in range(7)]
    return [delayed(score_parts)(volume, group, 0.005) for group in groups]


def compare(left: np.ndarray, right: np.ndarray, seconds: float) -> float:
    time.sleep(seconds)
    return float(left[0] - right[0])


def compare_blocks(client: Client, final_tasks: int) -> list[Any]:
    """Large blocks cross the link while workers compute; the loss is a last stage of one task."""
    addresses = sorted(client.nthreads())
    homes = [addresses[i % len(addresses)] for i in range(8)]
    blocks = [
        client.submit(make_block, i, 2 * MB, workers=homes[i], pure=False, priority=2)
        for i in range(8)
    ]
    local = [
        client.submit(compare, blocks[i], blocks[i], 0.13, workers=homes[i], priority=1)
        for i in range(8)
    ]
    pairs = [
        client.submit(compare, blocks[i], blocks[i - 1], 0.02, workers=homes[i]) for i in range(8)
    ]
    return [
        client.submit(combine, local + pairs, 0.9 / final_tasks, workers=homes[i], pure=False)
        for i in range(final_tasks)
    ]


def advance_series(chains: int) -> list[Any]:
    """Forty steps form two chains, so at most two workers ever have something to do."""
    states: list[Any] = list(range(chains))
    for _ in range(40 // chains):
        states = [delayed(step)(state, 0.05) for state in states]
    return states


def make_shard(index: int) -> np.ndarray:
    table = np.zeros(56 * MB // 8)
    table[:1_000] = index
    return table


def probe(shard: np.ndarray, seconds: float) -> float:
    time.sleep(seconds)
    return float(shard[:1_000].sum())


def search_index(client: Client, workers: int) -> None:
    """Each worker holds a copy of an index too large for it, and spills the part in demand."""
    copies = {
        address: [client.submit(make_shard, i, workers=address, pure=False) for i in range(7)]
        for address in client.nthreads()
    }
    wait([shard for shards in copies.values() for shard in shards])
    hits = [
        client.submit(probe, shard, 0.8 / workers, workers=address)
        for address, shards in copies.items()
        for shard in shards[:2]
    ]
    client.gather(hits)


def integrate(seed: int) -> float:
    values = make_block(seed, 160_000)
    for _ in range(320):
        values = np.sin(values) + 0.5
    return float(values.sum())


def integrate_paths() -> list[Any]:
    """The tasks compute on the CPU, and two workers have one core between them."""
    return [delayed(integrate)(i) for i in range(16)]


def score_and_fit(scratch: str, mb_per_s: float | None, fit_tasks: int) -> list[Any]:
    """Readers queue on one volume, then one task fits a model; each loses about as much."""
    volume = Volume(scratch, mb_per_s, shared=True)
    scores = [delayed(score_parts)(volume, [i], 0.02) for i in range(16)]
    return [delayed(combine)(scores, 0.9 / fit_tasks) for _ in range(fit_tasks)]


def embed(seed: int, offset: float) -> np.ndarray:
    time.sleep(0.06)
    return make_block(seed, MB) + offset


def collect_embeddings(client: Client, setup_tasks: int) -> list[Any]:
    """The results reach the client over a slow link; a short serial start loses far less."""
    setup = [delayed(step)(1.0, 0.25 / setup_tasks) for _ in range(setup_tasks)]
    offset = sum(client.compute(setup, sync=True)) / setup_tasks
    return [delayed(embed)(i, offset) for i in range(16)]


CASES: list[Case] = [
    Case(
        name="score_archive",
        job=score_archive,
        expect=("none",),
        with_cause=Setup(),
        without_cause=None,
        real=False,
        prepare=prepare_parts,
    ),
    Case(
        name="score_catalogue",
        job=score_catalogue,
        expect=("io",),
        with_cause=Setup({"mb_per_s": 7.0}),
        without_cause=Setup({"mb_per_s": None}),
        real=False,
        prepare=prepare_parts,
    ),
    Case(
        name="render_tiles",
        job=render_tiles,
        expect=("io",),
        with_cause=Setup({"mb_per_s": 6.0}),
        without_cause=Setup({"mb_per_s": None}),
        real=False,
        prepare=prepare_parts,
    ),
    Case(
        name="recent_events",
        job=recent_events,
        expect=("io",),
        with_cause=Setup({"layout": "hourly"}),
        without_cause=Setup({"layout": "compacted"}),
        real=True,
        prepare=prepare_events,
    ),
    Case(
        name="regroup_p2p",
        job=regroup,
        expect=("communication",),
        with_cause=Setup({"method": "p2p"}, {"shuffle": "p2p"}, link_mbit=35),
        without_cause=Setup({"method": "p2p"}, {"shuffle": "p2p"}),
        real=True,
    ),
    Case(
        name="regroup_tasks",
        job=regroup,
        expect=("communication",),
        with_cause=Setup({"method": "tasks"}, {"shuffle": "tasks"}, link_mbit=35),
        without_cause=Setup({"method": "tasks"}, {"shuffle": "tasks"}),
        real=True,
    ),
    Case(
        name="sweep_seeds",
        job=sweep_seeds,
        expect=("scheduling",),
        with_cause=Setup({"batch": 1}),
        without_cause=Setup({"batch": 80}),
        real=True,
    ),
    Case(
        name="score_regions",
        job=score_regions,
        expect=("scheduling",),
        with_cause=Setup({"largest": 16}),
        without_cause=Setup({"largest": 4}),
        real=False,
        prepare=prepare_parts,
    ),
    Case(
        name="compare_blocks",
        job=compare_blocks,
        expect=("scheduling",),
        with_cause=Setup({"final_tasks": 1}, link_mbit=1_500),
        without_cause=Setup({"final_tasks": 8}, link_mbit=1_500),
        real=False,
    ),
    Case(
        name="advance_series",
        job=advance_series,
        expect=("scheduling",),
        with_cause=Setup({"chains": 2}),
        without_cause=Setup({"chains": 8}),
        real=False,
    ),
    Case(
        name="search_index",
        job=search_index,
        expect=("memory",),
        with_cause=Setup(config={"memory_limit": "600MB"}),
        without_cause=Setup(config={"memory_limit": "2GB"}),
        real=True,
    ),
    Case(
        name="integrate_paths",
        job=integrate_paths,
        expect=("contention",),
        with_cause=Setup(cores=1),
        without_cause=Setup(cores=2),
        real=True,
        workers=(1, 2),
    ),
    Case(
        name="score_and_fit",
        job=score_and_fit,
        expect=("mixed", "io", "scheduling"),
        with_cause=Setup({"mb_per_s": 4.8, "fit_tasks": 1}),
        without_cause=Setup({"mb_per_s": None, "fit_tasks": 1}),
        real=False,
        prepare=prepare_parts,
    ),
    Case(
        name="collect_embeddings",
        job=collect_embeddings,
        expect=("communication",),
        with_cause=Setup({"setup_tasks": 1}, link_mbit=100),
        without_cause=Setup({"setup_tasks": 1}),
        real=True,
    ),
]
