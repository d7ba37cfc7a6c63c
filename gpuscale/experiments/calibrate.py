"""Measures this machine's ceilings on real clusters."""

from pathlib import Path

from gpuscale.clusters.environment import UCX_NOTICE
from gpuscale.experiments.driver import Drivers
from gpuscale.experiments.ground import survey
from gpuscale.experiments.plan import now, preflight
from gpuscale.model.errors import InputError
from gpuscale.model.hardware import Ceilings
from gpuscale.model.spec import Spec
from gpuscale.preflight import machine
from gpuscale.render.progress import Progress
from gpuscale.store.calibrations import machine_id
from gpuscale.store.places import cache_dir

PATIENCE = 1800


def calibrate(spec: Spec, storage: Path | None, nbytes: int, progress: Progress) -> Ceilings:
    """Uses the largest of `spec.workers` that can run. `storage` is the folder to read from."""
    if storage is None:
        (storage := cache_dir()).mkdir(parents=True, exist_ok=True)
    if not storage.is_dir():
        raise InputError(f"--storage should be an existing folder, and {storage} is not.")
    with Drivers() as drivers:
        ground = survey(spec, machine.hardware(), drivers)
        preflight(ground, machine.versions())
        workers = ground.sizes[-1]
        notes = [f"{name} was skipped: {why}" for name, why in ground.transports.items() if why]
        found: dict[str, object] = {}
        links = []
        for transport in ground.usable:
            progress.note(f"Measuring {transport} on {workers} {ground.device.upper()} worker(s)")
            if transport != "tcp":
                progress.note(UCX_NOTICE)
            driver = drivers.get(spec, ground.device, transport, None)
            driver.call("bench:Bench.start", ground.request(transport, workers), patience=PATIENCE)
            measured, doubts = driver.call("gauging:gauge_links", nbytes, patience=PATIENCE)
            links += measured
            notes += doubts
            folder = str(storage.absolute())
            found = found or driver.call("gauging:gauge_worker", folder, nbytes, patience=PATIENCE)
            driver.call("bench:Bench.stop", patience=PATIENCE)
    identity = {"device": ground.device, "machine": machine_id(ground.hardware), "created": now()}
    return Ceilings.model_validate(found | identity | {"links": links, "notes": notes})
