"""The data that a built-in workload is given, and how it comes back to the host."""

from dataclasses import dataclass
from typing import Any

from gpuscale.core.snapshot import Recipe


@dataclass(frozen=True)
class Source:
    paths: tuple[str, ...]
    device: str
    recipe: Recipe | None = None
    rows: int | None = None


def to_host(value: Any) -> Any:
    """The pandas or NumPy form of a frame, array or tensor on a GPU; anything else as it is."""
    if hasattr(value, "to_pandas"):
        return value.to_pandas()
    kind = type(value)
    if hasattr(kind, "is_cuda"):  # PyTorch. NumPy has no bfloat16.
        tensor = value.detach().cpu()
        return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()
    if not hasattr(value, "__cuda_array_interface__"):
        return value
    for copy in ("get", "copy_to_host", "__array__"):  # CuPy, Numba and RMM, JAX.
        if hasattr(kind, copy):
            return getattr(value, copy)()
    return value
