"""A size that crashed or gave a wrong answer has no time, in any result."""

from dataclasses import replace

import pytest

import gpuscale
from gpuscale.core.finding import Finding
from gpuscale.core.run import Answer
from tests.corpus.reading import as_builtin, folder, only_size, stored
from tests.helpers import codes


def sizes(result):
    return [point.workers for point in result.points]


@pytest.fixture(params=["crashed", "wrong answer"])
def failed_at_4(request):
    crashed = request.param == "crashed"
    return gpuscale.Run(stored("crashes_at_4") if crashed else as_builtin(stored("wrong_answer")))


def test_no_time_is_predicted_for_it_or_beyond(failed_at_4):
    prediction = failed_at_4.predict([2, 3, 4, 8])
    (series,) = prediction.series
    assert sizes(series) == [2, 3] and list(series.replay_error) == [1, 2]
    assert (series.knee, series.trusted) == (None, False)
    assert "failed at 4 workers" in series.warnings[0] and "No knee" in prediction.render()
    with pytest.raises(gpuscale.InputError, match="failed at 4 workers"):
        failed_at_4.predict([4, 8])


def test_it_has_no_price(failed_at_4):
    plan = gpuscale.plan(failed_at_4, price=1)
    assert sizes(plan) == [1, 2] and {each.workers for each in plan.candidates} == {1, 2}
    assert plan.render().count("failed at 4 workers") == 1 and "size_failed" in codes(plan)
    with pytest.raises(gpuscale.InputError, match=r"no time to price.*ZeroDivisionError"):
        gpuscale.plan(gpuscale.Run(only_size(stored("crashes_at_4"), 4)))


def test_a_failure_between_two_sizes_that_ran_rules_out_only_itself():
    assert sizes(gpuscale.predict(folder("crashes_at_2"), [1, 2, 3, 8]).series[0]) == [1, 3, 8]


def test_a_wrong_baseline_gives_way_to_the_next_size():
    run = as_builtin(stored("wrong_answer"))
    right = next(iter(run.at(0, 4).values())).answer
    plans = [p.model_copy(update={"reference_answer": right}) for p in run.info.series[0].points]
    series = run.info.series[0].model_copy(update={"points": tuple(plans)})
    run = gpuscale.Run(replace(run, info=run.info.model_copy(update={"series": (series,)})))
    assert [(p.status, p.speedup) for p in run.series[0].points] == [
        ("failed", None),
        ("failed", None),
        ("ok", 1),
    ]
    assert sizes(run.predict([1, 2, 4]).series[0]) == [4]


def test_a_worker_count_with_another_answer_fails_the_run():
    run = gpuscale.load(folder("wrong_answer"))
    (series,) = run.predict(8).series
    assert (series.knee, series.trusted) == (None, False)
    assert not run.passed and "answer_differs" in codes(series)
    text = " ".join(run.render().split())
    assert "gave another answer at 4 workers" in text and "times the speed" not in text
    page = run.render("html")
    assert "Use 2 workers. Not recommended: 4 workers" in page and "little is lost" not in page
    assert 'gpuscale_answer_differs{device="cpu"' in run.render("prometheus")


def test_a_job_whose_repeats_disagree_is_not_compared():
    run = only_size(stored("crashes_nowhere"), 1)
    other = {"answer": Answer(shape="other", numbers=(), scales=())}
    last = max(run.trials)
    run = replace(run, trials=run.trials | {last: run.trials[last].model_copy(update=other)})
    run = gpuscale.Run(run)
    assert run.passed and run.series[0].same_answer is None
    assert "varies from one repeat to the next" in " ".join(run.render().split())


@pytest.mark.parametrize("size", [1, 2, 4])
def test_no_knee_is_named_past_unsound_evidence_at_any_size(size):
    run = stored("crashes_nowhere")
    unsound = (Finding(code="clock_skew", severity="unsound", message="Clocks."),)

    def trace(number):
        return run.trace(number).noting(unsound if run.trials[number].workers == size else ())

    (series,) = gpuscale.Run(replace(run, trace=trace)).predict(8).series
    assert (series.knee, series.trusted, series.warnings) == (None, False, ["Clocks."])


def test_a_crash_in_the_second_run_is_the_headline(cli, tmp_path):
    result = cli("compare", folder("crashes_nowhere"), folder("crashes_at_4"))
    headline = " ".join(result.out.partition("Before:")[0].split())
    assert result.status == 1 and "the same time" not in headline
    assert "the second run failed at 4 workers: ZeroDivisionError" in headline


def test_a_crash_that_was_mended_is_said_but_fails_nothing(cli):
    result = cli("compare", folder("crashes_at_4"), folder("crashes_nowhere"))
    assert result.status == 0 and "the first run failed at 4 workers" in " ".join(
        result.out.split()
    )


def test_a_second_run_with_nothing_but_a_crash_is_compared_too():
    good, bad = (gpuscale.Run(only_size(stored(n), 4)) for n in ("crashes_nowhere", "crashes_at_4"))
    comparison = gpuscale.compare(good, bad)
    assert not comparison.passed and comparison.series[0].failed_after[0].workers == 4
    assert "ZeroDivisionError" in comparison.render("html") and comparison.to_frame().empty
    with pytest.raises(gpuscale.InputError, match="The first run failed at 4 workers"):
        gpuscale.compare(bad, good)


def test_long_params_are_shown_where_they_differ():
    def run(ending):
        old = stored("crashes_nowhere")
        spec = old.info.spec.with_params({"path": "/a/long/way/down" * 9 + ending})
        return gpuscale.Run(replace(old, info=old.info.model_copy(update={"spec": spec})))

    text = gpuscale.compare(run("/may.csv"), run("/june.csv")).render()
    assert "down/may.csv" in text and "down/june.csv" in text
