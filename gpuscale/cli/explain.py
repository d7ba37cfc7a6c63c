from pathlib import Path

import click

from gpuscale.cli import options


@click.command("explain")
@click.argument("report")
@options.output_options()
@options.anonymize_option
def command(report: str, form: str | None, output: Path | None, anonymize: bool) -> None:
    """Account for a Dask performance report or saved task stream that you already have."""
    from gpuscale.api import explain

    options.emit(explain(report), form, output, anonymize)
