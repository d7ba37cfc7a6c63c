from pathlib import Path
from typing import Any

import click

from gpuscale.cli import options


@click.command("autoscale")
@click.argument("source", required=False, metavar="[RUN|TABLE]")
@options.source_options
@click.option("--service-time", metavar="DURATION", help="A job on one worker, if there is no run.")
@click.option("--variability", metavar="exponential|fixed", help="Of the jobs' times.")
@click.option("--startup", metavar="DURATION", help="Until a new worker takes jobs.")
@click.option("--demand", metavar="steady|daily|spike|TABLE", help="Default: spike.")
@click.option("--rate", metavar="JOBS/S", help="The usual level of a built-in demand.")
@click.option("--duration", metavar="DURATION", help="Of a built-in demand.")
@click.option("--slo", metavar="DURATION", help="The p95 latency to meet. Default: 5 jobs' time.")
@click.option("--signal", metavar="queue|utilization|latency", help="Default: queue.")
@click.option("--target", metavar="X", help="Jobs a worker, a share, or seconds, by signal.")
@click.option("--floor", metavar="N", help="Fewest workers. Default: 1.")
@click.option("--ceiling", metavar="N", help="Most workers. Default: the most measured, or 16.")
@click.option("--quota", metavar="N", help="A hard cap on the ceiling.")
@click.option("--cooldown", metavar="DURATION", help="Before shrinking. Default: 60s.")
@click.option("--interval", metavar="DURATION", help="Between decisions. Default: 5s.")
@click.option("--seed", metavar="N", help="Of the simulated demand.")
@options.output_options()
def command(source: str | None, form: str | None, output: Path | None, **flags: Any) -> None:
    """Simulate a scaling policy, and find the cheapest that meets a latency SLO."""
    from gpuscale.api.planning import autoscale

    options.emit(autoscale(source, **options.overrides(flags)), form, output)
