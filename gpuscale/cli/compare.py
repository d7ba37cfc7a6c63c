from pathlib import Path

import click

from gpuscale.cli import options


@click.command("compare")
@click.argument("before")
@click.argument("after")
@click.option("--force", is_flag=True, help="Compare even if data or workloads differ.")
@options.output_options()
@options.anonymize_option
def command(
    before: str, after: str, force: bool, form: str | None, output: Path | None, anonymize: bool
) -> int:
    """Compare two runs: what differs, by how much, and which class moved.

    The exit status is 1 if a worker count failed in AFTER, or gave another answer.
    """
    from gpuscale.api.runs import compare

    comparison = compare(before, after, force=force)
    options.emit(comparison, form, output, anonymize)
    return 0 if comparison.passed else 1
