"""Things that the reader of a result should know."""

from typing import Literal

from pydantic import computed_field

from gpuscale.model.base import Record


class Finding(Record):
    """A fact about a measurement, with the next step. `unsound` forces the verdict `unknown`."""

    code: str
    message: str
    fix: str = ""
    severity: Literal["note", "warning", "unsound"] = "warning"

    def __str__(self) -> str:
        return f"{self.message} {self.fix}".strip()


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
