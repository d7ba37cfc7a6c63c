from pathlib import Path
from typing import Any

import click

from gpuscale.cli import options
from gpuscale.core.errors import InputError


@click.command("calibrate")
@options.cluster_options
@click.option("--storage", type=click.Path(path_type=Path), help="A folder on the volume to time.")
@click.option("--size", help="Of each test message. Default: 64MiB, and more over NVLink.")
@options.output_options()
def command(
    storage: Path | None, size: str | None, form: str | None, output: Path | None, **flags: Any
) -> None:
    """Measure this machine's ceilings: links, storage, copies, memory and matmul.

    By default on every GPU, or two CPU workers, and on every transport that can run.
    """
    from gpuscale.config.spec_files import load_spec
    from gpuscale.core.spec import as_size
    from gpuscale.render.progress import progress_here
    from gpuscale.run.preflight import machine
    from gpuscale.run.store.calibrations import save_ceilings
    from gpuscale.run.sweep.resources import local_resources
    from gpuscale.studies.calibrate import calibrate

    given = options.overrides(flags)
    gpus = local_resources(load_spec(None, given), machine.hardware()).most
    spec = load_spec(None, {"workers": gpus or 2, "transport": "tcp,ucx,nvlink"} | given)
    if not spec.cluster.local:
        raise InputError("calibrate measures this machine. Leave out the cluster settings.")
    nbytes = None if size is None else as_size(size, "--size")
    ceilings = calibrate(spec, storage, nbytes, progress_here())
    save_ceilings(ceilings)
    options.emit(ceilings, form, output)
