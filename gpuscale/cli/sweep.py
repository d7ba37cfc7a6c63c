from typing import Any

import click

from gpuscale.cli import options


@click.command("sweep")
@options.job_options
@options.cluster_options
@options.protocol_options
@click.option("--scaling", metavar="strong|weak", help="Keep the data fixed, or grow it.")
@click.option("--page-cache", metavar="warm|cold", help="cold drops the data before each trial.")
@click.option("--scheduler", metavar="ADDRESS", help="Use this running cluster.")
@click.option("--scheduler-file", metavar="FILE", help="Use the cluster that this file names.")
@click.option("--time-unsynced", is_flag=True, default=None, help="Also time without recording.")
@click.option("--performance-report", is_flag=True, default=None, help="Save Dask's own, too.")
@click.option("--resume", is_flag=True, help="Run only what is missing in --out.")
@options.format_option("csv")
def command(
    config: str | None,
    scheduler: str | None,
    scheduler_file: str | None,
    resume: bool,
    form: str | None,
    **flags: Any,
) -> int:
    """Time workloads at several worker counts, and say where the scaling went.

    CONFIG is a YAML file, or one of the shipped quick, first-contact, nvlink-8gpu and weak.
    Flags override it.
    """
    from gpuscale.api import sweep
    from gpuscale.store.settings import merged

    values = options.overrides(flags)
    if scheduler or scheduler_file:
        cluster = options.overrides({"address": scheduler, "scheduler_file": scheduler_file})
        values = merged(values, {"cluster": cluster})
    run = sweep(config=config, resume=resume, **values)
    options.emit(run, form)
    return 0 if run.passed else 1
