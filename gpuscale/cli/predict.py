from pathlib import Path
from typing import Any

import click

from gpuscale.cli import options


@click.command("predict")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--workers", metavar="4,8,64", help="Up to 1,024. Default: up to 8 times the largest."
)
@click.option("--without", multiple=True, metavar="CAUSE", help="A class or cause to remove.")
@click.option("--link", metavar="SPEED", help="Another link speed, such as 10GB/s or 25Gbit/s.")
@click.option("--cores", type=click.FloatRange(0, min_open=True), help="Another number of cores.")
@click.option("--workload", help="Which of the run's workloads. Default: all.")
@click.option("--faster", type=float, metavar="N", help="What if the kernels were N times faster.")
@options.growth_options
@options.output_options()
def command(runs: tuple[str, ...], form: str | None, output: Path | None, **changes: Any) -> None:
    """Predict time and memory at other worker counts, on more data, or with a cause removed.

    Runs of one job on two or three sizes of data show how each of its lines grows.
    """
    from gpuscale.api.runs import predict

    options.emit(predict(runs, **changes), form, output)
