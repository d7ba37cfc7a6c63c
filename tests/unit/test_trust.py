"""One judgement of trust and one of difference, as every command gives them."""

from dataclasses import replace

import pytest

import gpuscale
from gpuscale.api.runs import Run
from gpuscale.capacity.cost.catalogue import load_catalogue
from gpuscale.capacity.cost.ranking import plan_cost
from gpuscale.capacity.cost.results import Measurement, Needs
from gpuscale.capture.recording.job_facts import answer_returned
from gpuscale.core.finding import BUSY_MACHINE
from gpuscale.core.run import Timing
from gpuscale.core.spec import Criteria
from gpuscale.report.answers import answers_at
from gpuscale.report.selection import measure
from gpuscale.report.trust import difference
from gpuscale.run.store.runs import open_run
from tests.corpus.reading import folder, stored, with_series
from tests.helpers import STORED_RUN, codes
from tests.paper import in_turn


def run_of(*seconds, answer=28, busy=False, **facts):
    """The stored run, as if eight tasks took so long on one worker in its repeats, in turn."""
    run = open_run(STORED_RUN)
    update = {"answer": answer_returned(answer), **facts}
    trials = {number: trial.model_copy(update=update) for number, trial in run.trials.items()}

    def trace(number):
        workers = trials[number].workers
        timed = [n for n, t in run.at(0, workers).items() if t.kind == "timed"]
        each = seconds[timed.index(number) % len(seconds)] / 8
        return in_turn([each] * 8, workers).trace.noting((BUSY_MACHINE,) * busy)

    return replace(run, trials=trials, trace=trace)


def gated(baseline, run, **criteria):
    points = {each.workers: each for each in measure(baseline, 0)}
    plans = tuple(
        plan.model_copy(
            update={
                "baseline_seconds": tuple(points[plan.workers].seconds),
                "baseline_timing": points[plan.workers].timing,
                "baseline_answers": tuple(answers_at(baseline, 0, plan.workers)),
            }
        )
        for plan in run.info.series[0].points
    )
    spec = run.info.spec.model_copy(update={"criteria": Criteria(baseline="before", **criteria)})
    run = replace(run, info=run.info.model_copy(update={"spec": spec}))
    return Run(with_series(run, points=plans))


def results(comparison):
    return {point.result for point in comparison.series[0].points}


@pytest.mark.parametrize(
    ("before", "after", "changed", "result"),
    [
        ((1.0, 1.01, 1.0), (1.3, 1.31, 1.29), False, "slower"),
        ((1.3, 1.31, 1.29), (1.0, 1.01, 1.0), False, "faster"),
        ((1.0, 1.001, 1.0, 1.0), (1.04, 1.041, 1.04, 1.04), True, "same"),
        ((1.02, 1.73), (1.42, 1.53), True, "inconclusive"),
        ((5.0,), (1.0,), True, "faster"),
        ((5.0,), (1.0,), False, "inconclusive"),
        ((5.0,), (4.0,), True, "inconclusive"),
        ((0.3,), (0.1,), True, "inconclusive"),
    ],
)
def test_two_sets_of_times(before, after, changed, result):
    assert difference(Timing(seconds=before), Timing(seconds=after), changed).result == result


def test_noisy_times_are_inconclusive_to_compare_and_to_the_gate():
    before, after = run_of(1.02, 1.73), run_of(1.42, 1.53)
    comparison = gpuscale.compare(Run(before), Run(after))
    assert results(comparison) == {"inconclusive"} and comparison.passed
    assert all((p.high or 0) < 20 for p in comparison.series[0].points)
    judged = gated(before, after, max_slowdown=1.2)
    assert {c.result for c in judged.criteria if c.name == "max_slowdown"} == {"inconclusive"}
    assert judged.passed and "criteria passed" not in judged.render()
    assert not gated(run_of(2.0), run_of(3.0), max_slowdown=1.2).passed


def test_another_answer_is_not_faster_and_fails_the_gate():
    before, after = run_of(4.0, answer=28), run_of(2.0, answer=1)
    comparison = gpuscale.compare(Run(before), Run(after))
    assert not comparison.passed and "The answer differs" in comparison.render()
    assert "faster" not in comparison.render()
    judged = gated(before, after, max_slowdown=1.2)
    assert not judged.passed and "Criterion same_answer FAILED" in judged.render()


