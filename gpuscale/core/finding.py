"""Things that the reader of a result should know."""

from collections.abc import Sequence
from typing import Literal

from pydantic import computed_field, field_validator

from gpuscale.core.base import Record
from gpuscale.core.codes import Code
from gpuscale.core.sentences import (
    Prose,
    forms,
    option,
    paragraph,
    sentence,
)
from gpuscale.core.units import listed

SET_THE_CLUSTER = sentence(
    "The cluster is the sweep's: set it with ",
    sentence(*map(option, ("workers", "threads", "memory_limit")), between=", "),
    forms(" or --set.", " or another config key."),
)
SHRINK_THE_POOL = sentence(
    "Turn the pool off with ",
    forms("--set gpu.rmm_pool_size=off", 'gpu={"rmm_pool_size": "off"}'),
    ", or make it smaller.",
)
ASK_FOR_GPUS = sentence("If they are meant to use GPUs, give ", option("device", "gpu"), ".")
UCX_NOTICE = sentence(
    "UCX listens on every network interface, as ", option("expose_ucx", True), " allows."
)
_STORED: dict[str, str] = {
    each: each for each in (SET_THE_CLUSTER, SHRINK_THE_POOL, ASK_FOR_GPUS, UCX_NOTICE)
}
"""A run stores only a sentence's value. These get their other forms back when it is read."""


class Finding(Record):
    """A fact about a measurement, with the next step. `unsound` forces the verdict `unknown`."""

    code: str
    message: Prose
    fix: Prose = ""
    severity: Literal["note", "warning", "unsound"] = "warning"

    def __str__(self) -> str:
        return paragraph([self.message, self.fix])

    @field_validator("message", "fix")
    @classmethod
    def _with_its_forms(cls, text: str) -> str:
        return _STORED.get(text, text)


MAYBE_WEAK = Finding(
    code=Code.TABLE_READING,
    message="The largest worker count is no faster than the smallest.",
    fix=sentence("If the work grew with the workers, give ", option("scaling", "weak"), "."),
)
REHEARSAL = Finding(
    code=Code.REHEARSAL,
    message="This is a rehearsal: workers that share a GPU take turns on it, so the times say "
    "nothing of how the job scales.",
)
BUSY_MACHINE = Finding(
    code=Code.BUSY_MACHINE,
    message="Other processes took over a fifth of the cores' time during the trial, so the time "
    "that was lost may not be the job's.",
    fix="Stop them, and measure again.",
)
STAND_IN = Finding(
    code=Code.STAND_IN,
    message="These are stand-ins for GPUs, made for tests: no figure here is a GPU's.",
)


DOUBTED: dict[str, str] = {
    Code.ANSWER_DIFFERS: "it gave another answer",
    Code.SHORT: "the run was too short",
    Code.BUSY_MACHINE: "the machine was busy",
}
"""With the unsound ones, the findings for which a time is not trusted."""


def why_doubted(codes: Sequence[str]) -> str:
    reasons = DOUBTED | {Code.POOR_REPLAY: "the replay misses its measured time"}
    return listed(list(dict.fromkeys(reasons.get(c, "the recording is unreliable") for c in codes)))


def no_effect(setting: str, why: str) -> Finding:
    return Finding(code=Code.NO_EFFECT, message=f"{setting} has no effect: {why}.")


def not_repeated(job: str, writes: Sequence[str], trials: int, verb: str = "sweep") -> Finding:
    times = {1: "once", 2: "twice"}.get(trials, f"{trials} times")
    accepting = (", or ", option("repeat_writes", True), ", which accepts it in every trial")
    return Finding(
        code=Code.NOT_REPEATED,
        message=f"{job} has run {times} and is not repeated, because it {'; '.join(writes)}.",
        fix=sentence(
            f"To {verb} it, give ",
            option("before_each", "COMMAND"),
            ", which resets that outside the clock",
            *(accepting if verb != "fix" else ()),  # A rejected change's writes would stay.
            ".",
        ),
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
    observed: Prose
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
