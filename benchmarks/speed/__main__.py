"""python -m benchmarks.speed [NAME]... Run it on an otherwise idle machine."""

import logging
from collections.abc import Iterator

import click
from distributed import Client, LocalCluster

from benchmarks.speed import commands, growth, leaving_on
from benchmarks.speed.building import building_rows
from benchmarks.speed.device import device_rows
from benchmarks.speed.logs import logs_rows
from benchmarks.speed.pairs import COLUMNS
from benchmarks.speed.recording import recording_rows
from benchmarks.speed.timeline import timeline_rows
from benchmarks.speed.workloads import workload_rows
from gpuscale.render.blocks import Table, as_markdown

NAMES = ("overhead", "recording", "building", "workloads", "analysis", "help")
LEAVING_ON = ("run", "tasks", "long")
NAMES += ("timeline", "logs", "device", *LEAVING_ON)
GROWTH = ("data", "tables", "duration", "limits")


def _rows(name: str, pairs: int) -> Iterator[tuple[str, ...]]:
    if rows := {"timeline": timeline_rows, "logs": logs_rows, "device": device_rows}.get(name):
        yield from rows(pairs)
        return
    if name in GROWTH + LEAVING_ON:
        yield from getattr(growth if name in GROWTH else leaving_on, f"{name}_rows")(pairs)
        return
    if name not in ("recording", "building", "workloads"):
        yield from getattr(commands, f"{name}_rows")(pairs)
        return
    workers = 2 if name == "recording" else 1
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.ERROR,
    )
    with cluster, Client(cluster) as client:
        if name == "workloads":
            yield from workload_rows(pairs)
        else:
            yield from (recording_rows if name == "recording" else building_rows)(client, pairs)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES + GROWTH))
@click.option("--pairs", default=6, type=click.IntRange(2), help="More narrow the intervals.")
def main(names: tuple[str, ...], pairs: int) -> None:
    rows = [each for name in names or NAMES + GROWTH for each in _rows(name, pairs)]
    click.echo(as_markdown([Table("Measured on CPU workers", COLUMNS, rows)]))


if __name__ == "__main__":
    main()
