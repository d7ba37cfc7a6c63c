"""python -m benchmarks.gpu cost|dask-cuda|reading. Run it on an otherwise idle machine."""

import click

from benchmarks.speed.pairs import COLUMNS
from gpuscale.render.blocks import Table, as_markdown
from gpuscale.run.preflight import machine

pairs_option = click.option("--pairs", default=6, type=click.IntRange(2))


def _on_gpus() -> str:
    hardware = machine.hardware()
    if not hardware.gpus:
        raise click.ClickException("This needs an NVIDIA GPU, and none was found.")
    return f"Measured on {hardware.gpus[0].name}" + ", which is no GPU" * hardware.stand_in


@click.group()
def main() -> None:
    pass


@main.command()
@pairs_option
@click.option("--seconds", default=5.0, help="Of each job.")
def cost(pairs: int, seconds: float) -> None:
    """What recording costs."""
    caption = _on_gpus()
    from benchmarks.gpu.cost import cost_rows

    click.echo(as_markdown([Table(caption, COLUMNS, list(cost_rows(pairs, seconds)))]))


@main.command("dask-cuda")
@click.option("--device", default="gpu", type=click.Choice(["gpu", "cpu"]))
@click.option("--workers", default=1)
@click.option("--rows", default=80_000_000, help="Of each side of the join.")
@click.option("--side", default=20_000, help="Of the matrix.")
def dask_cuda(device: str, workers: int, rows: int, side: int) -> None:
    """Our workloads beside Dask-CUDA's benchmarks."""
    from benchmarks.gpu import dask_cuda_benchmarks as theirs

    caption = _on_gpus() if device == "gpu" else "Measured on CPU workers"
    found = list(theirs.comparison_rows(device, workers, rows, side))
    click.echo(as_markdown([Table(f"{caption}, with {workers} of them", theirs.COLUMNS, found)]))


@main.command()
@pairs_option
def reading(pairs: int) -> None:
    """The host's part of the cost, which needs cupti-python but no GPU."""
    from benchmarks.gpu.reading import reading_rows

    click.echo(as_markdown([Table("Measured on a CPU", COLUMNS, list(reading_rows(pairs)))]))


if __name__ == "__main__":
    main()
