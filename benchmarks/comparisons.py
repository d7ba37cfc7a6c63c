"""python -m benchmarks.comparisons OUT: the false alarms and misses of `compare`."""

import contextlib
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import dask

from gpuscale.core.progress import Progress
from gpuscale.core.run import StoredRun
from gpuscale.core.spec import Spec
from gpuscale.render.blocks import Table, as_markdown
from gpuscale.report.compare import compare
from gpuscale.run.driver.process import Drivers
from gpuscale.run.store.runs import open_run
from gpuscale.run.sweep.protocol import with_default_protocol
from gpuscale.run.sweep.trials import run_sweeps

TRIES, SLOWDOWN = 10, 1.3
"""For each job: so many identical pairs when quiet, so many when busy, and so many slowdowns."""


def count(rounds: int) -> int:
    return sum(number % 3 for number in range(rounds))


def computing(tasks: int) -> Any:
    """All of the machine's noise counts. The answer is the same for any number of tasks."""
    return dask.delayed(max)([dask.delayed(count, pure=False)(2_000_000) for _ in range(tasks)])


def sleeping(tasks: int) -> list[Any]:
    """As a job that waits for its kernels."""
    return [dask.delayed(time.sleep, pure=False)(0.1) for _ in range(tasks)]


@contextlib.contextmanager
def _busy_process(wanted: bool) -> Iterator[None]:
    """It keeps every core busy for most of the time, in bursts, as a build does."""
    burst = "end = time.time() + random.uniform(0.5, 3)\n while time.time() < end: pass"
    code = f"import random, time\nwhile True:\n {burst}\n time.sleep(random.uniform(0, 1))"
    count = len(os.sched_getaffinity(0)) * wanted
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(count)]
    try:
        yield
    finally:
        for each in processes:
            each.kill()
            each.wait()


def _sweep(
    job: str, folder: Path, drivers: Drivers, tasks: int, busy: bool, **how: Any
) -> StoredRun:
    if not folder.exists():
        what = {"workload": f"{__package__}.comparisons:{job}", "out": str(folder)}
        what |= {"device": "cpu", "workers": 1, "params": {"tasks": tasks}}
        with _busy_process(busy):
            run_sweeps(
                [Spec.model_validate(with_default_protocol(what | how))],
                Progress(),
                drivers=drivers,
            )
    return open_run(folder)


def _results(pairs: Iterable[tuple[StoredRun, StoredRun]]) -> str:
    found = Counter(compare(*pair).series[0].points[0].result for pair in pairs)
    return ", ".join(f"{count} {result}" for result, count in found.most_common())


def _row(job: str, out: Path, drivers: Drivers, repeats: int | None) -> tuple[Any, ...]:
    """One sweep after another, as users' are. Of the busy pairs, two in three have one quiet side."""
    how = {"repeats": repeats, "rounds": repeats // 2} if repeats else {}
    name = f"{job}-{repeats or 'default'}"
    quiet = [
        _sweep(job, out / f"{name}-{n}", drivers, round(10 * SLOWDOWN ** (n % 2)), False, **how)
        for n in range(2 * TRIES + 1)
    ]
    busy = [
        _sweep(job, out / f"{name}-busy-{n}", drivers, 10, n % 3 < 2, **how)
        for n in range(TRIES + 1)
    ]
    pairs = (pairwise(quiet[::2]), pairwise(busy), zip(quiet[::2], quiet[1::2], strict=False))
    return job, repeats or "as needed", *map(_results, pairs)


@click.command()
@click.argument("out", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--repeats", type=click.IntRange(2), help="Default: as a sweep decides.")
def main(out: Path, repeats: int | None) -> None:
    """Run what OUT does not hold yet, and score it all."""
    with Drivers() as drivers:
        rows = [_row(job, out, drivers, repeats) for job in ("sleeping", "computing")]
    columns = (
        "job",
        "repeats",
        "identical, quiet",
        "identical, busy",
        f"{SLOWDOWN} times the work",
    )
    click.echo(as_markdown([Table("Measured on one CPU worker", columns, rows)]))


if __name__ == "__main__":
    main()
