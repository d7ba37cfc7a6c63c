from pathlib import Path
from typing import Any

import click

from gpuscale.cli import options
from gpuscale.core.errors import InputError


@click.group("snapshot")
def command() -> None:
    """Make, pin and verify the Parquet that workloads read."""


def _show(snapshot: Any, form: str | None, **more: Any) -> None:
    from gpuscale.core.snapshot import SnapshotSummary
    from gpuscale.privacy.secrets import redact

    more["source"] = redact(snapshot.source)
    options.emit(SnapshotSummary.of(snapshot).model_copy(update=more), form)


@command.command()
@click.argument("recipe")
@click.option("--out", type=click.Path(path_type=Path), help="Default: the cache.")
@options.format_option()
def make(recipe: str, out: Path | None, form: str | None) -> None:
    """Write seeded Parquet from RECIPE: a YAML file, or a shipped name such as table-tiny."""
    from gpuscale.run.snapshots import generate

    _show(generate.make(generate.load_recipe(recipe), out=out), form)


@command.command()
@click.argument("path")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The manifest."
)
@options.format_option()
def pin(path: str, output: Path | None, form: str | None) -> None:
    """Record the hashes of your own Parquet: a file, folder, glob or URL. It is only read."""
    from gpuscale.run.snapshots import pins

    manifest, written = pins.pin(path, output)
    _show(manifest, form, manifest=str(written))


@command.command()
@click.argument("path")
@options.format_option()
def verify(path: str, form: str | None) -> int:
    """Hash every file, and name those changed, missing or extra. PATH is the data or its manifest."""
    from gpuscale.run.snapshots.checks import differences
    from gpuscale.run.snapshots.pins import find_manifest

    manifest = find_manifest(path)
    if manifest is None:
        raise InputError(f"{path} has not been pinned. Run: gpuscale snapshot pin '{path}'")
    problems = tuple(differences(manifest))
    _show(manifest, form, problems=problems)
    return 1 if problems else 0


@command.command()
@click.argument("path")
@click.option("--out", required=True, metavar="DIR|URL", help="A new folder.")
@click.option("--files", metavar="N", help="Default: 32.")
@click.option("--row-group-rows", metavar="N", help="Default: 1,000,000.")
@click.option("--compression", metavar="CODEC", help="Default: snappy.")
@click.option("--partition-by", metavar="COLUMN", help="Make a hive folder for each value.")
@options.format_option()
def rewrite(path: str, out: str, form: str | None, **flags: Any) -> None:
    """Store the rows of PATH in another layout, and check that they are the same."""
    from gpuscale.config.settings import validated
    from gpuscale.core.snapshot import Layout
    from gpuscale.run.snapshots import pins
    from gpuscale.run.snapshots import rewrite as rewriting

    layout = validated(Layout, options.overrides(flags), "rewrite")
    original = pins.pinned(path)
    copy = rewriting.rewrite(original, layout, out)
    if len(tables := rewriting.tables_of(original)) > 1:
        click.echo(
            f"Each of its {len(tables)} tables has its own folder: {', '.join(tables)}.", err=True
        )
    if original.others:
        click.echo(f"Not Parquet, and so not copied: {', '.join(original.others[:20])}.", err=True)
    _show(copy, form)
