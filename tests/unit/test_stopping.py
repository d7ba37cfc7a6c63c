"""How many trials a sweep runs. The trials are made up; the sweep and its rules are real."""

import itertools
from types import SimpleNamespace

import pytest

import gpuscale
from benchmarks.stopping import EARLY, MACHINES, simulate
from gpuscale.run.driver.messages import Outcome
from gpuscale.run.store.runs import open_run
from gpuscale.run.sweep import trials as sweeping
from gpuscale.run.sweep.budget import Budget
from gpuscale.run.sweep.resources import Resources
from tests.helpers import JOBS, codes
from tests.paper import in_turn

JOB = f"{JOBS}:even"


class NoDriver:
    """Answers for a driver and its services, and starts nothing."""

    in_call = holds_gpu = False

    def __init__(self):
        self.runner = self

    def remote(self, timeout):
        return self

    def load(self, job):
        return {"workers": True}

    def expected(self, job):
        return {}

    def imported(self, names):
        return set()

    def start(self, request, job):
        return 0.0, "link"

    def check_arguments(self, *call):
        pass

    stop = close = check_arguments


@pytest.fixture
def on_paper(monkeypatch):
    """Sweeps a job whose tasks take `durations(workers, count of earlier trials there)`."""
    state = SimpleNamespace(now=0.0)
    monkeypatch.setattr(Resources, "driver", lambda *arguments: NoDriver())
    monkeypatch.setattr(sweeping, "keep_cluster_log", lambda *arguments: None)
    monkeypatch.setattr(gpuscale.Run, "_write_page", lambda *arguments: None)
    monkeypatch.setattr(sweeping, "keep_ucx_logs", lambda *arguments: None)
    monkeypatch.setattr(sweeping, "time", SimpleNamespace(monotonic=lambda: state.now))
    monkeypatch.setattr(sweeping, "Budget", lambda *given: Budget(*given, lambda: state.now))

    def run(durations, **settings):
        counts, began = {}, state.now

        def trial(driver, call):
            workers = call.arguments["workers"]
            earlier = next(counts.setdefault(workers, itertools.count()))
            trace = in_turn(durations(workers, earlier), workers).trace
            state.now += trace.seconds
            return Outcome(seconds=trace.seconds, trace=trace)

        monkeypatch.setattr(sweeping, "run_call", trial)
        result = gpuscale.sweep(JOB, device="cpu", progress=False, **settings)
        trials = open_run(result.path).trials.values()
        timed = [trial.workers for trial in trials if trial.kind == "timed"]
        return SimpleNamespace(run=result, trials=len(trials), timed=timed, took=state.now - began)

    return run


def straggler(workers, earlier):
    return [20.0] + [2.0] * 15


def test_a_steady_job_at_four_sizes_takes_twelve_trials(on_paper):
    done = on_paper(straggler)
    assert (done.trials, done.timed) == (12, [1, 1, 2, 2, 4, 4, 8, 8])
    last = done.run.series[0].points[-1]
    assert (last.verdict, last.repeats_agreeing, last.close_call) == ("scheduling", 2, False)
    assert (
        done.run.complete and last.speedup_low < 0.9 * last.speedup
    )  # Equal repeats prove little.


def test_repeats_that_are_given_are_run_exactly(on_paper):
    done = on_paper(lambda workers, earlier: [5.0 + 5 * (earlier % 2)] * 8, repeats=4)
    assert done.trials == 24 and done.run.config["max_repeats"] is None


def test_only_a_noisy_size_gets_more_and_only_up_to_the_limit(on_paper):
    def noisy_at_two(workers, earlier):
        return [s * (1 + (workers == 2) * (earlier % 2)) for s in straggler(workers, earlier)]

    done = on_paper(noisy_at_two)
    assert [done.timed.count(size) for size in (1, 2, 4, 8)] == [2, 6, 2, 2]
    assert "2 to 6 repeats" in done.run.render(details=True)


def test_an_efficiency_at_the_line_is_measured_again_and_called_close(on_paper):
    done = on_paper(lambda workers, earlier: [10.0] + [54.6 / 7] * 7, workers=[1, 2, 8])
    assert [done.timed.count(size) for size in (1, 2, 8)] == [6, 2, 6]
    assert done.run.series[0].points[-1].close_call and "A close call" in done.run.render()


