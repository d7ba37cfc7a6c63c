"""Costs that must follow the job: each at a usual size, and at ten times that."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gpuscale
from benchmarks.speed.commands import ROOT, _report
from benchmarks.speed.pairs import Cost, rotate, row, timed
from gpuscale.core.run import Trial
from gpuscale.core.snapshot import Recipe
from gpuscale.core.trace import CLIENT, Trace, TraceInfo, WorkerInfo, table
from gpuscale.run.snapshots.checks import differences
from gpuscale.run.snapshots.generate import make
from gpuscale.run.store.runs import RunWriter, open_run

Rows = Iterator[tuple[str, ...]]
MEMORY_CAP = 2**30
"""Bytes of data that a process may have while it refuses an input."""


def _cost(action: Callable[..., object], *arguments: object, **keywords: object) -> Cost:
    with timed() as cost:
        action(*arguments, **keywords)
    return cost


def data_rows(pairs: int) -> Rows:
    """Files of 25 MiB. The page cache is warm, which favours the full hash."""
    for files in (8, 80):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["GPUSCALE_CACHE"] = folder
            manifest = make(Recipe(rows=files * 1_000_000, files=files, row_groups=4))
            sides = {
                str(full): partial(_cost, differences, manifest, full) for full in (False, True)
            }
            size = sum(file.bytes for file in manifest.files) / 2**20
            what = f"quick check of {size:,.0f} MiB in {files} files, against the full hash"
            yield row(what, *rotate(sides, pairs).values(), 0.05)


def _timings(path: Path, rows: int) -> Path:
    random = np.random.default_rng(0)
    lines = (
        f"{n},{(1 + random.random() / 9) * 10 / n**0.9:.4f},{n}" for n in 2 ** (np.arange(rows) % 4)
    )
    path.write_text("\n".join(["gpus,seconds,cost", *lines]))
    return path


def _demand(path: Path, rows: int) -> Path:
    lines = (f"{10 * step},{0.1 + 0.08 * np.sin(step / 50):.4f}" for step in range(rows))
    path.write_text("\n".join(["time,rate", *lines]))
    return path


def tables_rows(pairs: int) -> Rows:
    def autoscale(demand: Path) -> None:
        gpuscale.autoscale(service_time="10s", startup="60s", demand=demand, ceiling=8)

    cases = (
        ("plan, on a table of timings", gpuscale.plan, _timings, 10_000),
        (
            "autoscale, on a table of timings",
            partial(gpuscale.autoscale, startup="60s"),
            _timings,
            10_000,
        ),
        ("autoscale, on a table of demand", autoscale, _demand, 1000),
    )
    with tempfile.TemporaryDirectory() as folder:
        for what, action, write, rows in cases:
            files = (write(Path(folder, f"{n}.csv"), n) for n in (10 * rows, rows))
            sides = {file.name: partial(_cost, action, file) for file in files}
            costs = rotate(sides, max(pairs // 2, 3))
            yield row(f"{what} of {10 * rows:,} rows, against {rows:,}", *costs.values(), 12)


def long_trace(seconds: float, workers: int, sampled_seconds: float) -> Trace:
    """Sixteen tasks, with as many samples as a real trial of `sampled_seconds` has."""
    index, each = np.arange(16), seconds * workers / 16
    start = index // workers * each
    tasks = {"key": index.astype(str), "group": "work", "worker": index % workers, "start": start}
    tasks |= {"stop": start + 0.99 * each, "cpu": 0.9 * each, "submitted": 0, "nbytes": 8}
    shares = np.linspace(0, 0.99, round(sampled_seconds * 50 * workers / 16), endpoint=False)
    waits = np.linspace(0, seconds, round(sampled_seconds * 200))
    ages = np.tile(shares * each, 16)
    samples = {
        "task": np.concatenate([np.repeat(index, len(shares)), np.full(len(waits), CLIENT)]),
        "time": np.concatenate([np.repeat(start, len(shares)) + ages, waits]),
        "stack": np.repeat([0, 1], [len(ages), len(waits)]),
        "cpu": np.concatenate([0.9 * ages, 0 * waits]),
    }
    ticks = np.tile(np.linspace(0, seconds, round(sampled_seconds * 20)), workers)
    load = {"worker": np.repeat(range(workers), len(ticks) // workers), "time": ticks}
    load |= {"loop_cpu": ticks / 30, "loop_wait": 0, "helper_cpu": 0, "helper_wait": 0}
    stacks = [
        "job:work;:",
        "distributed.client:gather;distributed.utils:sync;threading:wait;:acquire",
    ]
    tables = {
        "tasks": table("tasks", tasks | {"core_wait": 0, "sync": 0, "pinned": 0}),
        "samples": table("samples", samples | {"core_wait": 0}),
        "stacks": table("stacks", {"frames": stacks}),
        "load": table("load", load),
    }
    crew = tuple(WorkerInfo(address=f"tcp://w{worker}") for worker in range(workers))
    return Trace(TraceInfo(seconds=seconds, workers=crew), tables)


def _long_run(folder: Path, hours: float, sampled_hours: float) -> Path:
    writer = RunWriter(folder)
    writer.begin(open_run(ROOT / "tests/fixtures/run-format-1").info)
    for workers in (1, 8):
        trace = long_trace(3600 * hours, workers, 3600 * sampled_hours)
        writer.add(Trial(series=0, workers=workers, round=0, kind="timed"), trace)
    writer.close()
    return folder


def duration_rows(pairs: int) -> Rows:
    """The second has the first's events, spread over ten times as long."""
    with tempfile.TemporaryDirectory() as name:
        runs = {hours: _long_run(Path(name, str(hours)), hours, 1) for hours in (10, 1)}
        peaks: dict[int, list[int]] = {hours: [] for hours in runs}
        sides = {str(h): partial(_report, run, peaks[h]) for h, run in runs.items()}
        costs = rotate(sides, max(pairs // 2, 3))
    long, short = (max(each) / 2**10 for each in peaks.values())
    what = f"report of 16 tasks over 10 hours ({long:.0f} MiB), against 1 hour ({short:.0f} MiB)"
    yield row(what, *costs.values(), 1.5)


def past_the_limits(folder: Path, times: int) -> Iterator[list[str]]:
    """Commands whose input is so many times its limit, and a little more."""

    def file(name: str, text: str = "", size: int = 0) -> str:
        (path := folder / name).write_text(text)
        os.truncate(path, max(size, len(text)))
        return str(path)

    yield ["plan", file("large.csv", size=times * 10 * 2**20 + 1)]
    yield ["plan", file("rows.csv", "gpus,seconds\n" + "1,1\n" * min(times * 250_002, 2_500_000))]
    yield ["explain", file("large.html", size=times * 2**29 + 1)]
    yield ["doctor", "--topo", file("topo.txt", size=times * 2**20 + 1)]
    aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(15 * times))
    yield ["sweep", file("aliases.yaml", f"a0: &a0 [1]\n{aliases}")]
    with zipfile.ZipFile(folder / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(times * 2**25 + 1))
    yield ["plan", str(folder / "bomb.xlsx")]
    packed = b64encode(gzip.compress(bytes(times * 2_000_001))).decode()
    column = {"array": {"data": packed}, "dtype": "uint8"}
    stream = json.dumps(dict.fromkeys(("start", "duration", "name", "worker"), column))
    yield ["explain", file("bomb.html", f'<script type="application/json">{stream}</script>')]
    yield [
        "autoscale",
        "--service-time",
        "1s",
        "--startup",
        "1s",
        "--rate",
        str(200 * times),
        "--duration",
        "1h",
    ]


def _refuse(arguments: list[str]) -> None:
    capped = ["sh", "-c", f'ulimit -d {MEMORY_CAP // 2**10} && exec "$@"', "sh"]
    command = [*capped, sys.executable, "-m", "gpuscale", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2, result.stderr


def limits_rows(pairs: int) -> Rows:
    """Under the cap on memory. The baseline is the refusal of a file that is not there."""
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            sides = {
                " ".join(each): partial(_cost, _refuse, each)
                for each in past_the_limits(Path(name), times)
            }
            costs = rotate(sides | {"": partial(_cost, _refuse, ["plan", "missing.csv"])}, 3)
        baseline = costs.pop("")
        slowest = max(costs.values(), key=lambda each: sum(cost.wall for cost in each))
        what = f"slowest of {len(costs)} refusals at {times} x the limit, against a missing file"
        yield row(what, slowest, baseline, 3)
