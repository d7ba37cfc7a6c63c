"""The analysis of many device records. They are made up, so it needs no GPU."""

import gzip
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.commands import PEAK, ROOT, _sweep, made_up_trace
from benchmarks.speed.pairs import Cost, rotate, row, timed
from gpuscale.core.run import RunInfo, Trial
from gpuscale.core.trace import NO_FRAME, Trace, table
from gpuscale.run.store.runs import RunWriter, open_run

TASKS, WORKERS = 10_000, 8
KERNEL = (
    '{{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 7, "tid": 7, "ts": {0}, '
    '"dur": 5, "args": {{"External id": {0}, "cbid": 211, "correlation": {0}}}}},\n'
    '{{"ph": "X", "cat": "kernel", "name": "void at::native::kernel_{1}<4, at::native::Fill<float>, '
    'at::detail::Array<char*, 1> >(int, at::native::Fill<float>)", "pid": 0, "tid": 7, "ts": {0}, '
    '"dur": 10, "args": {{"External id": {0}, "device": 0, "context": 1, "stream": 7, '
    '"correlation": {0}, "grid": [2400, 1, 1], "block": [256, 1, 1]}}}},\n'
)


def _with_records(count: int) -> Trace:
    """Each task is filled to a half with records, none of them merged. One in 20 is a copy."""
    trace, index = made_up_trace(TASKS, WORKERS), np.arange(count)
    task, place = np.divmod(index, each := count // TASKS)
    start = trace["tasks"]["start"].to_numpy()[task] + place * 1e-3 / each
    copies, seconds = index % 20 == 0, 0.5e-3 / each
    columns = {
        "worker": trace["tasks"]["worker"].to_numpy()[task],
        "kind": pd.Categorical.from_codes(copies.astype(int), ["kernel", "to-host"]),
        "name": pd.Categorical.from_codes(index % 200, [f"kernel_{n}" for n in range(200)]),
        "task": task,
        "frame": NO_FRAME,
        "launched": start,
        "start": start,
        "stop": start + seconds,
        "seconds": seconds,
        "count": 1,
        "nbytes": copies * 8.0,
    }
    workers = tuple(
        each.model_copy(update={"device_records": "cupti", "gpu_uuid": each.address})
        for each in trace.info.workers
    )
    tables = dict(trace.tables) | {
        "device": table("device", columns | {"uncovered": seconds, "pinned": 0})
    }
    return Trace(trace.info.model_copy(update={"workers": workers}), tables)


def _run(folder: Path, info: RunInfo, count: int) -> list[str | Path]:
    writer = RunWriter(run := folder / f"run-{count}")
    series = info.series[0].model_copy(update={"device": "gpu", "stand_in": True})
    writer.begin(info.model_copy(update={"series": (series,)}))
    writer.add(Trial(series=0, workers=WORKERS, round=0, kind="timed"), _with_records(count))
    writer.close()
    return ["report", run]


def _profiler_trace(folder: Path, count: int) -> list[str | Path]:
    with gzip.open(path := folder / f"trace-{count}.json.gz", "wt", compresslevel=1) as file:
        file.write('{"schemaVersion": 1, "traceEvents": [\n')
        file.writelines(
            KERNEL.format(1_700_000_000_000_000 + 20 * n, n % 200) for n in range(count)
        )
        file.write('{"ph": "i", "name": "Record Window End"}]}')
    return ["explain", path]


def _analysed(command: list[str | Path], peaks: list[int]) -> Cost:
    script = f"{sys.executable} -c '{PEAK}' {command[0]} {command[1]} -o {command[1]}.txt; true"
    with timed() as cost:
        peaks.append(int(subprocess.check_output(["sh", "-c", script], cwd=ROOT)))
    return cost


def device_rows(pairs: int) -> Iterator[tuple[str, ...]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        info = open_run(_sweep(folder, "--workers", str(WORKERS))).info
        makers = {"a run": partial(_run, folder, info), "a trace": partial(_profiler_trace, folder)}
        for what, make in makers.items():
            peaks: dict[str, list[int]] = {"10,000,000": [], "1,000,000": []}
            sides = {n: partial(_analysed, make(int(n.replace(",", ""))), peaks[n]) for n in peaks}
            costs = rotate(sides, max(pairs // 2, 3))
            large, small = (f"{n} ({max(peaks[n]) / 2**10:,.0f} MiB)" for n in peaks)
            yield row(f"{what} of {large} device records, against {small}", *costs.values(), 10)
