"""python -m benchmarks.comparisons OUT: the false alarms and misses of `compare`."""

import time
from collections.abc import Iterator
from dataclasses import replace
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

TRIES = 20
REPEATS = {"sleeping": (4,), "computing": (4, 8, 12)}
"""Two on each cluster, so that the first four are a sweep with `--repeats 4`."""


def count(rounds: int) -> int:
    return sum(number % 3 for number in range(rounds))


def computing(tasks: int) -> list[Any]:
    """All of the machine's noise counts."""
    return [dask.delayed(count, pure=False)(700_000) for _ in range(tasks)]


def sleeping(tasks: int) -> list[Any]:
    """As a job that waits for its kernels."""
    return [dask.delayed(time.sleep, pure=False)(0.05) for _ in range(tasks)]


def _sweeps(job: str, out: Path, drivers: Drivers, repeats: int | None) -> Iterator[StoredRun]:
    """One after another, as users' runs are: as it is, with 1.5 times the work, as it is..."""
    how: dict[str, Any] = {"device": "cpu", "workers": 1}
    how |= {"repeats": repeats, "rounds": repeats // 2} if repeats else {}
    for index in range(2 * TRIES + 1):
        folder = out / f"{job}-{repeats or 'default'}-{index}"
        if not folder.exists():
            what = {"workload": f"{__package__}.comparisons:{job}", "out": str(folder)}
            what |= {"params": {"tasks": 6 if index % 2 else 4}}
            spec = Spec.model_validate(with_default_protocol(what | how))
            run_sweeps([spec], Progress(), drivers=drivers)
        yield open_run(folder)


def _first(run: StoredRun, repeats: int) -> StoredRun:
    return replace(run, trials={n: t for n, t in run.trials.items() if t.round < repeats // 2})


def _row(job: str, runs: list[StoredRun], repeats: int | str) -> tuple[Any, ...]:
    alarms = caught = warned = 0
    for before, slower, same in zip(runs[::2], runs[1::2], runs[2::2], strict=False):
        alarms += compare(before, same).series[0].points[0].result != "no measurable difference"
        result = compare(before, slower)
        caught += (found := result.series[0].points[0].result == "slower")
        warned += not found and any(each.code == "imprecise" for each in result.findings)
    return job, repeats, alarms, caught, f"{warned} of {TRIES - caught}"


@click.command()
@click.argument("out", type=click.Path(path_type=Path, resolve_path=True))
def main(out: Path) -> None:
    """Run what OUT does not hold yet, and score it all."""
    rows = []
    with Drivers() as drivers:
        for job, counts in REPEATS.items():
            rows.append(_row(job, list(_sweeps(job, out, drivers, None)), "as needed"))
            runs = list(_sweeps(job, out, drivers, max(counts)))
            rows += [_row(job, [_first(run, n) for run in runs], n) for n in counts]
    columns = ("job", "repeats", "false alarms", "slowdowns caught", "misses with a warning")
    click.echo(as_markdown([Table(f"Measured on one CPU worker, {TRIES} tries", columns, rows)]))


if __name__ == "__main__":
    main()
