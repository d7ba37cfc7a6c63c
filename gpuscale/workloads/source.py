"""The data that a built-in workload is given, and how it comes back to the host."""

from dataclasses import dataclass
from typing import Any

from gpuscale.model.snapshot import Recipe


@dataclass(frozen=True)
class Source:
    paths: tuple[str, ...]
    device: str
    recipe: Recipe | None = None
    rows: int | None = None


def to_host(value: Any) -> Any:
    """The pandas or NumPy form of a cuDF or CuPy value; anything else as it is."""
    if hasattr(value, "to_pandas"):
        return value.to_pandas()
    return value.get() if hasattr(value, "__cuda_array_interface__") else value