def test_a_worker_count_with_another_answer_is_recommended_nowhere():
    run, wrong = run_of(4.0), {"answer": answer_returned(1)}
    *_, good, bad = (plan.workers for plan in run.info.series[0].points)
    changed = {n: trial.model_copy(update=wrong) for n, trial in run.at(0, bad).items()}
    run = Run(replace(run, trials=run.trials | changed))
    assert f"Not recommended: {bad} workers, because it gave another answer" in run.render()
    assert gpuscale.plan(run, price=1, budget=100).choice.workers == good
    assert f"Above {good} worker" in gpuscale.autoscale(run, ceiling=bad).render()


def test_an_answer_that_cannot_be_compared_is_said_and_fails_nothing():
    run = Run(run_of(2.0, answer=object()))
    assert run.passed and "answer_not_compared" in codes(run.series[0].points[-1])
    assert "The answer was not compared, because" in run.render()


@pytest.mark.parametrize(
    ("run", "why"),
    [
        (lambda: run_of(2.0, busy=True), "the machine was busy"),
        (lambda: run_of(0.1), "the run was too short"),
    ],
)
def test_a_doubted_run_is_recommended_nowhere(run, why):
    judged = gated(run(), run(), min_efficiency=1.0, max_slowdown=2)
    assert {c.result for c in judged.criteria if c.name == "min_efficiency"} == {"inconclusive"}
    assert f"No worker count is recommended, because {why}" in " ".join(judged.render().split())
    assert "gpuscale_efficiency_ratio{" not in judged.render("prometheus")
    assert not judged.predict(8).series[0].trusted
    plan = gpuscale.plan(judged, price=1)
    assert plan.choice is None and why in plan.recommendation
    with pytest.raises(gpuscale.InputError, match=why):
        gpuscale.autoscale(judged)


def test_a_busy_machine_makes_a_slowdown_inconclusive_but_not_a_large_one():
    def against(seconds):
        return results(gpuscale.compare(Run(run_of(2.0)), Run(run_of(seconds, busy=True))))

    assert (against(2.4), against(20.0)) == ({"inconclusive"}, {"slower"})


def test_an_inconclusive_comparison_keeps_no_promise():
    before, after = (stored(name) for name in ("gpu_starved", "gpu_busy"))
    unsound = (BUSY_MACHINE.model_copy(update={"severity": "unsound", "code": "clock_skew"}),)
    doubted = replace(after, trace=lambda number: after.trace(number).noting(unsound))
    point = gpuscale.compare(Run(before), Run(doubted), force=True).series[0].points[-1]
    assert point.result == "inconclusive"
    assert {each.result for each in point.promises} == {"inconclusive"}


def test_code_and_bytes_read_are_compared_and_what_was_not_recorded_is_said():
    before = run_of(2.0, code={"acme/core.py": "a:k:1", "job.py": "j:k:1"}, read_bytes=1000)
    after = run_of(4.0, code={"acme/core.py": "b:k:2", "job.py": "j:k:1"}, read_bytes=50_000)
    comparison = gpuscale.compare(Run(before), Run(after))
    assert [key.rpartition(".")[2] for key in comparison.differences] == ["py", "bytes_read"]
    assert "nothing_changed" not in codes(comparison)
    assert "read 1,000 bytes before, and 50,000 after" in comparison.render()
    assert "acme" not in comparison.render("json", anonymize=True)
    old = " ".join(gpuscale.compare(folder("script"), folder("script")).render().split())
    assert "do not record all of the job's code" in old and "was not compared" in old


def test_when_nothing_meets_the_deadline_the_nearest_is_the_fastest():
    hours = {1: 3.1, 2: 2.5, 4: 2.8}
    measured = [
        Measurement(
            source="run",
            device="Tesla T4",
            gpu_memory_bytes=2**34,
            transport="tcp",
            workers=workers,
            seconds=3600 * each,
            throughput=1 / each,
        )
        for workers, each in hours.items()
    ]
    plan = plan_cost(measured, load_catalogue(None), Needs(deadline=3600))
    assert "the nearest, g4dn.12xlarge with 2 workers, at 2.5 h" in plan.recommendation
