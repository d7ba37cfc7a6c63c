from pathlib import Path
from typing import Any

import click

from gpuscale.cli import options


@click.command("size")
@click.option("--parameters", required=True, metavar="N", help="Of the model, such as 7B.")
@click.option("--tokens", metavar="N", help="To train on, such as 1T.")
@click.option("--precision", metavar="bf16|fp16|tf32|fp32|fp8|int8|int4", help="Default: bf16.")
@click.option(
    "--optimizer", "--optimiser", metavar="adam|adam8|momentum|sgd", help="Default: adam."
)
@click.option("--batch", metavar="N", help="Sequences at a time on each copy. Default: 1.")
@click.option("--sequence", "--sequence-length", metavar="N", help="Tokens in each. Default: 2048.")
@click.option("--gpu", metavar="NAME", help="Such as A100-40GB. Default: H100.")
@click.option("--gpus", metavar="N", help="Default: the least that hold the model.")
@click.option("--sustained-tflops", metavar="X", help="Of one GPU. Default: from published runs.")
@click.option("--price", metavar="DOLLARS", help="Of one GPU for an hour.")
@click.option(
    "--inference", is_flag=True, default=None, help="Serve the model instead of training."
)
@click.option(
    "--recompute", is_flag=True, default=None, help="Checkpoint each layer's activations."
)
@click.option("--master-copy/--no-master-copy", default=None, help="Keep 32-bit weights too.")
@click.option("--layers", metavar="N", help="Default: guessed from the parameters.")
@click.option("--hidden", metavar="N", help="The hidden size. Default: guessed.")
@click.option("--heads", metavar="N", help="Of attention. Default: one for 128 hidden units.")
@click.option("--kv-heads", metavar="N", help="Default: as many as heads.")
@click.option("--vocabulary", metavar="N", help="Default: 32000.")
@options.output_options()
def command(form: str | None, output: Path | None, **flags: Any) -> None:
    """Estimate a model's memory, sharding, GPU-hours and cost.

    Every figure is from a formula, which is shown with it. Nothing is measured.
    """
    from gpuscale.api.machines import size

    options.emit(size(**options.overrides(flags)), form, output)
