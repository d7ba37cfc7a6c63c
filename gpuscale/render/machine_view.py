"""What `doctor`, `calibrate` and `snapshot` say."""

from collections.abc import Iterator, Sequence

from gpuscale.core.finding import STAND_IN, Check
from gpuscale.core.hardware import Ceilings, Diagnosis, Topology
from gpuscale.core.sentences import (
    paragraph,
    sentence,
)
from gpuscale.core.snapshot import SnapshotSummary
from gpuscale.core.units import plural
from gpuscale.core.words import number, scaled
from gpuscale.render.blocks import Block, Table, Text


def check_blocks(checks: Sequence[Check]) -> Iterator[Block]:
    for check in checks:
        line = sentence(
            f"[{check.status}] {check.name}: ", check.observed, f". Expected {check.expected}."
        )
        yield Text(paragraph([line, check.fix]))


def topology_table(topology: Topology) -> Table:
    names = [f"GPU{index}" for index in range(topology.gpus)]
    rows = [(name, *row) for name, row in zip(names, topology.links, strict=True)]
    return Table("Links between GPUs (NV: NVLink; the others cross PCIe)", ("", *names), rows)


def diagnosis_blocks(result: Diagnosis) -> Iterator[Block]:
    if not result.hardware.gpus:
        yield Text("No GPU was found on this machine. Sweeps run on CPU workers.", "lead")
    if result.hardware.stand_in:
        yield Text(str(STAND_IN), "warning")
    yield from check_blocks(result.checks)
    instances = [
        (
            gpu.index,
            uuid,
            scaled(gpu.mig_devices[uuid], "B"),
            scaled(state.free_bytes, "B"),
            number(state.other_processes, "d"),
        )
        for gpu in result.hardware.gpus
        for uuid, state in gpu.mig_instances.items()
    ]
    if instances:
        columns = ("GPU", "instance", "memory", "free", "other processes")
        yield Table("MIG instances; gpu.devices takes their UUIDs", columns, instances)
    if result.topology.gpus > 1:
        yield topology_table(result.topology)
    if result.hardware.gpus:
        yield Text(f"GPUDirect Storage is {result.hardware.gpudirect_storage}.")


def ceilings_blocks(result: Ceilings) -> Iterator[Block]:
    where = f"Measured on {result.workers_kind}"
    rows = [
        ("storage read, cold", scaled(result.storage_cold_bytes_per_second, "B/s")),
        ("storage read, page cache", scaled(result.storage_warm_bytes_per_second, "B/s")),
        ("memory copy", scaled(result.memory_bytes_per_second, "B/s")),
        *((k.replace("_", " "), scaled(v, "B/s")) for k, v in result.copy_bytes_per_second.items()),
        *((f"matmul, {k}", scaled(v, "FLOP/s")) for k, v in result.matmul_flops_per_second.items()),
    ]
    yield Table(f"{where}: the ceilings of one worker", ("ceiling", "rate"), rows)
    if result.links:
        yield Table(
            f"{where}: one transfer at a time, as Dask makes it",
            ("transport", "from", "to", "message", "bandwidth", "latency ms"),
            [
                (
                    link.transport,
                    link.source,
                    link.target,
                    scaled(link.message_bytes, "B"),
                    scaled(link.bytes_per_second, "B/s"),
                    number(link.latency_seconds * 1e3),
                )
                for link in result.links
            ],
        )
    yield from (Text(note, "warning") for note in result.notes)
    yield Text("Later sweeps on this machine show what they achieve against these ceilings.")


def snapshot_blocks(result: SnapshotSummary) -> Iterator[Block]:
    yield Text(
        f"{result.source}: {plural(result.files, 'file')}, {result.rows:,} rows, "
        f"{scaled(result.bytes, 'B')}, hash {result.digest[:16]}."
    )
    if result.manifest:
        yield Text(f"Manifest: {result.manifest}")
    if result.problems is not None:
        yield from map(Text, result.problems or ["Every file is as it was pinned."])
