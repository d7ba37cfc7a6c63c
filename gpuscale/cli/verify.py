from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpuscale.cli import options
from gpuscale.core.errors import InputError

if TYPE_CHECKING:
    from gpuscale.studies.verify.bench import Failed


def _report_failure(failure: "Failed", form: str | None, output: Path | None) -> None:
    """CI expects its comment or its test report. The error itself may quote data, so it is only logged."""
    from gpuscale.api.results import SUFFIXES
    from gpuscale.core.files.atomic import write_text
    from gpuscale.render.blocks import Text, as_markdown
    from gpuscale.studies.verify.comment import junit

    said = f"Fail: {failure.form.title} did not run to its end. The log has the error."
    texts = {
        "markdown": as_markdown([Text(said, "lead")]),
        "junit": junit(failure.form.title, [("runs", "fail", said)], said),
    }
    if text := texts.get(form or SUFFIXES.get(output.suffix.lower() if output else "", "")):
        write_text(output, text) if output else click.echo(text, nl=False)


@click.command("verify")
@click.argument("words", metavar="OLD.py NEW.py [-- ARGS]", nargs=-1, type=click.UNPROCESSED)
@click.option("--base", metavar="REV", help="Give one script, and compare it with this revision.")
@click.option(
    "--fail-over",
    multiple=True,
    default=["10%"],
    metavar="[NAME=]PERCENT",
    help="The rise in time that fails. Default: 10%. Repeatable, with the NAME counts, or one of "
    "them: tasks, bytes_read, bytes_shuffled, bytes_copied, kernel_launches, peak_memory. "
    "With only those, the time need not be settled, but a sure rise of 10% still fails.",
)
@options.proof_options
@click.option("--repeat-writes", is_flag=True, help="Repeat a job that appends or deletes.")
@options.output_options("junit")
def command(
    words: tuple[str, ...], base: str | None, form: str | None, output: Path | None, **flags: Any
) -> int:
    """Prove a change: run both forms of a script in turn, and compare their answers and times.

    Each runs as under plain python, on its own cluster, until the result is settled or the budget
    is spent. With --base, the working tree is compared with a git revision. The result is pass,
    fail or inconclusive, and as Markdown a comment for a pull request. The exit status is 1 for
    another answer, a form that fails, or a sure rise of more than --fail-over.
    """
    from gpuscale.api.proofs import verify
    from gpuscale.studies.verify.bench import Failed

    count = 2 if base is None else 1
    if len(words) < count:
        raise InputError("Give two scripts, OLD.py NEW.py, or one with --base REV.")
    if len(flags["fail_over"]) == 1:
        (flags["fail_over"],) = flags["fail_over"]
    try:
        result = verify(*words[:count], base=base, args=words[count:], **flags)
    except Failed as failure:
        _report_failure(failure, form, output)
        raise
    options.emit(result, form, output)
    return 0 if result.passed else 1
