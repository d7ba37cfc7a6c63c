from pathlib import Path

import click

from gpuscale.cli import options


@click.command("explain")
@click.argument("reports", nargs=-1, required=True, metavar="REPORT...")
@options.output_options("csv", "perfetto")
@options.anonymize_option
def command(
    reports: tuple[str, ...], form: str | None, output: Path | None, anonymize: bool
) -> None:
    """Account for a Dask performance report or saved task stream that you already have.

    Several reports, of one job at two or more worker counts, give its scaling table and its loss.
    It also reads PyTorch profiler traces (.json or .json.gz), one for each rank of a run.
    The format perfetto is for one run, and not for a scaling table.
    """
    from gpuscale.api.recording import explain

    options.emit(explain(*reports), form, output, anonymize)
