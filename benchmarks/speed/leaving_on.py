"""What it costs to run every job under gpuscale, and to read its runs."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

import gpuscale
from benchmarks.speed.commands import GPUSCALE, _cost
from benchmarks.speed.pairs import rotate, row, timed

Rows = Iterator[tuple[str, ...]]
SCRIPT = """
import os, time
import dask.dataframe as dd, numpy as np, pandas as pd, psutil
from distributed import Client

def make(seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame({{"shop": random.integers(0, 1000, 10**6), "price": random.random(10**6)}})

def rank(part):
    for _ in range(6):
        part = part.assign(price=np.sqrt(np.sort(part["price"].to_numpy()) + 1))
    time.sleep(0.1)
    return part

def resident():
    own = psutil.Process()
    return sum(each.memory_info().rss for each in (own, *own.children(recursive=True)))

if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
        {}
"""
USUAL = """sales = dd.from_map(make, range(28), meta=(empty := make(0)[:0])).map_partitions(rank, meta=empty)
        print(sales.groupby("shop")["price"].mean().compute().sum())"""
MANY_TASKS = "print(sum(client.gather(client.map(abs, range(200_000)))))"
WAVES, WAVE = 120, 500
LONG = f"""for wave in range({WAVES}):
            client.gather(client.map(time.sleep, [0.001] * {WAVE}, pure=False))
            print(resident(), flush=True)
        os.kill(os.getpid(), 9)"""


def _script(folder: str, body: str) -> Path:
    (path := Path(folder, "job.py")).write_text(SCRIPT.format(body))
    return path


def _recorded(script: Path) -> list[object]:
    shutil.rmtree(out := script.with_name("run"), ignore_errors=True)
    return [*GPUSCALE, "run", "--out", out, script]


def run_rows(pairs: int) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        script, run = _script(folder, USUAL), Path(folder, "run")
        sides = {
            "run": lambda: _cost(*_recorded(script)),
            "plain": lambda: _cost(sys.executable, script),
        }
        yield row("run, with its report, against plain python", *rotate(sides, pairs).values(), 1.1)
        sides = {
            "report": lambda: _cost(*GPUSCALE, "report", run),
            "import": lambda: _cost(sys.executable, "-c", "import dask.dataframe"),
        }
        costs = rotate(sides, 2 * pairs).values()
        yield row("the report of that run, against import dask.dataframe", *costs, 1)
        for night in range(1000):
            shutil.copytree(run, Path(folder, "nights", str(night)))
        sides["report"] = lambda: _cost(*GPUSCALE, "history", Path(folder, "nights"))
        costs = rotate(sides, max(pairs // 2, 3)).values()
        yield row("the history of 1,000 such runs, against import dask.dataframe", *costs, None)


def _watched(command: list[object]) -> tuple[float, float]:
    """Its seconds, and the most GB that all its processes had at once, read twice a second."""
    most, quiet = 0, {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with timed() as cost, psutil.Popen(list(map(str, command)), **quiet) as job:
        while job.poll() is None:
            with suppress(psutil.Error):
                family = (job, *job.children(recursive=True))
                most = max(most, sum(each.memory_info().rss for each in family))
            time.sleep(0.5)
    assert job.returncode == 0
    return cost.wall, most / 1e9


def tasks_rows(_: int) -> Rows:
    """Once, since each side takes minutes."""
    with tempfile.TemporaryDirectory() as folder:
        script = _script(folder, MANY_TASKS)
        sides = _watched(_recorded(script)), _watched([sys.executable, script])
    rows = ("run of 200,000 tasks, with its report, against plain", 1.15), ("its peak, in GB", 1.3)
    for (what, target), ours, plain in zip(rows, *sides, strict=True):
        figures = (f"{each:.2f}" for each in (ours, plain, ours / plain))
        yield what, *figures, "-", str(target), "met" if ours / plain <= target else "missed"


def long_rows(_: int) -> Rows:
    """Once. The script kills itself at its end."""

    def growth(command: list[object]) -> float:
        printed = subprocess.run(list(map(str, command)), capture_output=True).stdout
        sizes = list(map(json.loads, printed.split()))
        return (sizes[-1] - sizes[WAVES // 2 - 1]) / 1e6

    with tempfile.TemporaryDirectory() as folder:
        script = _script(folder, LONG)
        ours, plain = growth(_recorded(script)), growth([sys.executable, script])
        survived = gpuscale.load(Path(folder, "run"))._run.trials[0].counts.tasks
    what = (
        f"MB by which a recorded job grows in its last {WAVES * WAVE // 2:,} tasks, against plain"
    )
    yield what, f"{ours:.1f}", f"{plain:.1f}", *"----"
    kept = f"{survived:,}", f"{WAVES * WAVE:,}"
    yield "its tasks that survive a SIGKILL of the client, against all", *kept, *"----"
