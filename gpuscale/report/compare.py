"""Two stored runs side by side: what differs, by how much, and which class moved."""

import re
from collections.abc import Iterator

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.transport import transport_used
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.run import StoredRun
from gpuscale.report.answers import Sameness, answers_at, code_at, compare_answers, is_same_code
from gpuscale.report.changes import compared_lines, remedy_outcomes
from gpuscale.report.point import diagnosed
from gpuscale.report.provenance import compared, data_digests, differences
from gpuscale.report.results import (
    ComparedPoint,
    ComparedSeries,
    Comparison,
    RemedyOutcome,
    SeriesName,
)
from gpuscale.report.selection import Measured, failures, measure
from gpuscale.report.trust import difference
from gpuscale.report.wording import comparisons as wording
from gpuscale.report.wording.symptoms import findings_of

_CHANGES = re.compile(
    r"job\.|code\.|data\.|config\.(params|shuffle|transport|threads|memory|gpu|script)"
)
"""The differences by which a remedy may have been applied."""


def _pairs(before: StoredRun, after: StoredRun, force: bool) -> list[tuple[int, int]]:
    """Series of the same workload and transport; or, where each has just one, those."""
    old, new = before.info.series, after.info.series
    pairs = []
    for workload in dict.fromkeys(series.workload for series in old):
        sides = [[i for i, s in enumerate(side) if s.workload == workload] for side in (old, new)]
        alone = len(sides[0]) == len(sides[1]) == 1
        pairs += [
            (i, j)
            for i in sides[0]
            for j in sides[1]
            if alone or old[i].transport == new[j].transport
        ]
    if force:
        return pairs or [(index, index) for index in range(min(len(old), len(new)))]
    if not pairs:
        names = (sorted({series.workload for series in side}) for side in (old, new))
        raise wording.nothing_in_common(*names)
    if before.info.spec.scaling != after.info.spec.scaling or any(
        data_digests(old[i]) != data_digests(new[j]) for i, j in pairs
    ):
        raise wording.other_data()
    return pairs


def _point(before: Measured, after: Measured, answer: Sameness, changed: bool) -> ComparedPoint:
    """A job that gives another answer is neither faster nor slower."""
    old, new = before.account, after.account
    found = difference(before.timing, after.timing, changed)
    result = "inconclusive" if answer.same is False else found.result
    change = {k: v / new.slots - old.classes[k] / old.slots for k, v in new.classes.items()}
    pick = {"slower": max, "faster": min}.get(found.result)
    return ComparedPoint(
        workers=before.workers,
        before_seconds=old.seconds,
        after_seconds=new.seconds,
        ratio=found.ratio,
        low=found.low,
        high=found.high,
        result=result,
        moved=pick(change, key=change.__getitem__) if pick else None,
        change=change,
        same_answer=answer.same,
        answer=answer.sentence,
    )


def _settled(outcome: RemedyOutcome, point: ComparedPoint) -> RemedyOutcome:
    """Only a job that is faster keeps a promise, and only a conclusive comparison breaks one."""
    if outcome.result == "still advised" or point.result == "faster":
        return outcome
    result = "inconclusive" if point.result == "inconclusive" else "missed"
    return outcome.model_copy(update={"result": result})


def _flags(run: StoredRun, index: int, point: Measured) -> Iterator[Finding]:
    """What makes a side not what it claims to be."""
    series, trace = run.info.series[index], point.evidence().trace
    _, fallback = transport_used(trace, series.transport, run.info.spec.ucx)
    for finding in (
        *point.findings,
        *point.doubts,
        *findings_of([None if run.info.once else fallback]),
    ):
        yield finding.model_copy(update={"message": f"'{run.path.name}': {finding.message}"})


def _warnings(series: list[ComparedSeries], same_setup: bool) -> Iterator[Finding]:
    points = [(each.after.workload, point) for each in series for point in each.points]
    if same_setup and any(point.moved for _, point in points):
        yield wording.NOTHING_CHANGED
    wide = [
        (name, p) for name, p in points if p.result == "inconclusive" and p.same_answer is not False
    ]
    if wide:
        yield wording.imprecise(wide)


def compare(before: StoredRun, after: StoredRun, force: bool = False) -> Comparison:
    """Raises InputError for different data or workloads, unless forced."""
    series, findings, differing = [], [], differences(before, after)
    changed = any(map(_CHANGES.match, differing))
    for i, j in _pairs(before, after, force):
        earlier, later = measure(before, i), {point.workers: point for point in measure(after, j)}
        both = [(p, later[p.workers]) for p in earlier if p.workers in later]
        same_code = is_same_code(code_at(before, i), code_at(after, j))
        points = []
        for old, new in both:
            answers = answers_at(before, i, old.workers, True), answers_at(after, j, new.workers)
            points.append(_point(old, new, compare_answers(*answers, same_code), changed))
        if both and changed:
            old, new = both[-1]
            sides = (
                diagnosed(before, i, old, earlier[0]),
                diagnosed(after, j, new, later[min(later)]),
            )
            traces = old.evidence().trace, new.evidence().trace
            lines = compared_lines(sides[0].lines, sides[1].lines, traces)
            promises = (_settled(each, points[-1]) for each in remedy_outcomes(*sides, traces))
            update = {"lines": tuple(lines), "promises": tuple(promises)}
            points[-1] = points[-1].model_copy(update=update)
        for old, new in both:
            findings += [*_flags(before, i, old), *_flags(after, j, new)]
        series.append(
            ComparedSeries(
                before=SeriesName.model_validate(before.info.series[i].model_dump()),
                after=SeriesName.model_validate(after.info.series[j].model_dump()),
                points=tuple(points),
                failed_before=tuple(failures(before, i)),
                failed_after=tuple(failures(after, j)),
            )
        )
    if not any(each.points or each.failed_after for each in series):
        why = "".join(f" The first run {s.failed_before[0]}" for s in series[:1] if s.failed_before)
        raise InputError(f"The runs have no measured worker count in common.{why}")
    findings += _warnings(series, not differing)
    return Comparison(
        before=str(before.path),
        after=str(after.path),
        confidence=thresholds.CONFIDENCE,
        differences=differing,
        compared=compared(before, after),
        series=tuple(series),
        findings=tuple(dict.fromkeys(findings)),
    )
