"""The time and the loss of each line and each step of the user's code."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence import steps as found
from gpuscale.core.causes import LOSS_CLASSES, Cause, by_class
from gpuscale.core.finding import Finding
from gpuscale.core.trace import Trace
from gpuscale.report.results import Line, Step
from gpuscale.report.verdict import step_verdict

_SECONDS = "seconds"


class Source:
    def __init__(self, trace: Trace) -> None:
        self.lines = {
            file: text.split("\n") for file, text in trace["files"].itertuples(index=False)
        }

    def at(self, file: str, line: int) -> dict[str, Any]:
        if not file:
            return {"file": None, "line": None, "code": None}
        text = self.lines.get(file, [])[line - 1 : line]
        return {"file": file, "line": line, "code": "".join(text).strip() or None}


def kernel_seconds(evidence: Evidence) -> pd.Series | None:
    """By file and line: the seconds of the kernels that it launched, as a mean over the GPUs."""
    if not (evidence.cards and len(evidence.trace["origins"])):
        return None
    rows = evidence.lines.launched(Cause.KERNEL)
    places = [*((frame.file, frame.line) for frame in evidence.code.frames), ("", 0)]
    sums = rows.groupby("frame")["seconds"].sum() / len(evidence.cards.each)
    index = pd.MultiIndex.from_tuples([places[each] for each in sums.index], names=["file", "line"])
    return sums.set_axis(index).groupby(["file", "line"]).sum()


def _figures(row: pd.Series) -> dict[str, Any]:
    loss = by_class(row.drop(_SECONDS).to_dict(), LOSS_CLASSES)
    return {"seconds": row[_SECONDS], "lost_seconds": sum(loss.values()), "loss": loss}


def _matters(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.abs().max(axis=1) > thresholds.ROUNDING]


def _lines(table: pd.DataFrame, source: Source, kernels: pd.Series | None) -> tuple[Line, ...]:
    rows = _matters(table.groupby(["file", "line"]).sum())
    lines = (
        Line(
            **source.at(*place),
            **_figures(row),
            gpu_seconds=None if kernels is None else kernels.get(place, 0.0),
        )
        for place, row in rows.iterrows()
    )
    return tuple(sorted(lines, key=lambda line: (-round(line.lost_seconds, 9), -line.seconds)))


def _place(step: found.Step, uses: Counter[found.Place]) -> found.Place:
    """Its own line; or, for a helper that several steps call, the line that tells them apart."""
    own = (place for place in reversed(step.places) if uses[place] == 1)
    return next(own, step.places[-1] if step.places else ("", 0))


def _steps(
    table: pd.DataFrame, account: Account, source: Source, findings: Sequence[Finding]
) -> tuple[Step, ...]:
    assert account.by_line
    steps, rows = account.by_line.steps, table.groupby("step").sum()
    size = rows.abs().max(axis=1)
    short = size.index[size < thresholds.LISTED_STEP * account.seconds]
    homes = {
        step.key: steps[step.beside].key
        if step.key in short and step.beside != found.NO_STEP
        else step.key
        for step in steps
    }
    if steps:
        homes.setdefault(found.AFTER, homes[steps[0].key])

    def home(key: str) -> str:
        """Client work that only the baseline did joins the computation before it, or the first."""
        return homes.get(key) or homes.get(key.removeprefix(found.AFTER), "")

    rows = _matters(rows.groupby(rows.index.map(home)).sum())
    shown = sorted((step for step in steps if step.key in rows.index), key=lambda step: step.start)
    if "" in rows.index:
        shown.append(found.Step("", "other", (), account.seconds))
    uses = Counter(place for step in shown for place in set(step.places))
    return tuple(
        Step(
            name=step.name,
            count=step.count,
            verdict=step_verdict(figures["seconds"], figures["loss"], findings),
            **source.at(*_place(step, uses)),
            **figures,
        )
        for step in shown
        for figures in [_figures(rows.loc[step.key])]
    )


def lines_and_steps(
    evidence: Evidence, account: Account, lost: pd.DataFrame | None, findings: Sequence[Finding]
) -> dict[str, Any]:
    """`lost` is seconds of the run, in the layout of the account's `by_line`."""
    if account.by_line is None or lost is None:
        return {}
    seconds = account.by_line.seconds.sum(axis=1) / account.slots
    table = lost.assign(**{_SECONDS: seconds}).fillna(0)
    source = Source(evidence.trace)
    lines = _lines(table, source, kernel_seconds(evidence))
    return {"lines": lines, "steps": _steps(table, account, source, findings)}
