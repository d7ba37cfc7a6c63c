"""Whole commands: --help, a sweep's time outside its trials, and the report of a huge run."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed.pairs import Cost, rotate, row, timed
from gpuscale.core.run import RunInfo, Trial
from gpuscale.core.trace import Trace, TraceInfo, WorkerInfo, table
from gpuscale.run.store.runs import RunWriter, open_run

ROOT = Path(__file__).parents[2]
GPUSCALE = (sys.executable, "-m", "gpuscale")
PLAIN = """
import dask.dataframe
from distributed import Client, LocalCluster

def job(client):
    return client.submit(int, pure=False)

if __name__ == "__main__":
    for workers in (1, 2, 4, 8):
        cluster = LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0")
        with cluster, Client(cluster):
            pass
"""


def _cost(*command: object) -> Cost:
    with timed() as cost:
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return cost


def help_rows(pairs: int) -> Iterator[tuple[str, ...]]:
    sides = {
        "help": lambda: _cost(*GPUSCALE, "--help"),
        "import": lambda: _cost(sys.executable, "-c", "import distributed"),
    }
    yield row("--help, against import distributed", *rotate(sides, 2 * pairs).values(), 0.5)


def _sweep(folder: Path, *flags: str) -> Path:
    out = Path(tempfile.mkdtemp(dir=folder))
    (script := folder / "plain.py").write_text(PLAIN)
    protocol = ("--device", "cpu", "--repeats", 1, "--warmup", 0, "--out", out)
    _cost(*GPUSCALE, "sweep", "--workload", f"{script}:job", *protocol, *flags)
    return out


def overhead_rows(pairs: int) -> Iterator[tuple[str, ...]]:
    with tempfile.TemporaryDirectory() as folder:

        def ours() -> Cost:
            with timed() as cost:
                out = _sweep(Path(folder))
            cost.wall -= sum(trial.seconds or 0 for trial in open_run(out).trials.values())
            return cost

        sides = {"ours": ours, "plain": lambda: _cost(sys.executable, Path(folder, "plain.py"))}
        costs = rotate(sides, max(pairs // 2, 3))
    yield row("a sweep outside its trials, against a plain script", *costs.values(), 0.25)


def made_up_trace(tasks: int, workers: int) -> Trace:
    """Chains of 1 ms tasks in 20 groups, with gaps, a transfer for one in 20, and samples."""
    index = np.arange(tasks)
    step = 0.0012 if workers == 1 else 0.003
    start = index // workers * step + np.random.default_rng(0).random(tasks) * 1e-4
    start.sort()
    columns = {"key": index.astype(str), "group": np.char.add("g", (index % 20).astype(str))}
    columns |= {"worker": index % workers, "start": start, "stop": start + 1e-3}
    constants = {"submitted": 0, "cpu": 9e-4, "core_wait": 0, "sync": 0, "nbytes": 8, "pinned": 0}
    moved = {"task": index[20::20], "worker": index[20::20] % workers, "source": 0, "nbytes": 8}
    moved |= {"start": start[20::20] - 1e-4, "stop": start[20::20]}
    sampled = {"task": index[::5], "time": start[::5] + 5e-4, "stack": 0, "cpu": 4e-4}
    tables = {
        "tasks": table("tasks", columns | constants),
        "edges": table("edges", {"source": index[:-64], "target": index[64:]}),
        "fetches": table("fetches", moved),
        "transfers": table("transfers", moved),
        "samples": table("samples", sampled | {"core_wait": 0}),
        "stacks": table("stacks", {"frames": ["job:work;:"]}),
    }
    crew = tuple(WorkerInfo(address=f"tcp://w{worker}") for worker in range(workers))
    return Trace(TraceInfo(seconds=start[-1] + 2e-3, workers=crew), tables)


def _made_up_run(folder: Path, info: RunInfo, tasks: int) -> Path:
    writer = RunWriter(folder)
    writer.begin(info)
    for workers in (1, 8):
        trace = made_up_trace(tasks, workers)
        writer.add(Trial(series=0, workers=workers, round=0, kind="timed"), trace)
    writer.close()
    return folder


def _report(run: Path, peaks: list[int]) -> Cost:
    """Make the run's page, and add the peak memory in KiB to `peaks`."""
    # Through a shell that forks: on Linux a process inherits its parent's peak at exec.
    script = f"{sys.executable} -c '{PEAK}' report {run} -o {run}/page.html; true"
    with timed() as cost:
        peaks.append(int(subprocess.check_output(["sh", "-c", script], cwd=ROOT)))
    return cost


def analysis_rows(pairs: int) -> Iterator[tuple[str, ...]]:
    with tempfile.TemporaryDirectory() as name:
        folder, peaks = Path(name), list[int]()
        info = open_run(_sweep(folder, "--workers", "1,8")).info
        large, small = (_made_up_run(folder / str(n), info, n) for n in (1_000_000, 100_000))
        sides = {"large": lambda: _report(large, peaks), "small": lambda: _report(small, peaks)}
        costs = rotate(sides, max(pairs // 2, 3))
        page = os.path.getsize(large / "page.html")
    what = f"report of 1,000,000 tasks ({max(peaks) / 2**10:.0f} MiB, page {page / 1e6:.1f} MB)"
    yield row(f"{what}, against 100,000", *costs.values(), 12)


PEAK = (
    "import resource; from gpuscale.cli.main import run; assert run() == 0; "
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
)
