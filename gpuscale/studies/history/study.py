"""`history`: the runs of one job, and the nights on which its time changed."""

import contextlib
import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gpuscale.analysis import thresholds
from gpuscale.analysis.change_points import Changes, Shift, changes_in
from gpuscale.core.errors import InputError
from gpuscale.core.finding import STAND_IN
from gpuscale.studies.history.causes import what_else_differs, where_it_changed
from gpuscale.studies.history.reading import Found, runs_in
from gpuscale.studies.history.results import Change, History

_ALTERATION = re.compile(r"workers|(code|job|package|versions)\.|hardware\.(?!host|memory)")
NEAREST = 5
"""A side of a change is represented by the most typical of so many runs, those nearest to it."""
EXPLAINED_OUTLIERS = 3
"""The latest. Finding a line reads the events of two runs."""


def _sizes(timed: Sequence[Found]) -> tuple[str | None, list[float] | None]:
    """Tasks stand for the input of a job whose reads are not seen, such as those from a database."""
    for name in ("bytes_read", "tasks"):
        sizes = [getattr(each.shown.counts, name) or 0 for each in timed]
        if min(sizes) > 0 and (min(sizes) < max(sizes) or name == "bytes_read"):
            return name, sizes
    return None, None


def _typical(timed: Sequence[Found], found: Changes, runs: range) -> Found:
    return timed[min(runs, key=lambda n: abs((timed[n].shown.seconds or 0) / found.usual[n] - 1))]


def _altered(timed: Sequence[Found], at: int) -> bool:
    """Commits, arguments, hosts and inputs may differ every night, so they are no sign."""
    around = timed[max(at - 2, 0)], timed[min(at + 1, len(timed) - 1)]
    return any(map(_ALTERATION.match, what_else_differs(*around)["differences"]))


def _change(before: Found, after: Found, explained: bool, **facts: Any) -> Change:
    if explained:
        with contextlib.suppress(InputError):  # Its events are damaged. The change still stands.
            facts |= where_it_changed(before, after)
    return Change(**facts)


def _lasting(timed: Sequence[Found], found: Changes, shift: Shift) -> Change:
    usual = found.usual[shift.at if shift.kind == "step" else shift.latest]
    return _change(
        _typical(timed, found, shift.before[-NEAREST:]),
        _typical(timed, found, shift.after[:NEAREST]),
        True,
        before_seconds=usual / shift.ratio,
        after_seconds=usual,
        kind=shift.kind,
        run=timed[shift.at].shown.name,
        earliest=timed[shift.earliest].shown.name,
        latest=timed[shift.latest].shown.name,
        ratio=shift.ratio,
        **what_else_differs(timed[shift.earliest - 1], timed[shift.latest]),
    )


def _outlier(timed: Sequence[Found], found: Changes, at: int) -> Change:
    """It is compared with the nearest ordinary run, on its own side of any step."""
    ordinary = (n for n in range(len(timed)) if n not in found.odd)
    steps = [each.at for each in found.shifts]
    near = min(ordinary, key=lambda n: (sum((n < s) != (at < s) for s in steps), abs(n - at)))
    names = dict.fromkeys(("run", "earliest", "latest"), timed[at].shown.name)
    return _change(
        timed[near],
        timed[at],
        at in sorted(found.odd)[-EXPLAINED_OUTLIERS:],
        kind="latest" if at == len(timed) - 1 else "outlier",
        ratio=found.odd[at],
        before_seconds=found.usual[at],
        after_seconds=timed[at].shown.seconds,
        **names,
        **what_else_differs(timed[near], timed[at]),
    )


def history(folder: Path, workload: str | None, price: float | None) -> History:
    job, runs, timed, findings = runs_in(folder, workload, price)
    judged: dict[str, Any] = {"changes": ()}
    usual = {}
    if len(timed) >= thresholds.LEAST_HISTORY:
        sized_by, sizes = _sizes(timed)
        found = changes_in(
            [each.shown.seconds or 0 for each in timed], sizes, partial(_altered, timed)
        )
        usual = {each.shown.name: float(s) for each, s in zip(timed, found.usual, strict=True)}
        judged = {
            "changes": tuple(_lasting(timed, found, each) for each in found.shifts),
            "outliers": tuple(_outlier(timed, found, at) for at in sorted(found.odd)),
            "noise": math.expm1(found.noise),
            "growth": found.growth if sized_by else None,
            "sized_by": sized_by,
        }
    return History(
        device=runs[-1].device,
        stand_in=runs[-1].stand_in,
        folder=str(folder),
        workload=job,
        runs=tuple(r.model_copy(update={"usual_seconds": usual.get(r.name)}) for r in runs),
        least_change=thresholds.UNALTERED_STEP,
        price=price,
        findings=(*[STAND_IN] * any(each.stand_in for each in runs), *findings),
        **judged,
    )
