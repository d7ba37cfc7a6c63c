"""What the accuracy benchmark knows about a job. The classifier is shown none of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Setup:
    """One way to run a job."""

    params: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments of the job."""
    config: dict[str, Any] = field(default_factory=dict)
    """Sweep settings: `threads`, `memory_limit` (of a worker), `shuffle` ("p2p" or "tasks")."""
    link_mbit: int | None = None
    """Rate of one link that all large packets share (htb on loopback)."""
    cores: int | None = None
    """Cores that the whole cluster may use; None is all of them."""


@dataclass(frozen=True)
class Case:
    """A job whose loss of scaling has a known cause."""

    name: str
    job: Callable[..., Any]
    """A plain function. It may name `client`, `workers` and `scratch` besides its params."""
    expect: tuple[str, ...]
    """Right verdicts at the largest size with the cause present."""
    with_cause: Setup
    without_cause: Setup | None
    """The same useful work with the cause taken away; None for a job that scales."""
    real: bool
    """Whether the cause is a real resource rather than a sleep."""
    workers: tuple[int, ...] = (1, 2, 4, 8)
    prepare: Callable[[Path], None] | None = None
    """Writes the job's files, once, into the folder that it later gets as `scratch` (a str)."""
    warning: str | None = None
    """Code of a warning that counts as the right answer, where no verdict can show the fault."""

    def accepts(self, answer: str) -> bool:
        return answer in (*self.expect, self.warning)
