"""The built-in workloads: what each needs, and how much arithmetic it does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpuscale.core.snapshot import Recipe

Work = Callable[[Recipe, dict[str, Any]], tuple[float, float]]
DEFAULT_RECIPES = {"table": "table-small", "square": "square-small", "tall": "tall-small"}
"""For CPU workers, and for clusters whose cards are not known."""


@dataclass(frozen=True)
class Builtin:
    module: str
    function: str
    shape: str
    """The shape of the recipe that it reads."""
    columns: tuple[str, ...] = ()
    """What it needs of a user's Parquet."""
    work: Work | None = None
    """Floating-point operations, and the least bytes through memory, for one copy of the data."""
    footprint: float = 2
    """The device memory that it is estimated to need, as a multiple of its decoded data."""


def _values(recipe: Recipe) -> float:
    return float(recipe.rows * recipe.columns)


def _matmul_work(recipe: Recipe, params: dict[str, Any]) -> tuple[float, float]:
    tiles = recipe.files / 2  # Along a side. Each product of tiles reads two and writes one.
    return 2 * _values(recipe) * recipe.rows, 24 * _values(recipe) * tiles


def _train_work(recipe: Recipe, params: dict[str, Any]) -> tuple[float, float]:
    passes = _values(recipe) * params.get("steps", 10)
    return 5 * passes, 24 * passes


BUILTINS = {
    "scan": Builtin("frames", "scan", "table"),
    "groupby": Builtin("frames", "groupby", "table", ("key", "x", "y")),
    "join": Builtin("frames", "join", "table", ("id", "ref", "x", "y")),
    "sort": Builtin("frames", "sort", "table", ("x", "y")),
    "matmul": Builtin("arrays", "matmul", "square", work=_matmul_work, footprint=6),
    "transpose-sum": Builtin(
        "arrays",
        "transpose_sum",
        "square",
        work=lambda r, _: (2 * _values(r), 32 * _values(r)),
        footprint=3,
    ),
    "svd": Builtin(
        "arrays",
        "svd",
        "tall",
        work=lambda r, _: (4 * _values(r) * r.columns, 16 * _values(r)),
        footprint=3,
    ),
    "train": Builtin("arrays", "train", "tall", work=_train_work),
}
