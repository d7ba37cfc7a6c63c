"""Whether a job's trials did the same amount of work. Those that did not are not compared."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gpuscale.analysis import thresholds
from gpuscale.core.run import StoredRun, Trial
from gpuscale.report.wording import sweeps as wording


class _Amounts(NamedTuple):
    unit: Literal["tasks", "bytes"]
    amounts: list[int]


def _differ(amounts: Sequence[int], least: int = 0) -> bool:
    gap = max(amounts, default=0) - min(amounts, default=0)
    return gap > max(thresholds.OTHER_WORK * max(amounts, default=0), least)


def _bytes_differ(trials: Sequence[Trial]) -> _Amounts | None:
    """Files are not always seen, so none is no amount."""
    read = [trial.read_bytes for trial in trials if trial.read_bytes]
    return _Amounts("bytes", read) if _differ(read, thresholds.OTHER_WORK_BYTES) else None


def _counted(run: StoredRun, series: int, workers: int) -> list[Trial]:
    return [
        t
        for t in run.at(series, workers).values()
        if t.status == "ok" and t.tasks is not None and t.kind != "interrupted"
    ]


def _timed(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.kind == "timed"]


def _among_repeats(trials: Sequence[Trial]) -> _Amounts | None:
    """A warm-up may do a little more, such as to fill a cache."""
    every, timed = ([t.tasks or 0 for t in each] for each in (trials, _timed(trials)))
    if timed and (_differ(timed) or max(timed) < thresholds.SHRUNK_WORK * max(every)):
        return _Amounts("tasks", every)
    return _bytes_differ(_timed(trials))


def other_work(run: StoredRun, series: int, workers: int, baseline: int | None) -> str | None:
    """Why this worker count is not compared. If the repeats of any differ, the job's work is not fixed."""
    for plan in run.info.series[series].points:
        if seen := _among_repeats(_counted(run, series, plan.workers)):
            return wording.other_work([plan.workers], *seen)
    if baseline is None or run.info.spec.scaling == "weak":
        return None
    base, own = (_timed(_counted(run, series, count))[:1] for count in (baseline, workers))
    seen = _bytes_differ([*base, *own])
    # A graph may grow with the workers, but one that shrinks has lost work.
    if base and own and (own[0].tasks or 0) < thresholds.SHRUNK_WORK * (base[0].tasks or 0):
        seen = _Amounts("tasks", [base[0].tasks or 0, own[0].tasks or 0])
    return wording.other_work([baseline, workers], *seen) if seen else None
