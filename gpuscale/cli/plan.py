from pathlib import Path
from typing import Any

import click

from gpuscale.cli import options


@click.command("plan")
@click.argument("sources", nargs=-1, required=True, metavar="RUN...|TABLE")
@options.source_options
@click.option("--scaling", metavar="strong|weak", help="Whether a table's work grows with workers.")
@click.option("--catalogue", metavar="FILE", help="Your own instances and prices.")
@click.option("--jobs", metavar="N", help="Jobs run on one rental. Default: 1.")
@click.option("--deadline", metavar="DURATION", help="For all jobs, start-up included.")
@click.option("--budget", metavar="DOLLARS", help="For all jobs.")
@click.option("--boot", metavar="DURATION", help="Paid time before the cluster starts. Default: 0.")
@click.option("--spot-discount", metavar="SHARE", help="Such as 0.6 for 60% off.")
@click.option("--quota", metavar="N", help="The most GPUs that you may rent.")
@click.option("--memory", metavar="SIZE", help="GPU memory needed. Default: twice the data.")
@options.output_options()
def command(sources: tuple[str, ...], form: str | None, output: Path | None, **flags: Any) -> None:
    """Cost each size, and rank the instances to rent.

    A table, as CSV or .xlsx, has the columns workers (or gpus), seconds or throughput, and
    optionally cost per hour.
    """
    from gpuscale.api import plan

    options.emit(plan(*sources, **options.overrides(flags)), form, output)
