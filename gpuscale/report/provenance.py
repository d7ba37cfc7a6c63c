"""What differs between two runs, apart from their times and answers."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpuscale.core.run import SeriesPlan, StoredRun
from gpuscale.privacy.fingerprints import same
from gpuscale.report.answers import code_at
from gpuscale.report.wording import comparisons as wording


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


def data_digests(series: SeriesPlan) -> set[str]:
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
        "data": {
            s.workload: sorted(digest[:12] for digest in data_digests(s)) for s in info.series
        },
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
    return old, f"{new} ({other if _same(before, after) is False else wording.PERHAPS + other})"


def _packages(run: StoredRun) -> dict[str, str]:
    with contextlib.suppress(OSError, ValueError):
        lines = (run.path / "packages.txt").read_text().splitlines()
        known = {name.lower() for name in run.info.versions}
        pairs = (line.split("==") for line in lines)
        return {f"package.{name}": version for name, version in pairs if name.lower() not in known}
    return {}


def _where_recorded(run: StoredRun) -> dict[str, Any]:
    """These count only if both runs have them: an older run has none, and a process has any modules."""
    facts: dict[str, Any] = _packages(run) | {"commit": run.info.commit and run.info.commit[:12]}
    for index, series in enumerate(run.info.series):
        for file, mark in code_at(run, index).items():
            facts[f"code.{file}"] = _Hidden(mark[:12].rstrip(":"), mark, wording.OTHER_STRINGS)
        timed = [t for t in run.trials.values() if t.series == index and t.kind == "timed"]
        read = [t.read_bytes for t in sorted(timed, key=lambda t: t.workers) if t.read_bytes]
        facts[f"data.{series.workload}.bytes_read"] = f"{read[0]:,}" if read else None
    return {key: value for key, value in facts.items() if value}


def differences(before: StoredRun, after: StoredRun) -> dict[str, tuple[Any, Any]]:
    old, new, *partly = (read(run) for read in (_facts, _where_recorded) for run in (before, after))
    for key in (partly[0].keys() & partly[1].keys()) - {*old, *new}:
        old[key], new[key] = partly[0][key], partly[1][key]
    pairs = {key: (old.get(key), new.get(key)) for key in sorted({*old, *new})}
    return {key: _shown(*pair) for key, pair in pairs.items() if not _same(*pair)}


def compared(before: StoredRun, after: StoredRun) -> tuple[str, ...]:
    """What `differences` could look at."""
    old, new = map(_where_recorded, (before, after))
    shared = {key.partition(".")[0] for key in old.keys() & new.keys()}
    snapshots = all(any(map(data_digests, run.info.series)) for run in (before, after))
    builtin = all(series.builtin for run in (before, after) for series in run.info.series)
    found = {"code": builtin or "code" in shared, "data": snapshots, "bytes read": "data" in shared}
    return ("config", "environment", "hardware", *(name for name in found if found[name]))
