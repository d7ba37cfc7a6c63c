"""Which devices and transports a sweep can use here."""

import os
from importlib.util import find_spec

from gpuscale.core.errors import InputError
from gpuscale.core.finding import Check
from gpuscale.core.hardware import Hardware
from gpuscale.core.spec import Spec

INSTALL = "Install the cu12 or cu13 extra: pip install '.[cu13]' in the checkout."
INSTALL_NUMBA = "Install it: pip install numba-cuda"


def _choices(hardware: Hardware) -> str:
    names = [name for gpu in hardware.gpus for name in gpu.mig_devices or [str(gpu.index)]]
    return f"Choose from {','.join(names)}, with commas." if names else "There is no GPU."


def visible_devices_check(spec: Spec, hardware: Hardware) -> Check | None:
    """A warning if CUDA_VISIBLE_DEVICES hides GPUs by naming one that is not here."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    if spec.device == "cpu" or spec.gpu.devices or not hardware.gpus or visible in ("", "-1"):
        return None
    if all(hardware.gpu_of(name.strip()) for name in visible.split(",")):
        return None
    observed = f"it is {visible!r}, and CUDA ignores all from the first that is no GPU here"
    return Check.judging(
        "CUDA_VISIBLE_DEVICES", False, "GPUs of this machine", observed, _choices(hardware)
    )


def usable_devices(hardware: Hardware, asked: tuple[str, ...]) -> tuple[str, ...]:
    """The config's list, else CUDA_VISIBLE_DEVICES, else all; a MIG GPU stands for its instances."""
    names = list(asked) or [str(gpu.index) for gpu in hardware.gpus]
    if not asked and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        names = [name.strip() for name in visible.split(",")]
    devices: list[str] = []
    for name in names:
        gpu = hardware.gpu_of(name)
        if gpu is None and asked:
            raise InputError(f"gpu.devices names {name!r}, which is not here. {_choices(hardware)}")
        if gpu is None:
            break  # As CUDA does.
        devices += [name] if name in gpu.mig_devices else list(gpu.mig_devices) or [str(gpu.index)]
    if len(set(devices)) < len(devices):
        raise InputError(f"The device list {','.join(names)} names a GPU twice. Name each once.")
    return tuple(devices)


def choose_device(spec: Spec, hardware: Hardware) -> tuple[str, tuple[str, ...]]:
    """`cpu` or `gpu` for a local cluster, and the GPUs. Raises InputError if they are missing."""
    devices = () if spec.device == "cpu" else usable_devices(hardware, spec.gpu.devices)
    if spec.device == "gpu" and not devices:
        why = hardware.nvml_error or ("CUDA_VISIBLE_DEVICES hides them" if hardware.gpus else "")
        raise InputError(
            f"--device gpu needs an NVIDIA GPU and its driver, and no GPU was found"
            f"{f' ({why})' if why else ''}. Use --device cpu to run on CPU workers."
        )
    return "gpu" if devices else "cpu", devices


def require_dask_cuda() -> None:
    if not find_spec("dask_cuda"):
        raise InputError(
            f"There are GPUs, but dask-cuda is missing. {INSTALL} Or use --device cpu."
        )


def can_send_cupy() -> bool:
    """Dask's serialisers for CuPy import numba.cuda, also when they use RMM."""
    return find_spec("numba") is not None


def gpu_workload_skip_reason(shape: str, workers: int) -> str | None:
    """Why the libraries here cannot run a built-in workload on that many GPUs, if they cannot."""
    if shape == "table":
        return None if find_spec("dask_cudf") else f"On GPUs it needs dask-cudf. {INSTALL}"
    if not find_spec("cupy"):
        return f"On GPUs it needs CuPy. {INSTALL}"
    if workers > 1 and not can_send_cupy():
        return f"Dask cannot send CuPy arrays without numba.cuda. {INSTALL_NUMBA}"
    return None


def transport_skip_reason(
    transport: str, device: str, hardware: Hardware, rehearsal: bool = False
) -> str | None:
    """Why a local cluster cannot use a transport, if it cannot. CUDA IPC also works within a GPU."""
    if transport == "nvlink" and device == "cpu":
        return "NVLink joins GPUs, and these are CPU workers."
    if transport != "tcp" and not find_spec("distributed_ucxx"):
        return f"UCX needs distributed-ucxx, which is missing. {INSTALL}"
    topology = hardware.topology
    if transport == "nvlink" and not rehearsal and topology.pairs_without_nvlink == topology.pairs:
        return "No two GPUs of this machine are joined by NVLink."
    return None
