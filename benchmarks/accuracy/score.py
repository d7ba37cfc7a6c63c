"""Scores stored cases: verdicts, their stability, promises, and predictions."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import gpuscale
from benchmarks.accuracy.case import Case
from benchmarks.accuracy.run import BLIND
from gpuscale.core.trace import Trace
from gpuscale.core.words import number, percent
from gpuscale.render.blocks import Block, Table
from gpuscale.report.predict import predict_series
from gpuscale.report.results import Point
from gpuscale.report.selection import measure
from gpuscale.run.store.runs import open_run


@dataclass
class Score:
    case: Case
    point: Point
    answer: str
    dask_answer: str
    reruns: list[str]
    full_reruns: list[str]
    won: float | None
    trials: int
    errors: list[float] = field(default_factory=list)
    amdahl_errors: list[float] = field(default_factory=list)
    held: list[bool] = field(default_factory=list)

    @property
    def right(self) -> bool:
        return self.case.accepts(self.answer)

    @property
    def gap(self) -> float | None:
        """Between seconds promised and seconds won, as a share of the run."""
        if self.won is None or self.point.seconds is None:
            return None
        promised = self.point.advice.gain_seconds if self.point.advice else 0
        return abs((promised or 0) - self.won) / self.point.seconds

    def same(self, reruns: list[str]) -> str:
        return f"{1 + reruns.count(self.answer)}/{1 + len(reruns)}"

    def stable(self, reruns: list[str]) -> bool:
        return 1 + reruns.count(self.answer) >= 0.9 * (1 + len(reruns))


def _last(folder: Path) -> Point:
    return gpuscale.load(folder).series[0].points[-1]


def _answer(case: Case, point: Point) -> str:
    warned = any(finding.code == case.warning for finding in point.findings)
    return str(case.warning if warned else point.verdict or point.status)


def answer_in(case: Case, folder: Path) -> str:
    return _answer(case, _last(folder))


def _largest_total(trace: Trace) -> str:
    """What the summary of Dask's performance report suggests: its largest summed time."""
    stalls = trace["stalls"][trace["stalls"]["kind"].astype(str).str.contains("spill")]
    rows = {"none": trace["tasks"], "communication": trace["transfers"], "memory": stalls}
    return max(rows, key=lambda name: (rows[name]["stop"] - rows[name]["start"]).sum())


def score(case: Case, folder: Path, sweep: str = "with") -> Score:
    point, run = _last(folder / sweep), open_run(folder / sweep)
    assert point.trial is not None and point.seconds, point.reason
    without = _last(folder / "without").seconds if case.without_cause else None
    result = Score(
        case,
        point,
        _answer(case, point),
        _largest_total(run.trace(point.trial)),
        [answer_in(case, each) for each in sorted(folder.glob("rerun-*"))],
        [answer_in(case, each) for each in sorted(folder.glob("full-*"))],
        None if without is None else point.seconds - without,
        len(run.trials),
    )
    one, two, *larger = measure(run, 0)
    predicted = predict_series(run, 0, [one, two], [each.workers for each in larger])
    serial = min(max(2 * two.account.seconds / one.account.seconds - 1, 0), 1)
    for guess, truth in zip(predicted.points, larger, strict=False):
        seconds = truth.account.seconds
        result.errors.append(guess.seconds / seconds - 1)
        amdahl = one.account.seconds * (serial + (1 - serial) / truth.workers)
        result.amdahl_errors.append(amdahl / seconds - 1)
        result.held.append(guess.low <= seconds <= guess.high)
    return result


def _median(values: list[float | None]) -> str:
    known = [abs(value) for value in values if value is not None]
    return number(statistics.median(known) if known else None, ".1%")


def _summary(scores: list[Score]) -> list[str]:
    held = [each for s in scores for each in s.held]
    repeated = [s for s in scores if s.reruns]
    shaky = [s for s in scores if s.full_reruns]
    return [
        f"{sum(s.right for s in scores)} of {len(scores)}",
        f"{sum(s.trials for s in scores)} of {sum(6 * len(s.case.workers) for s in scores)}",
        f"{sum(s.dask_answer in s.case.expect for s in scores)} of {len(scores)}",
        f"{sum(s.stable(s.reruns) for s in repeated)} of {len(repeated)}",
        f"{sum(s.stable(s.full_reruns) for s in shaky)} of {len(shaky)}",
        _median([s.gap for s in scores]),
        _median([each for s in scores for each in s.errors]),
        _median([each for s in scores for each in s.amdahl_errors]),
        f"{sum(held)} of {len(held)}",
    ]


def summary(scores: list[Score], title: str) -> Table:
    measures = (
        "right verdict",
        "trials, of those that 4 repeats on 2 clusters take",
        "right by Dask's largest total",
        "same verdict in 9 of 10 single cold trials",
        "of the others, in 9 of 10 full sweeps",
        "median gap, promised to won",
        "median error of predictions",
        "median error of Amdahl's law",
        "predicted range held",
    )
    groups = {
        "all": scores,
        "real resources": [s for s in scores if s.case.real],
        "written blind": [s for s in scores if s.case.name in BLIND],
    }
    return Table(
        f"Measured on CPU workers: {title}",
        ("", *groups),
        list(zip(measures, *map(_summary, groups.values()), strict=True)),
    )


def tables(scores: list[Score]) -> Iterator[Block]:
    yield summary(scores, "summary")
    yield Table(
        "On CPU workers, by job (b: written blind; r: real resources). Promises are predicted",
        (
            "job",
            "expected",
            "verdict",
            "trials",
            "same",
            "run s",
            "promised s",
            "won s",
            "error at 4, 8",
        ),
        [
            (
                s.case.name + " b" * (s.case.name in BLIND) + " r" * s.case.real,
                "/".join(s.case.expect) or s.case.warning,
                s.answer + " (MISS)" * (not s.right),
                s.trials,
                ", ".join(s.same(each) for each in (s.reruns, s.full_reruns) if each) or "-",
                number(s.point.seconds),
                number(s.point.advice and s.point.advice.gain_seconds),
                number(s.won),
                ", ".join(map(percent, s.errors)) or "-",
            )
            for s in scores
        ],
    )
