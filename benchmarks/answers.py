"""python -m benchmarks.answers: what the digest of an answer costs a job that writes 1 GB."""

import contextlib
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import click
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

from benchmarks.speed.pairs import COLUMNS, Cost, rotate, row, timed
from gpuscale.capture.recording.client_watch import ClientWatch
from gpuscale.capture.recording.job_facts import job_facts
from gpuscale.capture.recording.output_watch import OutputWatch
from gpuscale.capture.recording.recorder import Recorder
from gpuscale.render.blocks import Table, as_markdown

FILES, ROWS = 32, 1_000_000


def part(number: int) -> pd.DataFrame:
    random = np.random.default_rng(number)
    floats = {name: random.random(ROWS) for name in "xyz"}
    return pd.DataFrame({"id": random.integers(2**62, size=ROWS), **floats})


def _job(client: Any, folder: Path, watched: bool, digests: list[Cost]) -> Cost:
    watch = ClientWatch()
    outputs = OutputWatch(watch.tree) if watched else None
    with Recorder(client, watch=watch, outputs=outputs) as recorder, timed() as cost:
        dd.from_map(part, range(FILES), meta=part(0)[:0]).to_parquet(folder)
    if outputs:
        with contextlib.closing(outputs), timed() as digest:
            answer = job_facts(outputs.outputs(), recorder.raw)["answer"]
        if FILES * ROWS not in [each.rows for each in answer.outputs]:
            raise SystemExit("The dataset got no digest.")
        digests.append(digest)
    return cost


@click.command()
@click.option("--pairs", default=6, type=click.IntRange(2))
def main(pairs: int) -> None:
    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with client, tempfile.TemporaryDirectory() as folder:
        digests: list[Cost] = []
        job = partial(_job, client, Path(folder), digests=digests)
        job(False)
        costs = rotate({"watched": partial(job, True), "plain": partial(job, False)}, pairs)
    rows = [
        row("the job, with its outputs watched, against without", *costs.values(), 1.02),
        row("the digest afterwards, off the clock, against the job", digests, costs["plain"], None),
    ]
    click.echo(as_markdown([Table("Measured on two CPU workers", COLUMNS, rows)]))


if __name__ == "__main__":
    main()
