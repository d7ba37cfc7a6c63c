"""python -m benchmarks.gate: the gate on three commits of a real git repository, beside a busy process."""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import numpy as np
import pandas as pd

from gpuscale.render.blocks import Table, as_markdown

JOB = """
import dask.dataframe as dd
from distributed import Client

if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        sales = dd.read_parquet("sales")  # One row for each sale.
        print(sales.groupby("shop")["cents"].sum().compute().sort_index())
"""
COMMITS = {
    "changes a comment": ("One row for each sale", "A row is a sale"),
    "adds a shuffle": ('("sales")', '("sales").shuffle("shop")'),
    "changes the code, and not its work": (
        ".compute().sort_index()",
        ".to_frame().compute().cents.sort_index()",
    ),
}
CASES = (("changes a comment", "10%"), ("adds a shuffle", "10%"))
CASES += (("changes the code, and not its work", "counts=10%"),)


def _git(folder: Path, *words: str) -> None:
    who = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    subprocess.run(["git", *who, *words], cwd=folder, check=True, capture_output=True)


def _repository(folder: Path) -> None:
    """Each commit is on a branch of its own, named by its number."""
    (folder / "sales").mkdir()
    random, rows = np.random.default_rng(0), 1_000_000
    for part in range(12):
        sales = {"shop": random.integers(0, 500, rows), "cents": random.integers(1, 9999, rows)}
        pd.DataFrame(sales).to_parquet(folder / "sales" / f"{part}.parquet")
    (folder / "etl.py").write_text(JOB)
    _git(folder, "init", "-b", "main")
    _git(folder, "add", "etl.py")
    _git(folder, "commit", "-m", "Sum the sales")
    for number, (name, edit) in enumerate(COMMITS.items()):
        _git(folder, "switch", "-c", str(number), "main")
        (folder / "etl.py").write_text(JOB.replace(*edit))
        _git(folder, "commit", "-am", name)


def _row(folder: Path, commit: str, limit: str, times: int) -> tuple[object, ...]:
    _git(folder, "switch", str(list(COMMITS).index(commit)))
    words = ("verify", "--base", "main", "--fail-over", limit, "--format", "json", "etl.py")
    command, outcomes, began = [sys.executable, "-m", "gpuscale", *words], Counter(), time.time()
    for _ in range(times):
        found = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
        outcomes[found["outcome"]] += 1
        click.echo(f"{commit}, {limit}: {found['outcome']}, ratio {found['ratio']:.2f}", err=True)
    tally = (outcomes[each] for each in ("pass", "inconclusive", "fail"))
    return commit, limit, *tally, f"{(time.time() - began) / times:.0f}"


@click.command()
@click.option("--times", default=10, type=click.IntRange(1), help="For each commit and limit.")
def main(times: int) -> None:
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        with tempfile.TemporaryDirectory() as name:
            _repository(folder := Path(name))
            rows = [_row(folder, *case, times) for case in CASES]
    finally:
        busy.kill()
    head = ("the commit", "--fail-over", "pass", "inconclusive", "fail", "seconds for each")
    click.echo(as_markdown([Table("Measured on 2 CPU workers", head, rows)]))


if __name__ == "__main__":
    main()
