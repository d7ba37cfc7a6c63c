import contextlib
from typing import Any

import click

from gpuscale.cli import options


class _WithScriptArguments(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """What follows `--` is the script's; but alone, with no script in sight, it is CONFIG."""
        cut = args.index("--") if "--" in args else len(args)
        theirs = args[cut + 1 :]
        left = super().parse_args(ctx, args[:cut])
        if len(theirs) == 1 and not any(map(ctx.params.get, ("script", "module", "config"))):
            ctx.params["config"] = theirs.pop()
        ctx.params["script_args"] = tuple(theirs)
        return left


@click.command("sweep", cls=_WithScriptArguments)
@click.option(
    "--script", metavar="FILE.py", help="Run this file unchanged. Its arguments follow --."
)
@click.option("-m", "--module", metavar="PACKAGE", help="The same for a package, as python -m.")
@click.option(
    "--setup", metavar="FILE.py:FUNC", help="Run once on each cluster, outside the clock."
)
@options.job_options
@options.cluster_options
@options.protocol_options
@click.option("--workers-per-gpu", metavar="N", help="Rehearse: N workers share each GPU.")
@click.option("--budget", metavar="DURATION", help="Run what teaches most within this, as 10m.")
@click.option("--scaling", metavar="strong|weak", help="Keep the data fixed, or grow it.")
@click.option("--page-cache", metavar="warm|cold", help="cold drops the data before each trial.")
@click.option(
    "--data-check", metavar="quick|full", help="full hashes every byte of the data again."
)
@click.option("--scheduler", metavar="ADDRESS", help="Use this running cluster.")
@click.option("--scheduler-file", metavar="FILE", help="Use the cluster that this file names.")
@click.option("--time-unsynced", is_flag=True, default=None, help="Also time without recording.")
@click.option("--performance-report", is_flag=True, default=None, help="Save Dask's own, too.")
@click.option("--resume", is_flag=True, help="Run only what is missing in --out.")
@click.option("--dry-run", is_flag=True, help="Print the trials, their time and cost; run none.")
@click.option("--price", metavar="DOLLARS", help="Of one worker for an hour, for --dry-run.")
@options.format_option("brief", "csv")
@options.details_option
def command(
    config: str | None,
    scheduler: str | None,
    scheduler_file: str | None,
    resume: bool,
    dry_run: bool,
    price: Any,
    form: str | None,
    details: bool,
    **flags: Any,
) -> int:
    """Time workloads at several worker counts, and say where the scaling went.

    CONFIG is a YAML file, or one of the shipped tour, quick, first-contact, nvlink-8gpu and weak.
    Flags override it. For a script of your own: gpuscale sweep --script etl.py -- ARGS
    """
    from gpuscale.config.settings import merged
    from gpuscale.run.sweep.early_driver import start_driver_early

    values = options.overrides(flags)
    if scheduler or scheduler_file:
        cluster = options.overrides({"address": scheduler, "scheduler_file": scheduler_file})
        values = merged(values, {"cluster": cluster})
    if dry_run:
        from gpuscale.api import sweeps

        options.emit(sweeps.dry_run(config=config, resume=resume, price=price, **values), form)
        return 0
    if price:
        raise click.UsageError("--price is for --dry-run. To price a finished run, use plan.")
    with contextlib.nullcontext() if resume else start_driver_early(config, values) as drivers:
        from gpuscale.api.runs import load
        from gpuscale.api.sweeps import sweep_spec, swept
        from gpuscale.api.warm_up import warm_up
        from gpuscale.render.progress import progress_here
        from gpuscale.run.sweep.plan import SAID_BEFORE_A_SWEEP
        from gpuscale.run.sweep.trials import Interrupted

        if drivers and drivers.running:  # It is still importing Dask.
            warm_up("scipy.special")
        try:
            run = swept(*sweep_spec(None, config, resume, values), resume, progress_here(), drivers)
        except KeyboardInterrupt as stopped:
            if isinstance(stopped, Interrupted):
                options.emit(load(stopped.folder), form, details=details)
            click.echo("Finished trials are kept; the sweep goes on with --resume.", err=True)
            raise
    run._said = tuple(each for each in run.findings if each.code in SAID_BEFORE_A_SWEEP)
    options.emit(run, form, details=details)
    return 0 if run.passed else 1
