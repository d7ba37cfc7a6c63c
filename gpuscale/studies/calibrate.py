"""Measures this machine's ceilings on real clusters."""

from pathlib import Path

from gpuscale.analysis.evidence.transport import transport_used
from gpuscale.core.errors import InputError
from gpuscale.core.files.places import cache_dir
from gpuscale.core.finding import UCX_NOTICE
from gpuscale.core.hardware import Ceilings, Link, OnWorkers
from gpuscale.core.progress import Progress
from gpuscale.core.spec import Spec
from gpuscale.core.trace import Trace
from gpuscale.report.wording.symptoms import finding_of
from gpuscale.run.driver.calibration_loads import CalibrationLoads, loads_for
from gpuscale.run.driver.process import Drivers
from gpuscale.run.preflight import machine
from gpuscale.run.store.calibrations import machine_id
from gpuscale.run.sweep.plan import now, preflight
from gpuscale.run.sweep.resources import Resources, survey

TIMEOUT_SECONDS = 1800


def _loads(resources: Resources, message: int | None) -> CalibrationLoads:
    loads = CalibrationLoads()
    if resources.memory:
        loads = loads_for(resources.speeds, resources.memory.usable_bytes or 2**30)
    if message:
        return CalibrationLoads(message, message, 4 * message, loads.matmul_side)
    return loads


def _link(transport: str, source: int, target: int, nbytes: int, trace: Trace) -> Link:
    """The trace has transfers of `nbytes`, and tiny ones for the latency."""
    moved = trace["transfers"]
    seconds, large = moved["stop"] - moved["start"], moved["nbytes"] > 1000
    return Link(
        transport=transport,
        source=source,
        target=target,
        bytes_per_second=nbytes / seconds[large].min(),
        latency_seconds=seconds[~large].min(),
        message_bytes=nbytes,
    )


def calibrate(spec: Spec, storage: Path | None, nbytes: int | None, progress: Progress) -> Ceilings:
    """Uses the largest of `spec.workers` that can run.

    `storage` is the folder to read from. `nbytes` is each message's size; None chooses by the card.
    """
    if spec.workers_per_gpu > 1:
        raise InputError(
            "Workers that share a GPU cannot measure its ceilings. Drop workers_per_gpu."
        )
    if storage is None:
        (storage := cache_dir()).mkdir(parents=True, exist_ok=True)
    if not storage.is_dir():
        raise InputError(f"--storage should be an existing folder, and {storage} is not.")
    with Drivers() as drivers:
        resources = survey(spec, machine.hardware(), drivers)
        preflight(resources, machine.versions())
        workers, loads = resources.worker_counts[-1], _loads(resources, nbytes)
        notes = [f"{name} was skipped: {why}" for name, why in resources.transports.items() if why]
        where = OnWorkers(device=resources.device, stand_in=resources.stand_in)
        found: dict[str, object] = {}
        links = []
        for transport in resources.usable:
            progress.note(f"Measuring {transport} on {where.counted(workers)}")
            if transport != "tcp" and spec.expose_ucx:
                progress.note(UCX_NOTICE)
            driver = resources.driver(drivers, transport)
            drivers.free_gpus_for(driver)
            driver.remote(TIMEOUT_SECONDS).runner.start(resources.request(transport, workers))
            message = loads.message_over(transport)
            traces = driver.remote(TIMEOUT_SECONDS).calibration.record_links(message)
            for (source, target), trace in traces.items():
                links.append(_link(transport, source, target, message, trace))
                used, wrong = transport_used(trace, transport, spec.ucx)
                if wrong:
                    notes.append(f"{transport} {source} to {target} ({used}): {finding_of(wrong)}")
            folder = str(storage.absolute())
            found = found or driver.remote(TIMEOUT_SECONDS).calibration.measure_worker(
                folder, loads
            )
            driver.remote(TIMEOUT_SECONDS).runner.stop()
    identity = where.model_dump() | {"machine": machine_id(resources.hardware), "created": now()}
    return Ceilings.model_validate(found | identity | {"links": links, "notes": notes})
