"""Measures this machine's ceilings on real clusters."""

from pathlib import Path

from gpuscale.clusters.environment import UCX_NOTICE
from gpuscale.experiments.driver import Drivers
from gpuscale.experiments.gauge_sizes import GaugeSizes, sizes_for
from gpuscale.experiments.ground import Ground, survey
from gpuscale.experiments.plan import now, preflight
from gpuscale.model.errors import InputError
from gpuscale.model.hardware import Ceilings, OnWorkers
from gpuscale.model.spec import Spec
from gpuscale.preflight import machine
from gpuscale.render.progress import Progress
from gpuscale.store.calibrations import machine_id
from gpuscale.store.places import cache_dir

PATIENCE = 1800


def _sizes(ground: Ground, message: int | None) -> GaugeSizes:
    sizes = GaugeSizes()
    if ground.memory:
        sizes = sizes_for(ground.speeds, ground.memory.usable_bytes or 2**30)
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
        ground = survey(spec, machine.hardware(), drivers)
        preflight(ground, machine.versions())
        workers, sizes = ground.sizes[-1], _sizes(ground, nbytes)
        notes = [f"{name} was skipped: {why}" for name, why in ground.transports.items() if why]
        where = OnWorkers(device=ground.device, stand_in=ground.stand_in)
        found: dict[str, object] = {}
        links = []
        for transport in ground.usable:
            progress.note(f"Measuring {transport} on {where.counted(workers)}")
            if transport != "tcp":
                progress.note(UCX_NOTICE)
            driver = ground.driver(drivers, transport)
            drivers.free_gpus_for(driver)
            driver.call("bench:Bench.start", ground.request(transport, workers), patience=PATIENCE)
            message = sizes.message_over(transport)
            measured, doubts = driver.call("gauging:gauge_links", message, patience=PATIENCE)
            links += measured
            notes += doubts
            folder = str(storage.absolute())
            found = found or driver.call("gauging:gauge_worker", folder, sizes, patience=PATIENCE)
            driver.call("bench:Bench.stop", patience=PATIENCE)
    identity = where.model_dump() | {"machine": machine_id(ground.hardware), "created": now()}
    return Ceilings.model_validate(found | identity | {"links": links, "notes": notes})
