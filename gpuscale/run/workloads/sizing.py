"""The default data of a built-in workload on GPUs. docs/gpu-sizes.md shows the arithmetic."""

import math
from collections.abc import Iterator
from typing import Any

from gpuscale.core.snapshot import Recipe
from gpuscale.run.preflight.speeds import Speeds
from gpuscale.run.workloads.catalogue import Builtin

TARGET_SECONDS = 3.0
"""On one worker. Eight workers then still take longer than a run that is too short to judge."""
ROW_GROUP_BYTES = 2**27
TABLE_SHARE_READ = 3 / 5
"""groupby reads three of the five columns, and the other table workloads more: all share one table."""


def _recipes(shape: str) -> Iterator[Recipe]:
    """Ever larger ones, in coarse steps, so that a little more free memory changes nothing."""
    for size in (quarters << power for power in range(40) for quarters in (4, 5, 6, 7)):
        fields: dict[str, Any] = {
            "table": {"rows": size << 18},
            "square": {"rows": size << 8, "columns": size << 8, "files": 8},
            "tall": {"rows": size << 15},
        }[shape]
        if shape != "table":
            fields |= {"kind": "matrix", "compression": "none"}
        whole = Recipe(**fields)
        groups = math.ceil(whole.rows * whole.row_bytes / whole.files / ROW_GROUP_BYTES)
        yield Recipe(**fields, row_groups=groups)


def estimated_seconds(builtin: Builtin, recipe: Recipe, speeds: Speeds) -> float:
    """Of a trial on one worker: reading, arithmetic and memory traffic, one after another."""
    read = recipe.rows * recipe.row_bytes * (TABLE_SHARE_READ if recipe.kind == "table" else 1)
    flops, traffic = builtin.work(recipe, {}) if builtin.work else (0.0, 0.0)
    return read / speeds.read + flops / speeds.flops + traffic / speeds.memory


def recipe_for(builtin: Builtin, speeds: Speeds, device_bytes: float, host_bytes: float) -> Recipe:
    """The smallest that takes the target time, or else the largest that fits.

    It must fit half the host's memory too, or the page cache could not keep it. Params are left
    out of the estimate, so that runs which differ in one read the same data.
    """
    room = min(device_bytes / builtin.footprint, host_bytes / 2)
    recipes = _recipes(builtin.shape)
    chosen = next(recipes)
    for larger in recipes:
        long_enough = estimated_seconds(builtin, chosen, speeds) >= TARGET_SECONDS
        if long_enough or larger.rows * larger.row_bytes > room:
            break
        chosen = larger
    return chosen
