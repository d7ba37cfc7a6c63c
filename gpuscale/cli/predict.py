from pathlib import Path

import click

from gpuscale.cli import options


@click.command("predict")
@click.argument("run")
@click.option(
    "--workers", metavar="4,8,64", help="Up to 1,024. Default: up to 8 times the largest."
)
@click.option("--without", multiple=True, metavar="CAUSE", help="A class or cause to remove.")
@click.option("--link", metavar="SPEED", help="Another link speed, such as 10GB/s or 25Gbit/s.")
@click.option("--cores", type=click.FloatRange(0, min_open=True), help="Another number of cores.")
@click.option("--workload", help="Which of the run's workloads. Default: all.")
@click.option("--faster", type=float, metavar="N", help="What if the kernels were N times faster.")
@options.output_options()
def command(
    run: str,
    workers: str | None,
    without: tuple[str, ...],
    link: str | None,
    cores: float | None,
    workload: str | None,
    faster: float | None,
    form: str | None,
    output: Path | None,
) -> None:
    """Replay a run at other worker counts, on other links, with a cause removed or with faster kernels."""
    from gpuscale.api import predict

    options.emit(
        predict(
            run, workers, without=without, link=link, cores=cores, workload=workload, faster=faster
        ),
        form,
        output,
    )
