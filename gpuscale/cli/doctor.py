from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpuscale.cli import options
from gpuscale.core.errors import InputError

if TYPE_CHECKING:
    from gpuscale.core.hardware import Diagnosis


@click.command("doctor")
@click.argument("paths", nargs=-1, metavar="[CONFIG]")
@click.option(
    "--log",
    "logs",
    multiple=True,
    metavar="FILE ...",
    help="Judge these logs instead of this machine. - is standard input.",
)
@click.option("--fields", metavar="A,B,...", help="The --query-gpu fields of a log with no header.")
@click.option("--link", metavar="RATE", help="The slowest link of an NCCL test, as 400Gbit/s.")
@options.workers_option
@options.set_option
@click.option("--topo", metavar="FILE", help="A saved `nvidia-smi topo -m`, of any machine.")
@click.option("--data", metavar="PATH", help="Check that this Parquet fits on one worker.")
@options.output_options()
def command(
    paths: tuple[str, ...],
    logs: tuple[str, ...],
    fields: str | None,
    link: str | None,
    topo: str | None,
    form: str | None,
    output: Path | None,
    **flags: Any,
) -> int:
    """Check the driver, libraries, GPUs and NVLink, here or in a machine's logs.

    It judges the GPUs that a sweep with the same CONFIG and flags would use. With --log it reads the
    output of nvidia-smi, dcgmi dmon, dcgm-exporter and nccl-tests, and kernel logs. A fault exits 1.
    """
    if logs and any(flags.values()):
        raise InputError("--workers, --set and --data are for this machine, not for --log.")
    if not logs and (fields or link or paths[1:]):
        raise InputError("--fields, --link and several files are for logs. Put --log before them.")
    if logs:
        from gpuscale.api.machines import read_logs

        files = ["/dev/stdin" if each == "-" else each for each in (*logs, *paths)]
        result: Any = read_logs(*files, fields=fields or (), link=link, topo=topo)
    else:
        result = _this_machine(next(iter(paths), None), topo, **flags)
    options.emit(result, form, output)
    return 1 if any(check.status == "failed" for check in result.checks) else 0


def _this_machine(
    config: str | None, topo: str | None, data: str | None, **flags: Any
) -> "Diagnosis":
    from gpuscale.config.spec_files import load_spec
    from gpuscale.core.hardware import Diagnosis
    from gpuscale.run.preflight import machine
    from gpuscale.run.preflight.checks import nvlink_check
    from gpuscale.run.preflight.topology import read_topology
    from gpuscale.run.snapshots.files import build_manifest
    from gpuscale.run.sweep.resources import local_resources, require_runnable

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
    return Diagnosis(checks=tuple(checks), topology=topology, hardware=hardware, versions=versions)
