from typing import Any

import click

from gpuscale.cli import options


@click.command("layout")
@options.job_options
@options.cluster_options
@options.protocol_options
@click.option("--storage", metavar="DIR|URL", help="Where the copies go. Default: the cache.")
@click.option("--rewrite", metavar="DIR|URL", help="Also write the winning layout here.")
@options.format_option()
def command(config: str | None, rewrite: str | None, form: str | None, **flags: Any) -> None:
    """Time the same rows stored in several ways, cold and warm, and rank the layouts.

    CONFIG is a sweep's config with a `layouts` section. Default: the shipped `layout`.
    """
    from gpuscale.api.planning import layout

    options.emit(layout(config or "layout", rewrite=rewrite, **options.overrides(flags)), form)
