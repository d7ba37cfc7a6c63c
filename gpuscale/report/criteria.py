"""The config's criteria. One that the times cannot settle is inconclusive, and fails nothing."""

from collections.abc import Iterator
from typing import Any

from gpuscale.core.run import PointPlan, StoredRun, Timing
from gpuscale.report.answers import answers_at, code_at, compare_answers, is_same_code
from gpuscale.report.results import Criterion, Point, Series
from gpuscale.report.selection import Measured
from gpuscale.report.trust import difference
from gpuscale.report.wording import sweeps as wording

_Judgement = tuple[str, bool | None, str]


def _slowdown(before: Timing, after: Timing, most: float) -> _Judgement:
    found = difference(before, after)
    detail = wording.slowdown_criterion(found.ratio, most, found.low, found.high)
    if found.ratio > most:
        fails = found.result == "slower" or (found.low or 0) > most
        return "max_slowdown", False if fails else None, detail
    passes = found.result != "inconclusive" or (found.high or most + 1) <= most
    return "max_slowdown", passes or None, detail


def _against_baseline(
    run: StoredRun, series: int, plan: PointPlan, measured: Measured
) -> Iterator[_Judgement]:
    """A worker count that the baseline lacks fails, since that is a mistake in the config."""
    most = run.info.spec.criteria.max_slowdown
    if not plan.baseline_seconds:
        if most is not None:
            yield "max_slowdown", False, wording.NO_BASELINE
        return
    same_code = is_same_code(plan.baseline_code, code_at(run, series))
    answer = compare_answers(
        plan.baseline_answers, answers_at(run, series, plan.workers), same_code
    )
    if most is not None:
        before = plan.baseline_timing or Timing(seconds=plan.baseline_seconds)
        name, passed, detail = _slowdown(before, measured.timing, most)
        yield name, None if answer.same is False else passed, detail
    yield "same_answer", answer.same, answer.sentence.removesuffix(".")


def _of_one_run(run: StoredRun, point: Point, base: Point) -> Iterator[_Judgement]:
    wanted = run.info.spec.criteria
    if wanted.min_efficiency is not None:
        efficiency, doubts = point.efficiency or 0, (*point.doubts, *base.doubts)
        detail = wording.efficiency_criterion(efficiency, wanted.min_efficiency, doubts)
        yield "min_efficiency", None if doubts else efficiency >= wanted.min_efficiency, detail
    if wanted.max_spread is not None:
        passed = point.spread is not None and point.spread <= wanted.max_spread
        yield "max_spread", passed, wording.spread_criterion(point.spread, wanted.max_spread)


def criteria(
    run: StoredRun, index: int, series: Series, measured: list[Measured]
) -> Iterator[Criterion]:
    plans = {plan.workers: plan for plan in run.info.series[index].points}
    results: dict[bool | None, Any] = {True: "passed", False: "failed", None: "inconclusive"}
    for point, times in zip(series.measured, measured, strict=True):
        for name, passed, detail in (
            *_of_one_run(run, point, series.measured[0]),
            *_against_baseline(run, index, plans[point.workers], times),
        ):
            yield Criterion(
                name=name,
                passed=passed is not False,
                result=results[passed],
                detail=f"{series.title}, {point.workers}: {detail}",
            )
