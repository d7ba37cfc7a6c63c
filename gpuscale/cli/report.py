from pathlib import Path

import click

from gpuscale.cli import options


@click.command("report")
@click.argument("run")
@click.option(
    "--include",
    multiple=True,
    metavar="FILE.json",
    help="Add a saved layout, plan or autoscale result to the page.",
)
@options.output_options("brief", "csv", "perfetto", "prometheus")
@options.details_option
@options.anonymize_option
def command(
    run: str,
    include: tuple[str, ...],
    form: str | None,
    output: Path | None,
    anonymize: bool,
    details: bool,
) -> None:
    """Show a stored run again. Needs no cluster."""
    from gpuscale.api.runs import load

    stored = load(run)
    options.emit(
        stored.including(*include) if include else stored, form, output, anonymize, details
    )
