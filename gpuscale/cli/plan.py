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
@click.option("--measured-only", is_flag=True, default=None, help="Predict no other worker count.")
@options.growth_options
@click.option("--emit", type=click.Choice(["slurm", "kubernetes"]), help="Write the job file.")
@click.option("--command", "line", metavar="LINE", help="What it runs. Default: the measured job.")
@click.option("--image", metavar="NAME", help="The image of its pods.")
@click.option("--device", metavar="gpu|cpu", help="Of its workers, if a table does not say.")
@options.output_options()
def command(
    sources: tuple[str, ...],
    emit: str | None,
    line: str | None,
    image: str | None,
    device: str | None,
    form: str | None,
    output: Path | None,
    **flags: Any,
) -> None:
    """Recommend what to rent, and write its job file.

    A table, as CSV or .xlsx, has the columns workers (or gpus), seconds or throughput, and
    optionally cost per hour.
    """
    from gpuscale.api.planning import plan
    from gpuscale.core.files.atomic import write_text
    from gpuscale.core.words import printable

    if not emit and (line or image or device):
        raise click.UsageError("--command, --image and --device are for --emit.")
    if emit and form:
        raise click.UsageError("--emit writes a job file, which has no --format.")
    result = plan(*sources, **options.overrides(flags))
    if not emit:
        options.emit(result, form, output)
        return
    text, warnings = result._job_file(emit, line, image, device)
    for said in (result.summary, *(f"Warning: {each}" for each in warnings)):
        click.echo(printable(said), err=True)
    if output:
        write_text(output, text)
    else:
        click.echo(text, nl=False)
