"""Which devices and transports a sweep can use here."""

import os
from importlib.util import find_spec

from gpuscale.model.errors import InputError
from gpuscale.model.hardware import Gpu, Hardware
from gpuscale.model.spec import Spec

INSTALL = "Install the cu12 or cu13 extra: pip install '.[cu13]' in the checkout."


def gpu_of(hardware: Hardware, device: str) -> Gpu | None:
    """The GPU behind an index, a UUID or its start, or a MIG instance's UUID."""
    for gpu in hardware.gpus:
        by_uuid = device.startswith("GPU-") and (gpu.uuid or "").startswith(device)
        if device == str(gpu.index) or by_uuid or device in gpu.mig_devices:
            return gpu
    return None


def usable_devices(hardware: Hardware, asked: tuple[str, ...]) -> tuple[str, ...]:
    """The config's list, else CUDA_VISIBLE_DEVICES, else all; a MIG GPU stands for its instances."""
    names = list(asked) or [str(gpu.index) for gpu in hardware.gpus]
    if not asked and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        names = [name.strip() for name in visible.split(",")]
    devices: list[str] = []
    for name in names:
        gpu = gpu_of(hardware, name)
        if gpu is None and asked:
            raise InputError(f"gpu.devices names {name!r}, which is not here. See: gpuscale doctor")
        if gpu is None:
            break  # As CUDA does.
        devices += [name] if name in gpu.mig_devices else list(gpu.mig_devices) or [str(gpu.index)]
    if len(set(devices)) < len(devices):
        raise InputError(f"The device list {','.join(names)} names a GPU twice. Name each once.")
    return tuple(devices)


def choose_device(spec: Spec, hardware: Hardware) -> tuple[str, tuple[str, ...]]:
    """`cpu` or `gpu` for a local cluster, and the GPUs. Raises InputError for what is missing."""
    devices = () if spec.device == "cpu" else usable_devices(hardware, spec.gpu.devices)
    if spec.device == "gpu" and not devices:
        why = hardware.nvml_error or ("CUDA_VISIBLE_DEVICES hides them" if hardware.gpus else "")
        raise InputError(
            f"--device gpu needs an NVIDIA GPU and its driver, and no GPU was found"
            f"{f' ({why})' if why else ''}. Use --device cpu to run on CPU workers."
        )
    if devices and not find_spec("dask_cuda"):
        raise InputError(
            f"There are GPUs, but dask-cuda is missing. {INSTALL} Or use --device cpu."
        )
    return "gpu" if devices else "cpu", devices


def transport_obstacle(transport: str, device: str, hardware: Hardware) -> str | None:
    """Why a local cluster cannot use a transport, if it cannot."""
    if transport == "nvlink" and device == "cpu":
        return "NVLink joins GPUs, and these are CPU workers."
    if transport != "tcp" and not find_spec("distributed_ucxx"):
        return f"UCX needs distributed-ucxx, which is missing. {INSTALL}"
    topology = hardware.topology
    if transport == "nvlink" and topology.pairs_without_nvlink == topology.pairs:
        return "No two GPUs of this machine are joined by NVLink."
    return None
