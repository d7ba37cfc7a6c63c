"""The data that a built-in workload is given."""

from dataclasses import dataclass

from gpuscale.core.snapshot import Recipe


@dataclass(frozen=True)
class Source:
    paths: tuple[str, ...]
    device: str
    recipe: Recipe | None = None
    rows: int | None = None
