"""What a page draws besides the report: timelines, GPU telemetry and the predicted speed-up."""

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account, account
from gpuscale.analysis.evidence import Evidence
from gpuscale.core.causes import CLASSES
from gpuscale.core.run import StoredRun
from gpuscale.core.trace import NO_FRAME, Trace
from gpuscale.report.chart_data import (
    TIMELINE_BINS,
    TIMELINE_TASKS,
    ChartData,
    Listing,
    SourceLine,
    TaskNames,
    Timeline,
    lanes,
)
from gpuscale.report.lines import Source
from gpuscale.report.predict import predict_series
from gpuscale.report.results import PredictedSeries
from gpuscale.report.selection import Measured

_TOKEN = r"([0-9a-f]{6})[0-9a-f]{2}[0-9a-f-]{24,}"
"""The hash in a task's key, of which the start is enough to tell tasks apart."""


def _lines(evidence: Evidence) -> tuple[np.ndarray, tuple[SourceLine, ...]]:
    """For each task, the index of the line that took most of it, or -1; and those lines."""
    frames = np.full(len(evidence.start), NO_FRAME)
    if len(evidence.trace["origins"]):
        shares = evidence.lines.running
        order = np.argsort(shares.share, kind="stable")
        frames[shares.task[order]] = shares.frame[order]
    used = np.unique(frames[frames != NO_FRAME])
    source = Source(evidence.trace)
    places = (evidence.code.frames[frame] for frame in used)
    lines = tuple(SourceLine(**source.at(each.file, each.line)) for each in places)
    return np.where(frames == NO_FRAME, -1, np.searchsorted(used, frames)), lines


def _kinds(evidence: Evidence, rows: np.ndarray) -> np.ndarray:
    seconds = np.zeros((len(CLASSES), len(rows)))
    for cause, inside in evidence.inside.items():
        seconds[CLASSES.index(cause.kind)] += inside[rows]
    return seconds.argmax(axis=0)


def timeline_of(
    evidence: Evidence,
    baseline: Account | None = None,
    work: float = 1.0,
    most_tasks: int | None = TIMELINE_TASKS,
) -> Timeline:
    drawn, trace = account(evidence, baseline, work, TIMELINE_BINS), evidence.trace
    assert drawn.timeline is not None and drawn.occupied is not None
    rows = np.argsort(-evidence.duration, kind="stable")[:most_tasks]
    rows = rows[np.argsort(evidence.start[rows], kind="stable")]
    chosen, (line, lines) = trace["tasks"].iloc[rows], _lines(evidence)
    group, groups = pd.factorize(chosen["group"].astype(str))
    start = evidence.start[rows]
    tasks = chosen[["key", "worker"]].assign(
        start=start,
        stop=start + evidence.duration[rows],
        group=group,
        line=line[rows],
        kind=_kinds(evidence, rows),
    )
    tasks["key"] = tasks["key"].astype(object).str.replace(_TOKEN, r"\1", regex=True)
    tasks["thread"] = lanes(*(tasks[name].tolist() for name in ("worker", "start", "stop")))
    names = TaskNames(task_groups=tuple(groups), lines=lines)
    shares, count = (drawn.timeline, drawn.occupied), len(evidence.start)
    return Timeline(drawn.seconds, *shares, tasks, count, names, trace["transfers"])


def listings_of(trace: Trace) -> tuple[Listing, ...]:
    files = trace["files"].itertuples(index=False)
    return tuple(Listing(file=file, source=text) for file, text in files)


def _forecast(run: StoredRun, series: int, points: list[Measured]) -> PredictedSeries | None:
    if len(points) < 2 or points[-1].tasks > thresholds.FORECAST_TASKS:
        return None
    counts = [points[-1].workers * factor for factor in (2, 4)]
    return predict_series(run, series, points, counts, find_knee=False)


def chart_data_of(run: StoredRun, series: int, points: list[Measured]) -> ChartData | None:
    """For the largest usable worker count. None if there is none."""
    if not points:
        return None
    evidence = points[-1].evidence()
    index = {gpu.uuid: gpu.index for gpu in run.info.hardware.gpus}
    return ChartData(
        timeline=timeline_of(evidence, points[0].account if points[1:] else None, points[-1].work),
        utilization=evidence.trace["telemetry"][["worker", "time", "utilization"]].dropna(),
        gpus=tuple(index.get(worker.gpu_uuid) for worker in evidence.trace.info.workers),
        forecast=_forecast(run, series, points),
        listings=listings_of(evidence.trace),
    )
