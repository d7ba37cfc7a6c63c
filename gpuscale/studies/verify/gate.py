"""Whether a change passes: its answer, its time and its counts, each against its limit."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from statistics import median_low

from gpuscale.core.counts import COUNTS, Counts
from gpuscale.report.trust import Judged
from gpuscale.studies.verify.results import ALL_COUNTS, Gated, Outcome


def same_but_for_comments(one: bytes, other: bytes) -> bool:
    """Of two Python files."""
    try:
        return ast.dump(ast.parse(one)) == ast.dump(ast.parse(other))
    except (SyntaxError, ValueError, RecursionError):
        return False


def of_time(found: Judged, at_most: float | None, limit: float, same_work: bool) -> Outcome:
    """`at_most` is the highest likely ratio. With `same_work`, only comments differ, and no count."""
    if found.result == "slower" and found.ratio > 1 + limit:
        return "inconclusive" if same_work else "fail"
    return "pass" if same_work or (at_most and at_most <= 1 + limit) else "inconclusive"


def _of_count(before: Sequence[int], after: Sequence[int], limit: float) -> Outcome:
    """Should a count vary from trial to trial, it fails only if every trial is over."""
    if min(after) > (1 + limit) * max(before):
        return "fail"
    return "pass" if median_low(after) <= (1 + limit) * median_low(before) else "inconclusive"


def _values(trials: Sequence[Counts | None], name: str) -> list[int]:
    """Empty unless it was measured in all of them."""
    found = [getattr(each, name) if each else None for each in trials]
    return [] if None in found else [each or 0 for each in found]


def counts_gated(
    old: Sequence[Counts | None], new: Sequence[Counts | None], limits: Mapping[str, float]
) -> Iterator[Gated]:
    """Those that were measured in every trial, and those that were asked for by name."""
    for name in COUNTS:
        before, after = (_values(side, name) for side in (old, new))
        limit = limits.get(name, limits.get(ALL_COUNTS))
        if before and after:
            yield Gated(
                name=name,
                before=median_low(before),
                after=median_low(after),
                limit=limit,
                outcome=None if limit is None else _of_count(before, after, limit),
            )
        elif name in limits or (name == "tasks" and ALL_COUNTS in limits):
            yield Gated(name=name, before=None, after=None, limit=limit, outcome="inconclusive")


def is_settled(gated: Sequence[Gated]) -> bool:
    """Whether more trials would change nothing. They cannot settle what is not measured."""
    outcomes = {each.outcome for each in gated if each.before is not None}
    return "fail" in outcomes or "inconclusive" not in outcomes
