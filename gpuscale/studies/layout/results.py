"""What a layout study takes and gives."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from gpuscale.core.base import Record
from gpuscale.core.finding import Flagged
from gpuscale.core.hardware import OnWorkers
from gpuscale.core.snapshot import Layout
from gpuscale.core.spec import Spec


class LayoutSpec(Spec):
    layouts: Annotated[
        dict[Annotated[str, BeforeValidator(str), Field(pattern=r"^\w[\w.-]{0,60}$")], Layout],
        Field(min_length=2, max_length=50),
    ]
    storage: str | None = None
    """The folder or URL that gets the rewritten copies."""


class LayoutResult(Record):
    name: str
    page_cache: str
    files: int
    bytes: int
    seconds: float
    first_task_seconds: float
    steady_rows_per_second: float
    io_lost_seconds: float
    ranks: dict[str, int]
    behind: dict[str, float]
    """Seconds of the run beyond the fastest layout's, by class."""
    measurably_slower: bool
    inconclusive: bool = False
    """Whether the trials are too few or too noisy to compare it with the fastest layout."""
    cause: str | None


class LayoutStudy(Flagged, OnWorkers):
    kind: Literal["layout"] = "layout"
    folder: str
    workload: str
    workers: int
    layouts: dict[str, Layout]
    results: tuple[LayoutResult, ...]
    winner: str
    rewritten: str | None = None
