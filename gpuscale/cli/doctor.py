from pathlib import Path

import click

from gpuscale.cli import options


@click.command("doctor")
@click.option("--topo", metavar="FILE", help="A saved `nvidia-smi topo -m`, of any machine.")
@click.option("--data", metavar="PATH", help="Check that this Parquet fits on one worker.")
@options.output_options()
def command(topo: str | None, data: str | None, form: str | None, output: Path | None) -> int:
    """Check the driver, libraries, GPUs and NVLink."""
    from gpuscale.model.hardware import Diagnosis
    from gpuscale.preflight import machine
    from gpuscale.preflight.checks import nvlink_check, run_checks
    from gpuscale.preflight.topology import read_topology
    from gpuscale.snapshots.files import build_manifest

    saved = read_topology(topo) if topo else None
    hardware, versions = machine.hardware(), machine.versions()
    nbytes = sum(file.uncompressed_bytes for file in build_manifest(data).files) if data else None
    checks = run_checks(hardware, versions, hardware.gpus, nbytes)
    if saved:
        checks = [check for check in checks if check.name != "NVLink"] + [nvlink_check(saved)]
    topology = saved or hardware.topology
    options.emit(
        Diagnosis(checks=tuple(checks), topology=topology, hardware=hardware, versions=versions),
        form,
        output,
    )
    return 1 if any(check.status == "failed" for check in checks) else 0
