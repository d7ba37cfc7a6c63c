"""Scores the first remedy of each job, its promise, and predictions from one and two workers."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.cures.run import Job
from gpuscale.core.words import number, percent
from gpuscale.remedies.results import Advice
from gpuscale.render.blocks import Block, Table
from gpuscale.report.point import diagnosed
from gpuscale.report.predict import predict_series
from gpuscale.report.selection import measure
from gpuscale.run.store.runs import open_run


@dataclass
class Score:
    job: Job
    seconds: float
    won: float
    first: Advice | None
    after_the_fix: Advice | None
    errors: list[float] = field(default_factory=list)
    held: list[bool] = field(default_factory=list)

    @property
    def judgement(self) -> str:
        """`fix`, `other` or `wrong`, from the set's judgements.json; or `silent`, or `unjudged`."""
        if self.first is None:
            return "silent"
        file = self.job.folder / "judgements.json"
        judged = json.loads(file.read_text()) if file.exists() else {}
        return judged.get(self.job.name, {}).get(self.first.code, "unjudged")

    @property
    def promised(self) -> float:
        return (self.first and self.first.gain_seconds) or 0.0

    @property
    def gap(self) -> float:
        """Between seconds promised and won, as a share of the run. Silence promises nothing."""
        return abs(self.promised - self.won) / self.seconds


def score(job: Job, folder: Path) -> Score:
    """A fix that crashed won nothing."""
    run, fixed = open_run(folder / "run"), open_run(folder / "fixed")
    points, after = measure(run, 0), next(iter(measure(fixed, 0)), None)
    before = next(point for point in points if point.workers == job.workers)
    result = Score(
        job,
        before.account.seconds,
        before.account.seconds - (after or before).account.seconds,
        diagnosed(run, 0, before, points[0]).advice,
        after and diagnosed(fixed, 0, after, after).advice,
    )
    predicted = predict_series(run, 0, points[:2], [each.workers for each in points[2:]])
    for guess, truth in zip(predicted.points, points[2:], strict=False):
        result.errors.append(guess.seconds / truth.account.seconds - 1)
        result.held.append(guess.low <= truth.account.seconds <= guess.high)
    return result


def _summary(scores: list[Score]) -> Iterator[tuple[str, str]]:
    def count(found: list[bool]) -> str:
        return f"{sum(found)} of {len(found)}"

    advised = [(s, s.first) for s in scores if s.first]
    errors = [abs(each) for s in scores for each in s.errors]
    for judgement, meaning in (
        ("fix", "the first remedy leads to the fix"),
        ("other", "it is another change that would help"),
        ("wrong", "it is a wrong cure"),
        ("silent", "there is no remedy"),
    ):
        yield meaning, count([s.judgement == judgement for s in scores])
    yield "it names a line that the fix changes", count([a.line in s.job.lines for s, a in advised])
    yield "median gap, promised to won", number(statistics.median(s.gap for s in scores), ".1%")
    yield "the promise's range held", count([a.low <= s.won <= a.high for s, a in advised])
    yield "the fixed job gets no remedy", count([not s.after_the_fix for s in scores])
    yield "median error of predictions", number(statistics.median(errors), ".1%")
    yield "the predicted range held", count([each for s in scores for each in s.held])


def tables(scores: list[Score]) -> Iterator[Block]:
    yield Table("Measured on CPU workers: summary", ("", "jobs"), list(_summary(scores)))
    yield Table(
        "On CPU workers, by job. Promises are predicted",
        (
            "job",
            "workers",
            "first remedy",
            "judged",
            "run s",
            "promised s",
            "won s",
            "error at 4, 8",
        ),
        [
            (
                s.job.name,
                s.job.workers,
                s.first.code if s.first else "-",
                s.judgement,
                number(s.seconds),
                number(s.first and s.promised),
                number(s.won),
                ", ".join(map(percent, s.errors)) or "declined",
            )
            for s in scores
        ],
    )
