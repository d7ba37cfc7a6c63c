"""The state of a live session."""

from typing import Any

from gpuscale.core.base import Record
from gpuscale.core.hardware import OnWorkers
from gpuscale.report.results import Explanation


class LiveSetting(Record):
    """One row for each setting tried."""

    settings: dict[str, Any]
    rounds: int
    seconds: float | None
    """The median, without the first round after each change, unless there is no other."""
    bottleneck: str | None
    error: str | None = None
    account: dict[str, float | None] = {}
    """Seconds of that round, by class."""
    against: dict[str, Any] = {}
    """The settings that were in use before these were first tried."""
    won_seconds: float | None = None
    """Their time less this one's."""


class LiveState(OnWorkers):
    workload: str
    rounds: int
    settings: dict[str, Any]
    latest: Explanation | None
    tried: tuple[LiveSetting, ...]
    ended: bool = False
