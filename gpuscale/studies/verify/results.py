"""What `verify` takes and gives."""

import contextlib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, computed_field

from gpuscale.core.base import Record, Settings
from gpuscale.core.counts import COUNTS
from gpuscale.core.finding import Flagged
from gpuscale.core.hardware import OnWorkers
from gpuscale.core.spec import Duration
from gpuscale.report.results import ComparedLine, Difference

TIME, ALL_COUNTS = "time", "counts"
USUAL_LIMIT = 0.1
Outcome = Literal["pass", "fail", "inconclusive"]


def _share(value: Any) -> float:
    """A bare number of 1 or more could be a percentage or a ratio."""
    text = str(value).strip().replace(",", ".")
    with contextlib.suppress(ValueError):
        number = float(text.removesuffix("%"))
        if 0 <= number < (1e6 if text.endswith("%") else 1):
            return number / (100 if text.endswith("%") else 1)
    raise ValueError("should be a percentage of 0 or more, such as 10%")


def _limits(given: Any) -> dict[str, float]:
    """From a percentage, `NAME=PERCENT`, a list of those, or a mapping."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        each = given if isinstance(given, list | tuple) else [given]
        pairs = [str(limit).rpartition("=")[::2] for limit in each]
    limits = {re.sub(r"[- ]", "_", str(k).strip().lower()) or TIME: _share(v) for k, v in pairs}
    if not limits.keys() <= {TIME, ALL_COUNTS, *COUNTS}:
        raise ValueError(f"should name one of {', '.join((TIME, ALL_COUNTS, *COUNTS))}")
    if not 0 < len(limits) == len(pairs):
        raise ValueError("should give each limit once")
    return limits


class Rules(Settings):
    budget: Duration = 600.0
    timeout: Duration = 1800.0
    fail_over: Annotated[dict[str, float], BeforeValidator(_limits)] = {TIME: USUAL_LIMIT}
    before_each: str | None = None
    repeat_writes: bool = False

    @property
    def watched(self) -> bool:
        """Whether a job that cannot be repeated is stopped."""
        return not (self.before_each or self.repeat_writes)


class Side(Record):
    """One form of the job."""

    title: str
    seconds: tuple[float, ...]
    """Of each trial, on the comparison's clock."""
    wall_seconds: float
    """The lower median from start to end, with its imports and its cluster's start."""
    workers: int | None = None
    account: dict[str, float | None] | None = None
    """Seconds of its fastest trial, by class."""
    evidence: tuple[str, ...] = ()
    """What each of its remedies saw in that trial."""


class Gated(Record):
    """The time or a count, as the lower median of each form's trials. None if it was not measured."""

    name: str
    before: float | None
    after: float | None
    limit: float | None
    """The share by which it may rise, if it has a limit."""
    outcome: Outcome | None
    """None if it does not decide."""


class Verification(Flagged, OnWorkers):
    kind: Literal["verify"] = "verify"
    same_answer: bool | None
    answer: str
    """That as a sentence, with the reason."""
    first_difference: str | None = None
    """It quotes the job's data."""
    result: Difference
    ratio: float
    """Of the lower medians, after over before."""
    low: float | None
    high: float | None
    confidence: float
    seconds_before: float
    seconds_after: float
    clock: Literal["job", "process"]
    """The job's clock leaves out its imports, and the start and end of its cluster."""
    before: Side
    after: Side
    lines: tuple[ComparedLine, ...] = ()
    fail_over: float = USUAL_LIMIT
    """The limit on the time."""
    gated: tuple[Gated, ...] = ()
    """The time, and then the counts."""
    same_code: bool = False
    """Whether only comments and documents differ, and the job did the same work."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> Outcome:
        """The worst of those in `gated`. Another answer fails too."""
        found = {"fail" if self.same_answer is False else "pass", *(g.outcome for g in self.gated)}
        return "fail" if "fail" in found else "inconclusive" if "inconclusive" in found else "pass"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """False only if the outcome is `fail`."""
        return self.outcome != "fail"
