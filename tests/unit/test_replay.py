"""The replay, on graphs whose times can be worked out on paper."""

import math
from dataclasses import replace

import pytest

import gpuscale
from gpuscale.analysis.account import account
from gpuscale.analysis.replay import build_model, fit_capacities, replay
from gpuscale.analysis.replay.links import Link
from gpuscale.analysis.replay.what_if import WhatIf
from gpuscale.core.causes import causes_of
from gpuscale.report.predict import _knee
from tests.helpers import STORED_RUN
from tests.paper import Paper, in_turn


def model_of(paper, base=None):
    trace, base = paper.trace, (base or paper).trace
    return fit_capacities(build_model(trace, account(trace), base, account(base)))


@pytest.mark.parametrize(("workers", "seconds"), [(1, 16), (3, 6), (8, 2), (1024, 1)])
def test_even_tasks_run_in_waves(workers, seconds):
    assert replay(model_of(in_turn([1] * 16, 2)), workers).seconds == pytest.approx(seconds)


def test_cores_bound_computing_but_not_sleeping():
    computing = replace(model_of(in_turn([1] * 16, 2, cpu=1.0)), cores=2)
    sleeping = replace(model_of(in_turn([1] * 16, 2)), cores=2)
    assert [replay(m, 8).seconds for m in (computing, sleeping)] == pytest.approx([8, 2])


def test_storage_that_queued_at_two_workers_is_no_faster_at_eight():
    model = model_of(in_turn([2] * 32, 2, doing={"io": 10}), in_turn([1] * 32, 1, doing={"io": 10}))
    assert model.capacity["storage"] == pytest.approx(1, rel=0.05)
    assert replay(model, 8).seconds == pytest.approx(32, rel=0.05)


def test_promises():
    trace = in_turn([5, 1, 1, 1], 4).trace
    what_if = WhatIf(trace, account(trace))
    assert what_if.seconds_without(causes_of("straggler")) == pytest.approx(2, abs=0.3)
    assert what_if.seconds_without(causes_of("io")) == pytest.approx(5)


def test_removing_a_transfer_wins_only_what_it_did_not_overlap():
    paper = Paper(6, 2)
    source = paper.task(0, 0, 1, pinned=True, nbytes=4e6)
    paper.task(1, 0, 3, "other", pinned=True)
    paper.transfer(paper.task(1, 5, 6, "merge", [source], pinned=True), 1, 0, 1, 5, 4e6)
    what_if = WhatIf(paper.trace, account(paper.trace))
    assert what_if.seconds_without(causes_of("communication")) == pytest.approx(4, abs=0.02)


def exchange_of_small_results(seconds_each):
    """Worker 1 needs four results of worker 0."""
    paper = Paper(5 + 4 * seconds_each, 2)
    made = [paper.task(0, at, at + 1, pinned=True) for at in range(4)]
    end = 4 + 4 * seconds_each
    paper.transfer(paper.task(1, end, end + 1, "merge", made, pinned=True), 1, 0, 4, end, 4000)
    return paper


def test_small_transfers_show_a_cost_for_each_message_and_no_rate():
    link = model_of(exchange_of_small_results(0.5)).link
    assert link.bytes_per_second == link.shared_bytes_per_second == math.inf
    assert link.message_seconds == pytest.approx(0.5, abs=0.001)


def test_a_replay_far_slower_than_the_run_promises_only_the_account(monkeypatch):
    trace = exchange_of_small_results(0.5).trace
    monkeypatch.setattr("gpuscale.analysis.replay.fitting.fit_link", lambda _: Link(0, 0.1, 0.1))
    booked = account(trace)
    left = WhatIf(trace, booked).seconds_without(causes_of("communication"))
    assert left == pytest.approx(7 - booked.classes["communication"] / 2) == 5


def test_one_slow_size_is_no_knee():
    times = {1: 8, 2: 9, 4: 3, 8: 2}
    assert _knee(lambda workers: times.get(workers, 2), 1) == 8
    assert _knee(lambda workers: 1 / workers, 1) is None


def test_predictions_and_comparisons_are_frames_too():
    predicted = gpuscale.predict(STORED_RUN, [4, 8], without="sched").to_frame()
    assert predicted[["workers", "device"]].values.tolist() == [[4, "cpu"], [8, "cpu"]]
    assert set(gpuscale.compare(STORED_RUN, STORED_RUN).to_frame()["ratio"]) == {1}


def test_predict_labels_its_figures_and_finds_the_knee(cli):
    sizes = ("--workers", "4,8,1024", "--format", "json")
    (crowded,) = cli("predict", STORED_RUN, *sizes).json()["series"]
    assert crowded["points"][-1]["low"] > 2  # Even idle, a thousand workers overload two cores.
    (series,) = cli("predict", STORED_RUN, *sizes, "--cores", "1024").json()["series"]
    assert [point["workers"] for point in series["points"]] == [4, 8, 1024]
    for point in series["points"]:  # The straggler sleeps for 0.8 s.
        assert point["low"] < point["seconds"] < point["high"] and point["kind"] == "predicted"
        assert 0.8 < point["seconds"] < 1.1
    assert series["knee"] in (2, 4) and series["trusted"]
    text = cli("predict", STORED_RUN, "--without", "straggler", "--link", "1Gbit/s").out
    assert "Predicted, not measured, for CPU" in text and "cannot be seen" in " ".join(text.split())
    assert "125 MB/s" in text


@pytest.mark.parametrize(
    "flags", [("--workers", "2000"), ("--without", "luck"), ("--link", "fast")]
)
def test_predict_refuses_bad_requests(cli, flags):
    result = cli("predict", STORED_RUN, *flags)
    assert result.status == 2 and flags[1] in result.err
