"""Measures this machine's ceilings on real clusters."""

from pathlib import Path

from gpuscale.clusters.environment import UCX_NOTICE
from gpuscale.experiments.driver.process import Drivers
from gpuscale.experiments.gauge_sizes import GaugeSizes, sizes_for
from gpuscale.experiments.plan import now, preflight
from gpuscale.experiments.resources import Resources, survey
from gpuscale.model.errors import InputError
from gpuscale.model.hardware import Ceilings, OnWorkers
from gpuscale.model.spec import Spec
from gpuscale.preflight import machine
from gpuscale.render.progress import Progress
from gpuscale.store.calibrations import machine_id
from gpuscale.store.places import cache_dir

TIMEOUT_SECONDS = 1800


def _sizes(resources: Resources, message: int | None) -> GaugeSizes:
    sizes = GaugeSizes()
    if resources.memory:
        sizes = sizes_for(resources.speeds, resources.memory.usable_bytes or 2**30)
    if message:
        return GaugeSizes(message, message, 4 * message, sizes.matmul_side)
    return sizes


def calibrate(spec: Spec, storage: Path | None, nbytes: int | None, progress: Progress) -> Ceilings:
    """Uses the largest of `spec.workers` that can run.

    `storage` is the folder to read from. `nbytes` is each message's size; None chooses by the card.
    """
    if storage is None:
        (storage := cache_dir()).mkdir(parents=True, exist_ok=True)
    if not storage.is_dir():
        raise InputError(f"--storage should be an existing folder, and {storage} is not.")
    with Drivers() as drivers:
        resources = survey(spec, machine.hardware(), drivers)
        preflight(resources, machine.versions())
        workers, sizes = resources.sizes[-1], _sizes(resources, nbytes)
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
            message = sizes.message_over(transport)
            measured, warnings = driver.remote(TIMEOUT_SECONDS).calibration.measure_links(message)
            links += measured
            notes += warnings
            folder = str(storage.absolute())
            found = found or driver.remote(TIMEOUT_SECONDS).calibration.measure_worker(
                folder, sizes
            )
            driver.remote(TIMEOUT_SECONDS).runner.stop()
    identity = where.model_dump() | {"machine": machine_id(resources.hardware), "created": now()}
    return Ceilings.model_validate(found | identity | {"links": links, "notes": notes})
