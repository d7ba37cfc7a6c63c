"""Things that the reader of a result should know."""

from collections.abc import Sequence
from typing import Literal

from pydantic import computed_field

from gpuscale.core.base import Record
from gpuscale.core.codes import Code


class Finding(Record):
    """A fact about a measurement, with the next step. `unsound` forces the verdict `unknown`."""

    code: str
    message: str
    fix: str = ""
    severity: Literal["note", "warning", "unsound"] = "warning"

    def __str__(self) -> str:
        return f"{self.message} {self.fix}".strip()


MAYBE_WEAK = Finding(
    code=Code.TABLE_READING,
    message="The largest size is no faster than the smallest.",
    fix="If the work grew with the workers, give --scaling weak.",
)
STAND_IN = Finding(
    code=Code.STAND_IN,
    message="These are stand-ins for GPUs, made for tests: no figure here is a GPU's.",
)


def no_effect(setting: str, why: str) -> Finding:
    return Finding(code=Code.NO_EFFECT, message=f"{setting} has no effect: {why}.")


def not_repeated(job: str, writes: Sequence[str], trials: int) -> Finding:
    times = {1: "once", 2: "twice"}.get(trials, f"{trials} times")
    return Finding(
        code=Code.NOT_REPEATED,
        message=f"{job} has run {times} and is not repeated, because it {'; '.join(writes)}.",
        fix="To sweep it, give --before-each COMMAND, which resets that outside the clock, or "
        "--repeat-writes, which accepts it in every trial.",
    )


class Flagged(Record):
    """A result that carries findings."""

    findings: tuple[Finding, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return [str(finding) for finding in self.findings if finding.severity != "note"]


class Check(Record):
    """One preflight check. A failed `integrity` check stops a sweep."""

    name: str
    status: Literal["ok", "warning", "failed", "unknown"]
    expected: str
    observed: str
    fix: str = ""
    integrity: bool = False

    @classmethod
    def judging(
        cls,
        name: str,
        good: bool | None,
        expected: str,
        observed: str,
        fix: str,
        integrity: bool = False,
    ) -> "Check":
        """A check that is not good fails if it guards integrity, and otherwise warns."""
        return cls(
            name=name,
            status="unknown"
            if good is None
            else "ok"
            if good
            else "failed"
            if integrity
            else "warning",
            expected=expected,
            observed=observed,
            fix="" if good else fix,
            integrity=integrity,
        )
