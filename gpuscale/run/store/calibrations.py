"""The ceilings last measured on this machine."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from gpuscale.core.files.atomic import write_text
from gpuscale.core.files.places import cache_dir
from gpuscale.core.hardware import Ceilings, Hardware


def machine_id(hardware: Hardware) -> str:
    """Keeps apart the machines that share a home directory."""
    facts = (hardware.host, hardware.cpu, hardware.cores, [gpu.uuid for gpu in hardware.gpus])
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _path(machine: str, device: str) -> Path:
    return cache_dir() / "ceilings" / f"{machine}-{device}.json"


def save_ceilings(ceilings: Ceilings) -> Path:
    path = _path(ceilings.machine, ceilings.device)
    write_text(path, ceilings.model_dump_json(indent=1))
    return path


def saved_ceilings(hardware: Hardware, device: str) -> Ceilings | None:
    try:
        return Ceilings.model_validate_json(_path(machine_id(hardware), device).read_bytes())
    except (OSError, ValidationError):
        return None
