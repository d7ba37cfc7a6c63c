import contextlib
import sys
from pathlib import Path
from typing import Any

import click

from gpuscale.cli import options
from gpuscale.core.errors import GpuscaleError


@click.command("fix", context_settings={"allow_interspersed_args": False})
@click.option("--write", is_flag=True, help="Change the files, if they are still as measured.")
@click.option("-m", "--module", is_flag=True, help="FILE.py is a package, as for python -m.")
@options.proof_options
@options.output_options("patch")
@click.argument("name", metavar="FILE.py")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
def command(
    name: str, arguments: tuple[str, ...], form: str | None, output: Path | None, **flags: Any
) -> int:
    """Find a patch that is proved faster, with the same answer.

    It records the script on its own cluster, tries the edits of its remedies, and prints a diff of
    those that win. Everything after FILE.py is the script's, so give these options before it.
    Ctrl-C ends the search, and prints what has been proved.
    """
    from gpuscale.api.proofs import fix
    from gpuscale.run.store.folders import new_folder

    found = fix(name, arguments[arguments[:1] == ("--",) :], **flags)
    if output:
        options.emit(found, form, output)
    else:  # A patch keeps the bytes of its file.
        click.echo(found.render(form or "text").encode(errors="surrogateescape"), nl=False)
    if found.patch:
        with contextlib.suppress(GpuscaleError):
            found.save(page := new_folder("fix") / "report.html")
            click.echo(f"The page, with the evidence before and after: {page}", err=True)
    elif output or not sys.stdout.isatty():
        click.echo(f"No patch was found. {found.why or ''}".strip(), err=True)
    if found.not_written:
        raise GpuscaleError(f"The patch was not written, because {found.not_written}")
    return {"interrupted": 130, "stopped": 1}.get(found.ended, 0)
