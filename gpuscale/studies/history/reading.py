"""Finds the runs of one job in a folder. It reads their headers, and events only of older runs."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gpuscale.analysis.stats import lower_median_index
from gpuscale.core.codes import Code
from gpuscale.core.counts import counts_of, kernel_share
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.run import StoredRun
from gpuscale.core.sentences import option, sentence
from gpuscale.core.units import listed, plural
from gpuscale.report.selection import counted, failures
from gpuscale.run.store.folders import UNRECORDED
from gpuscale.run.store.runs import open_run
from gpuscale.run.store.unrecorded import read_failure
from gpuscale.studies.history.results import PastRun

MOST_RUNS = 20_000


class Found(NamedTuple):
    """A run that has a time."""

    shown: PastRun
    run: StoredRun
    trial: int
    """The one that its time is from."""


class Runs(NamedTuple):
    """Oldest first."""

    job: str
    every: list[PastRun]
    timed: list[Found]
    findings: list[Finding]


def _job(name: str) -> str:
    """Each night's checkout may be in another folder."""
    return name.rpartition("/")[2]


def _in_order(created: str, name: str) -> tuple[str, str]:
    """Runs of one second are in the order of their names, with night9 before night10."""
    return created, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _folders(folder: Path, file: str) -> list[Path]:
    """A run may be one level further down, as when each is an unpacked artifact."""
    found = [*folder.glob(f"*/{file}")] or [*folder.glob(f"*/*/{file}")]
    if len(found) > MOST_RUNS:
        raise InputError(f"{folder} has over {MOST_RUNS:,} runs. Move the oldest elsewhere.")
    return [each.parent for each in found]


def _opened(folder: Path, damaged: list[InputError]) -> Iterator[StoredRun]:
    if (folder / "run.json").exists():
        raise InputError(f"{folder} is one run. Give the folder that holds all the job's runs.")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds the job's runs.")
    for path in _folders(folder, "run.json"):
        try:
            yield open_run(path)
        except InputError as problem:
            damaged.append(problem)


def _unrecorded(folder: Path, job: str, like: PastRun) -> Iterator[PastRun]:
    """The nights on which the job failed before it had a cluster."""
    for path in _folders(folder, UNRECORDED):
        if (note := read_failure(path)) and _job(note.workload) == job:
            facts = note.model_dump() | like.model_dump(include={"device", "stand_in"})
            yield PastRun(name=path.relative_to(folder).as_posix(), status="failed", **facts)


def _past(folder: Path, run: StoredRun, series: int, price: float | None) -> Found | PastRun:
    job, usable = run.info.series[series], counted(run, series)
    facts: dict[str, Any] = {
        "name": run.path.relative_to(folder).as_posix(),
        "created": run.info.created,
        "commit": run.info.commit,
        "device": job.device,
        "stand_in": job.stand_in,
    }
    if failed := failures(run, series):
        return PastRun(status="failed", reason=failed[0].reason, **facts)
    if not usable:
        return PastRun(status="unfinished", **facts)
    point = usable[-1]
    times = [run.trials[each].seconds or run.trace(each).seconds for each in point.trials]
    number, seconds = point.trials[at := lower_median_index(times)], times[at]
    if (trial := run.trials[number]).counts:
        facts |= {"counts": trial.counts, "gpu_share": trial.kernel_share}
    else:
        trace = run.trace(number)
        facts |= {"counts": counts_of(trace, trial.read_bytes), "gpu_share": kernel_share(trace)}
    cost = price and price * point.workers * seconds / 3600
    shown = PastRun(status="ok", workers=point.workers, seconds=seconds, cost=cost, **facts)
    return Found(shown, run, number)


def _chosen(runs: list[StoredRun], workload: str | None) -> tuple[str, Counter[str]]:
    jobs = Counter(name for run in runs for name in {_job(s.workload) for s in run.info.series})
    name = _job(workload or runs[-1].info.series[0].workload)
    if name not in jobs:
        raise InputError(f"No run is of {workload!r}. There are runs of {listed(sorted(jobs))}.")
    del jobs[name]
    return name, jobs


def _left_out(others: Counter[str], damaged: list[InputError]) -> Iterator[Finding]:
    if others:
        names = listed([f"'{name}'" for name, _ in others.most_common(5)])
        yield Finding(
            code=Code.ONE_WORKLOAD,
            message=f"The folder also has runs of {names}, which are left out.",
            fix=sentence("Choose the job with ", option("workload", "NAME"), "."),
        )
    if damaged:
        message = f"{plural(len(damaged), 'run')} could not be read."
        yield Finding(code=Code.UNREADABLE_RUNS, message=message, fix=str(damaged[0]))


def runs_in(folder: Path, workload: str | None, price: float | None) -> Runs:
    """By default those of the job that ran last."""
    damaged: list[InputError] = []
    runs = sorted(_opened(folder, damaged), key=lambda r: _in_order(r.info.created, str(r.path)))
    if not runs:
        store = f"Store each with `gpuscale run --out {folder / 'NAME'} FILE.py`."
        raise damaged[0] if damaged else InputError(f"{folder} holds no run. {store}")
    (job, others), found = _chosen(runs, workload), []
    for run in runs:
        own = [n for n, each in enumerate(run.info.series) if _job(each.workload) == job]
        try:
            found += [_past(folder, run, series, price) for series in own[:1]]
        except InputError as problem:
            damaged.append(problem)
    if not found:
        raise damaged[-1]
    every = [each.shown if isinstance(each, Found) else each for each in found]
    every += _unrecorded(folder, job, every[-1])
    every.sort(key=lambda each: _in_order(each.created, each.name))
    timed = [each for each in found if isinstance(each, Found)]
    return Runs(job, every, timed, list(_left_out(others, damaged)))
