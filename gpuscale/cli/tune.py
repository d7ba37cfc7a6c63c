from pathlib import Path
from typing import Any

import click

from gpuscale.cli import options


@click.command("tune")
@click.argument("run")
@click.option(
    "--set",
    "--param",
    "change",
    metavar="KEY=VALUE",
    help="Try this instead of the run's remedies.",
)
@click.option("--workload", help="Which of the run's workloads.")
@click.option(
    "--workers", type=int, help="Which worker count. Default: the largest with a change to try."
)
@click.option("--repeats", type=click.IntRange(1), help="On each side. Default: at least 5.")
@click.option("--out", metavar="DIR", help="For the runs, and the config to use.")
@click.option(
    "--budget", default="10m", metavar="TIME", help="Start no change that would end later."
)
@click.option(
    "--secret",
    "secrets",
    multiple=True,
    metavar="KEY=VALUE",
    help="A value that the run did not store.",
)
@options.verbose_option
@options.output_options()
def command(
    run: str, change: str | None, form: str | None, output: Path | None, **flags: Any
) -> int:
    """Try the settings that the remedies of RUN name, in turn, and keep those that win.

    KEY is shuffle, transport, memory_limit, threads, a gpu.* key such as gpu.device_memory_limit
    or gpu.cudf_spill, or a parameter of the job, such as partition_size, files_per_partition or
    split_out. The exit status is 1 if a change altered the job's answer.
    """
    from gpuscale.api.tuning import tune

    changes = dict([options.typed_assignment(change)]) if change else None
    if not all("=" in each for each in flags["secrets"]):
        raise click.BadParameter("write KEY=VALUE.", param_hint="--secret")
    flags["secrets"] = dict(map(options.typed_assignment, flags["secrets"]))
    tuning = tune(run, changes, **flags)
    options.emit(tuning, form, output)
    return int(any(step.same_answer is False for step in tuning.steps))
