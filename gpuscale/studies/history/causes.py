"""On which line the time of two runs differs, and what else does."""

from typing import Any, NamedTuple

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import account
from gpuscale.analysis.evidence import Evidence
from gpuscale.core.codes import Code
from gpuscale.core.trace import Trace
from gpuscale.report.changes import compared_lines
from gpuscale.report.lines import lines_and_steps
from gpuscale.report.loss import overhead_by_line
from gpuscale.report.provenance import compared, differences
from gpuscale.report.results import ComparedLine, HotLine, Line
from gpuscale.report.wording.comparisons import PERHAPS
from gpuscale.studies.history.reading import Found


class _Side(NamedTuple):
    trace: Trace
    classes: dict[str, float]
    lines: tuple[Line, ...]
    hot_lines: tuple[HotLine, ...]
    busy: bool


def _side(found: Found) -> _Side:
    evidence = Evidence(found.run.trace(found.trial), found.shown.device)
    totals = account(evidence, lines=True)
    lines = lines_and_steps(evidence, totals, overhead_by_line(totals), (), ())
    return _Side(
        evidence.trace,
        {name: seconds / totals.slots for name, seconds in totals.classes.items()},
        lines.get("lines", ()),
        lines.get("hot_lines", ()),
        any(each.code == Code.BUSY_MACHINE for each in evidence.trace.info.findings),
    )


def _place(lines: list[ComparedLine], change: float) -> dict[str, Any]:
    """Of the line that has most of the change, if it has enough."""
    for each in lines[-1:] if change > 0 else lines[:1]:
        if (more := each.after_seconds - each.before_seconds) / change >= thresholds.OWN_LINE_SHARE:
            line, code = each.line_after or each.line, each.code_after or each.code
            return {"file": each.file, "line": line, "code": code, "line_seconds": more}
    return {}


def where_it_changed(before: Found, after: Found) -> dict[str, Any]:
    """As fields of a Change. A line inside the user's functions comes before the one that calls them."""
    old, new = _side(before), _side(after)
    traces, change = (old.trace, new.trace), new.trace.seconds - old.trace.seconds
    if not change:
        return {}
    lines = list(compared_lines(old.lines, new.lines, traces))
    place = _place(list(compared_lines(old.hot_lines, new.hot_lines, traces)), change)
    named = (h.function for h in (*new.hot_lines, *old.hot_lines) if h.code == place.get("code"))
    place = place | {"function": next(named, None)} if place else _place(lines, change)
    moved = max(new.classes, key=lambda name: (new.classes[name] - old.classes[name]) * change)
    slower, faster = (new, old) if change > 0 else (old, new)
    return place | {"lines": tuple(lines), "moved": moved, "busy": slower.busy and not faster.busy}


def what_else_differs(before: Found, after: Found) -> dict[str, Any]:
    """As fields of a Change."""
    old, new, found = before.shown, after.shown, differences(before.run, after.run)
    assert old.counts and new.counts
    own = {"workers": (old.workers, new.workers), "tasks": (old.counts.tasks, new.counts.tasks)}
    own["bytes_read"] = old.counts.bytes_read, new.counts.bytes_read
    # These stand above under shorter names, and a job's fingerprint is also that of one of its files.
    repeated = ("job.",) * any(key.startswith("code.") for key in found) + ("config.workers",)
    found = {k: v for k, v in found.items() if not (k.startswith(repeated) or "bytes_read" in k)}
    # Each night may be on a new machine, whose key makes the same strings look different.
    unsure = [key for key, (_, now) in found.items() if f"({PERHAPS}" in str(now)]
    found = {key: pair for key, pair in found.items() if key not in unsure}
    return {
        "strings_compared": not unsure,
        "differences": {key: pair for key, pair in own.items() if pair[0] != pair[1]} | found,
        "compared": compared(before.run, after.run),
    }
