"""Two stored runs side by side: what differs, by how much, and which class moved."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.transport import transport_used
from gpuscale.analysis.stats import ratio_interval
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.run import SeriesPlan, StoredRun
from gpuscale.privacy.fingerprints import same
from gpuscale.report.changes import compared_lines, remedy_outcomes
from gpuscale.report.point import diagnosed
from gpuscale.report.results import ComparedPoint, ComparedSeries, Comparison, SeriesName
from gpuscale.report.selection import Measured, failures, measure
from gpuscale.report.wording import comparisons as wording
from gpuscale.report.wording.symptoms import findings_of

_CHANGES = re.compile(r"job\.|data\.|config\.(params|shuffle|transport|threads|memory|gpu|script)")
"""The differences by which a remedy may have been applied."""


class _Hidden(NamedTuple):
    stored: Any
    fingerprint: str
    other: str = wording.OTHER_SECRET


def _flat(prefix: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(f"{prefix}.{key}", inner)
    else:
        yield prefix, value


def _digests(series: SeriesPlan) -> set[str]:
    return {plan.data.digest for plan in series.points if plan.data}


def _facts(run: StoredRun) -> dict[str, Any]:
    info, machine = run.info, run.info.hardware
    parts = {
        "config": info.spec.model_dump(
            mode="json", exclude={"out", "dashboard", "criteria", "data_check", "note"}
        ),
        "versions": info.versions,
        "environment": info.environment,
        "hardware": machine.model_dump(include={"host", "cpu", "cores", "memory_bytes", "driver"})
        | {"gpus": [gpu.name for gpu in machine.gpus]},
        "data": {s.workload: sorted(digest[:12] for digest in _digests(s)) for s in info.series},
    }
    facts = dict(pair for name, part in parts.items() for pair in _flat(name, part))
    for each in info.series:
        mark = each.job_digest or ""
        facts[f"job.{each.workload}"] = _Hidden(mark[:12].rstrip(":"), mark, wording.OTHER_STRINGS)
    for key, fingerprint in info.hidden.items():
        key = key if key.startswith("environment.") else f"config.{key}"
        facts[key] = _Hidden(facts.get(key), fingerprint)
    return facts


def _same(before: Any, after: Any) -> bool | None:
    hidden = [each for each in (before, after) if isinstance(each, _Hidden)]
    if len(hidden) == 2:
        return same(before.fingerprint, after.fingerprint)
    return None if hidden else before == after


def _shown(before: Any, after: Any) -> tuple[Any, Any]:
    old, new = (each.stored if isinstance(each, _Hidden) else each for each in (before, after))
    if old != new:
        return old, new
    other = getattr(after, "other", None) or before.other
    return old, f"{new} ({other if _same(before, after) is False else f'perhaps {other}'})"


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
        _digests(old[i]) != _digests(new[j]) for i, j in pairs
    ):
        raise wording.other_data()
    return pairs


def _point(before: Measured, after: Measured) -> ComparedPoint:
    old, new = before.account, after.account
    noise = (after.noise, before.noise)
    interval = ratio_interval(after.seconds, before.seconds, thresholds.CONFIDENCE, noise)
    change = {k: v / new.slots - old.classes[k] / old.slots for k, v in new.classes.items()}
    result, moved = "too few repeats" if interval is None else "no measurable difference", None
    if interval and interval[0] > 1:
        result, moved = "slower", max(change, key=change.__getitem__)
    elif interval and interval[1] < 1:
        result, moved = "faster", min(change, key=change.__getitem__)
    return ComparedPoint.model_validate(
        {
            "workers": before.workers,
            "before_seconds": old.seconds,
            "after_seconds": new.seconds,
            "ratio": new.seconds / old.seconds,
            "low": interval[0] if interval else None,
            "high": interval[1] if interval else None,
            "result": result,
            "moved": moved,
            "change": change,
        }
    )


def _flags(run: StoredRun, index: int, point: Measured) -> Iterator[Finding]:
    """What makes a side not what it claims to be."""
    series, trace = run.info.series[index], point.evidence().trace
    _, fallback = transport_used(trace, series.transport, run.info.spec.ucx)
    for finding in (*point.findings, *findings_of([None if run.info.once else fallback])):
        yield finding.model_copy(update={"message": f"'{run.path.name}': {finding.message}"})


def _warnings(series: list[ComparedSeries], same_setup: bool) -> Iterator[Finding]:
    points = [(each.after.workload, point) for each in series for point in each.points]
    if same_setup and any(point.moved for _, point in points):
        yield wording.NOTHING_CHANGED
    wide = [
        (workload, p)
        for workload, p in points
        if not p.moved and p.low and p.high and max(p.high, 1 / p.low) > thresholds.WIDE
    ]
    if wide:
        yield wording.imprecise(wide)


def compare(before: StoredRun, after: StoredRun, force: bool = False) -> Comparison:
    """Raises InputError for different data or workloads, unless forced."""
    series, findings, facts = [], [], (_facts(before), _facts(after))
    pairs = {key: (facts[0].get(key), facts[1].get(key)) for key in sorted({*facts[0], *facts[1]})}
    differences = {key: _shown(*pair) for key, pair in pairs.items() if not _same(*pair)}
    changed = any(map(_CHANGES.match, differences))
    for i, j in _pairs(before, after, force):
        earlier, later = measure(before, i), {point.workers: point for point in measure(after, j)}
        both = [(p, later[p.workers]) for p in earlier if p.workers in later]
        points = [_point(old, new) for old, new in both]
        if both and changed:
            old, new = both[-1]
            sides = (
                diagnosed(before, i, old, earlier[0]),
                diagnosed(after, j, new, later[min(later)]),
            )
            lines = compared_lines(*sides, traces := (old.evidence().trace, new.evidence().trace))
            update = {"lines": tuple(lines), "promises": tuple(remedy_outcomes(*sides, traces))}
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
    findings += _warnings(series, not differences)
    return Comparison(
        before=str(before.path),
        after=str(after.path),
        confidence=thresholds.CONFIDENCE,
        differences=differences,
        series=tuple(series),
        findings=tuple(dict.fromkeys(findings)),
    )
