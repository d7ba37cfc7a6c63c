from pathlib import Path
from typing import Any

import click

from gpuscale.cli import options
from gpuscale.model.errors import InputError


@click.command("doctor")
@click.argument("config", required=False)
@options.workers_option
@options.set_option
@click.option("--topo", metavar="FILE", help="A saved `nvidia-smi topo -m`, of any machine.")
@click.option("--data", metavar="PATH", help="Check that this Parquet fits on one worker.")
@options.output_options()
def command(
    config: str | None,
    topo: str | None,
    data: str | None,
    form: str | None,
    output: Path | None,
    **flags: Any,
) -> int:
    """Check the driver, libraries, GPUs and NVLink.

    It judges the GPUs that a sweep with the same CONFIG and flags would use.
    """
    from gpuscale.experiments.resources import local_resources, require_runnable
    from gpuscale.model.hardware import Diagnosis
    from gpuscale.preflight import machine
    from gpuscale.preflight.checks import nvlink_check
    from gpuscale.preflight.topology import read_topology
    from gpuscale.snapshots.files import build_manifest
    from gpuscale.store.config import load_spec

    spec = load_spec(config, options.overrides(flags))
    if not spec.cluster.local:
        raise InputError("doctor checks this machine. Leave out the cluster settings.")
    saved = read_topology(topo) if topo else None
    hardware, versions = machine.hardware(), machine.versions()
    nbytes = (
        sum(file.uncompressed_bytes for file in build_manifest(data, hashed=False).files)
        if data
        else None
    )
    checks = require_runnable(local_resources(spec, hardware)).checks(versions, nbytes)
    if saved:
        checks = [check for check in checks if check.name != "NVLink"] + [nvlink_check(saved)]
    topology = saved or hardware.topology
    options.emit(
        Diagnosis(checks=tuple(checks), topology=topology, hardware=hardware, versions=versions),
        form,
        output,
    )
    return 1 if any(check.status == "failed" for check in checks) else 0
