from pathlib import Path

import click

from gpuscale.cli import options


@click.command("history")
@click.argument("folder")
@click.option("--workload", help="Which job. Default: that of the latest run.")
@click.option("--price", metavar="DOLLARS", help="Of one worker for an hour.")
@options.output_options()
def command(
    folder: str, workload: str | None, price: str | None, form: str | None, output: Path | None
) -> None:
    """Read a job's runs, and say when its time changed, on which line, and what else did.

    FOLDER holds one run folder for each night, as `gpuscale run --out FOLDER/NAME` stores them.
    With -o history.html, it charts time, cost, GPU share and peak memory.
    """
    from gpuscale.api.histories import history

    options.emit(history(folder, workload=workload, price=price), form, output)
