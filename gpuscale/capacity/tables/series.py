"""Splits the runs of a table into series, and makes one measurement of each run's repeats."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from gpuscale.capacity.cost.results import Measurement
from gpuscale.capacity.tables.cells import JOBS, PER, SECONDS, TIME_UNIT
from gpuscale.capacity.tables.columns import COUNT
from gpuscale.capacity.tables.rows import Rows
from gpuscale.capacity.tables.runs import ONE_UNIT, Run

_REPEATS = re.compile(
    r"(run|trial|repeat|repetition|rep|iteration|iter|attempt|sample|seed|round|epoch|id|index|no|#)"
    r"( (id|no|number|index))?|.*\b(date|day|time|timestamp|started|notes?|comments?|remarks?)\b.*"
    r"|.*\b(std|stddev|stdev|sd|err|error|min|max|speed ?up|efficiency|unnamed)\b.*"
)
"""Headers of columns that tell apart the repeats of one measurement, or describe it."""
_JOBS = ("workload", "benchmark", "query", "transport")
"""Rows that differ in these are never one series, even if they have no worker count in common."""
_AGREE_WITHIN = {"cost": 1e-9, "size": 0.05}
_MORE_WORK = 1.5
"""A time x throughput this many times that of the fewest workers is more work, not a fixed cost."""
Label = tuple[tuple[str, str], ...]
"""The headers and values that tell a series from the others."""


def _separates(header: str, texts: list[str], labels: list[Label], workers: list[int]) -> bool:
    """Whether rows of one worker count differ in this column, and its values go on to other counts.

    Numbers that were only measured, such as memory, can be equal by chance, so most of them must.
    """
    if header in _JOBS:
        return len(set(texts)) > 1
    rows = set(zip(labels, texts, workers, strict=True))
    if _REPEATS.fullmatch(header) or len(rows) == len(set(zip(labels, workers, strict=True))):
        return False
    if (
        COUNT.match(header)
        and header != "tasks"
        and header[-1] == "s"
        and all(map(str.isdigit, texts))
    ):
        return True
    going_on = sum(count for count in Counter(row[:2] for row in rows).values() if count > 1)
    if any(text[:1].isalpha() for text in texts):
        return going_on > 0 or len(set(workers)) == 1
    return going_on > len(rows) / 2


def series_of(rows: Rows, runs: Sequence[Run]) -> dict[Label, list[int]]:
    """The places of each series' rows.

    The size of the data tells series apart if it stays the same in each, or else grows alike.
    """
    columns = {header: rows.other(header) for header in rows.others}
    columns.setdefault("section", [rows.sections[line] for line, _ in rows.rows])
    if "size" in rows.columns:
        columns[rows.header("size")] = rows.texts(rows.columns["size"])
        shares = [f"{run.values.get('size', 0) / run.workers:.3g}" for run in runs]
        columns[f"{rows.header('size')} for each worker"] = shares
    workers = [run.workers for run in runs]
    labels: list[Label] = [()] * len(runs)
    for header, texts in columns.items():
        if _separates(header, texts, labels, workers):
            labels = [(*label, (header, text)) for label, text in zip(labels, texts, strict=True)]
    series: dict[Label, list[int]] = {}
    for at, label in enumerate(labels):
        series.setdefault(label, []).append(at)
    return series


def _medians(repeats: list[Run]) -> dict[str, float]:
    """Repeats have one price, and about one size of data."""
    for name, within in _AGREE_WITHIN.items():
        runs = [
            run
            for run in repeats
            if name in run.values and not (name == "cost" and run.paid_by_run)
        ]
        for run in runs:
            if not math.isclose(run.values[name], runs[0].values[name], rel_tol=within):
                problem = f"an earlier row of this worker count has another {name}."
                raise run.cells[name].refuse(f"{problem} Choose rows with --where COLUMN=VALUE.")
    names = {name for run in repeats for name in run.values}
    return {name: median(r.values[name] for r in repeats if name in r.values) for name in names}


def _deviation(repeats: list[Run]) -> float | None:
    values = [run.values.get("seconds") or run.values["throughput"] for run in repeats]
    return float(np.std(values, ddof=1) / np.mean(values)) if values[1:] else repeats[0].deviation


def measurements_of(runs: list[Run], scaling: str | None) -> Iterator[Measurement]:
    """Of one series. Without `scaling`, its data's size or its throughput shows if the work grew."""
    unit = next((run.throughput_unit for run in runs if run.throughput_unit), "")
    if odd := next((run for run in runs if run.throughput_unit not in ("", unit)), None):
        raise odd.cells["throughput"].refuse(ONE_UNIT)
    of_jobs = re.fullmatch(rf"{JOBS}?{PER}({TIME_UNIT})", unit)
    repeats: dict[int, list[Run]] = {}
    for run in runs:
        repeats.setdefault(run.workers, []).append(run)
    medians = {workers: _medians(repeats[workers]) for workers in sorted(repeats)}
    base, sized = medians[min(medians)], all("size" in run.values for run in runs)
    for workers, values in medians.items():
        seconds, rate, work = values.get("seconds"), values.get("throughput", 0), 1.0
        if scaling == "weak":
            work = workers / min(medians)
        elif not scaling and sized:
            alike = math.isclose(values["size"], base["size"], rel_tol=_AGREE_WITHIN["size"])
            work = 1.0 if alike else values["size"] / base["size"]
        elif not scaling and seconds and rate and not of_jobs:
            done = seconds * rate / (base["seconds"] * base["throughput"])
            work = done if done > _MORE_WORK else 1.0
        jobs = rate * 3600 / SECONDS[of_jobs[1]] if of_jobs else seconds and 3600 / seconds
        yield Measurement(
            source="worker",
            device="unknown",
            workers=workers,
            seconds=seconds,
            throughput=rate if rate and not of_jobs else (rate or jobs or 0) * work,
            cost_per_hour=values.get("cost"),
            startup_seconds=values.get("startup", 0.0),
            work=work,
            jobs_per_hour=jobs,
            throughput_unit=unit,
            deviation=_deviation(repeats[workers]),
        )