@pytest.mark.parametrize(
    ("budget", "timed"),
    [
        (1, [8]),
        (200, [8, 8, 1]),
        (275, [8, 8, 1, 1, 4]),
        (3600, [8, 8, 1, 1, 4, 4, 2, 2]),
    ],
)
def test_a_budget_goes_to_the_ends_first_and_is_kept(on_paper, budget, timed):
    done = on_paper(straggler, budget=budget)  # A trial takes 50, 34, 26 or 22 s.
    assert done.timed == timed and (done.took <= budget or len(timed) == 1)
    assert ("partial" in codes(done.run)) == (len(timed) < 8) and done.run.passed


def test_many_repeats_of_one_size_leave_time_for_the_baseline(on_paper):
    done = on_paper(straggler, budget=230, repeats=20, rounds=1)
    assert done.timed == [8, 8, 8, 1] and done.took <= 230


def test_what_a_budget_left_out_is_named_and_can_be_resumed(on_paper):
    cut = on_paper(straggler, budget=200, out="run").run
    assert "within the budget of 3.3 min" in cut.series[0].points[1].reason
    whole = on_paper(straggler, budget="1h", out="run", resume=True)
    assert whole.run.complete and sorted(whole.timed) == [1, 1, 2, 2, 4, 4, 8, 8]


def test_each_resume_within_too_small_a_budget_adds_a_size(on_paper):
    on_paper(straggler, budget=1, out="run")
    assert [on_paper(straggler, out="run", resume=True).timed[-1] for _ in range(3)] == [1, 4, 2]


def test_a_wide_interval_is_not_called_steady(on_paper):
    done = on_paper(lambda _, earlier: [20.0 + 4 * earlier] + [1.0] * 7, repeats=2, rounds=1)
    assert "Not sure" in done.run.render() and "noisy" not in codes(done.run.series[0].points[-1])


def test_a_run_of_fixed_repeats_resumes_from_a_config_that_names_none(on_paper, tmp_path):
    on_paper(straggler, repeats=4, out="run")
    (tmp_path / "c.yaml").write_text("out: run")
    assert on_paper(straggler, config="c.yaml", resume=True).trials == 24


def test_a_dry_run_counts_the_trials_and_knows_no_time_at_first(cli, tmp_path):
    said = cli("sweep", "--workload", JOB, "--device", "cpu", "--dry-run", "--out", "new")
    assert "12 trials on CPU workers, and up to 36" in said.out and "is not known" in said.out
    plan = cli("sweep", "weak", "--device", "cpu", "--repeats", 4, "--dry-run", "--format", "json")
    assert [plan.json()[key] for key in ("trials", "most_trials", "seconds")] == [48, 48, None]
    assert not list(tmp_path.iterdir())
    assert cli("sweep", "--dry-run", "--price", "free").status == 2
    assert "--dry-run" in cli("sweep", "--price", 2).err


def test_a_dry_run_takes_times_only_from_runs_of_the_same_work(on_paper):
    took = on_paper(straggler).took
    plan = gpuscale.dry_run(JOB, device="cpu", price=4.5)
    assert plan.seconds == pytest.approx(took) and plan.most_seconds == pytest.approx(3 * took)
    assert plan.cost == pytest.approx(8 * 4.5 * took / 3600) and "Predicted from" in plan.render()
    for other in ({"threads": 2}, {"params": {"tasks": 9}}, {"workers": [1, 16]}):
        assert gpuscale.dry_run(JOB, device="cpu", **other).seconds is None


@pytest.mark.parametrize("name", ["5% noise", "10% noise", "2% noise, and 10% at the largest size"])
def test_stopping_early_keeps_the_intervals_coverage(name):
    assert simulate(EARLY, MACHINES[name], 600)[0] >= 0.935


def test_a_plain_interval_would_lose_that_coverage():
    assert simulate(EARLY, MACHINES["10% noise, at two sizes"], 600, pool=False)[0] < 0.935
