from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gpuscale.analysis.account import account
from gpuscale.analysis.results import CauseShare, GpuUsage
from gpuscale.analysis.stats import ratio_interval
from gpuscale.core.finding import Finding
from gpuscale.remedies import RunContext
from gpuscale.report.compare import compare
from gpuscale.report.explain import explain
from gpuscale.report.loss import Loss
from gpuscale.report.verdict import bottleneck, leading_causes, scaling_verdict
from gpuscale.run.store.runs import open_run
from tests.helpers import STORED_RUN, codes
from tests.paper import Paper, in_turn


def lost(efficiency=0.5, **causes):
    return Loss(sum(causes.values()), efficiency, 1, causes, pd.DataFrame())


UNSOUND = [Finding(code="x", message="Clocks.", severity="unsound")]


@pytest.mark.parametrize(
    ("median", "others", "findings", "verdict"),
    [
        (lost(0.9, storage=1), [], UNSOUND, "unknown"),
        (lost(0.8, storage=1), [], [], "none"),
        (lost(storage=1), [lost(storage=0.1), lost(storage=4)], [], "unknown"),
        (lost(storage=1, unexplained=2), [], [], "unknown"),
        (lost(storage=1, transfer=0.9), [], [], "mixed"),
        (lost(storage=2, transfer=1), [lost(storage=1, transfer=2)], [], "mixed"),
        (lost(storage=3, transfer=2), [lost(storage=5, transfer=1)], [], "io"),
        (lost(storage=2, transfer=1), [lost(storage=2.1, transfer=1)], [], "io"),
    ],
)
def test_the_first_rule_that_holds_decides(median, others, findings, verdict):
    assert scaling_verdict(median, [median, *others], 0, findings)[0] == verdict


@pytest.mark.parametrize("disturbance", [9, 30])
def test_one_disturbed_repeat_of_three_leaves_the_verdict(disturbance):
    median, quick = lost(dispatch=8.48, core_wait=1.11), lost(dispatch=8.3, core_wait=1)
    repeats = [quick, median, lost(dispatch=8.5, core_wait=disturbance)]
    assert scaling_verdict(median, repeats, 0, []) == (
        "scheduling",
        "Of 9.59 s lost, 8.48 s went to scheduling.",
    )


def test_repeats_that_disagree_are_the_reason_given_and_not_unequal_seconds():
    median = lost(dispatch=8, core_wait=1)
    repeats = [lost(dispatch=1, core_wait=7.9), median, lost(dispatch=1, core_wait=8.1)]
    assert scaling_verdict(median, repeats, 0, []) == (
        "mixed",
        "The repeats disagree on whether more of the 9.00 s lost went to scheduling or to contention.",
    )


@pytest.mark.parametrize(
    ("loss", "begins"),
    [
        (lost(dispatch=1.8, storage=-0.59), "1.80 s went to scheduling."),
        (
            lost(dispatch=0.95, transfer=0.85, storage=-0.59),
            "The losses to scheduling (0.95 s) and communication (0.85 s) cannot be told apart.",
        ),
    ],
)
def test_a_class_that_lost_more_than_the_job_says_what_was_gained(loss, begins):
    assert scaling_verdict(loss, [loss], 0, [])[1] == (
        f"{begins} The other classes gained 0.59 s, above all I/O, so 1.21 s was lost in all."
    )


def test_a_cause_larger_than_its_class_says_what_offsets_it():
    causes = [
        CauseShare(cause=cause, kind="contention", seconds=seconds, groups={})
        for cause, seconds in (("core_wait", 3), ("slowdown", -1))
    ]
    assert leading_causes(causes, 0.1) == (
        "3.00 s (contention): waiting for a CPU core; 1.00 s was gained elsewhere in that class.",
    )


@pytest.mark.parametrize(("seconds", "end"), [(2, ""), (2.5, ", less 0.50 s gained in others")])
def test_a_task_group_larger_than_its_cause_says_what_offsets_it(seconds, end):
    share = CauseShare(cause="core_wait", kind="contention", seconds=2, groups={"sum": seconds})
    assert leading_causes([share], 0.1)[0].endswith(f"tasks: 'sum' {seconds:.2f} s{end}.")


def test_full_utilisation_alone_does_not_make_a_kernel_the_bottleneck():
    full = GpuUsage(**dict.fromkeys(GpuUsage.model_fields) | {"utilization": 1.0})
    reading = account(in_turn([1], 1, doing={"io": 8, "compute": 2}).trace)
    computing = account(in_turn([1], 1).trace)
    assert bottleneck(reading, full) == "storage"
    assert bottleneck(computing, full) == "kernel"
    assert bottleneck(computing, None) == "blocked"
    assert bottleneck(account(in_turn([1], 1, cpu=1.0).trace), None) == "cpu"


@pytest.mark.parametrize(
    ("nbytes", "words"), [(100, "does not save"), (100_000, "faster link"), (10**8, "over NVLink")]
)
def test_advice_on_transfers_follows_their_size(nbytes, words):
    paper = Paper(5, 2)
    paper.transfer(paper.task(1, 4, 5, after=[paper.task(0, 0, 1)]), 1, 0, 1, 4, nbytes)
    assert words in explain(paper.trace, RunContext(nvlink_present=True)).advice.text


@pytest.mark.parametrize(
    ("cores", "threads", "loop_cpu", "helper_cpu", "words", "setting"),
    [
        (2, 1, 0, 5, "keep 2 cores 90% busy. Use a machine with more", None),
        (2, 1, 5, 0, "keep 2 cores 90% busy. Use a machine with more", None),
        (2, 2, 0, 5, "keep 2 cores 90% busy. Use a machine with more", None),
        (8, 2, 0, 5, "2 threads of each worker compete", "threads"),
        (1, 1, 0, 0, "2 workers share 1 core.", None),
        (8, 1, 0, 5, None, None),
        (None, 1, 0, 5, None, None),
    ],
)
def test_only_more_cores_cure_cores_that_the_job_fills(
    cores, threads, loop_cpu, helper_cpu, words, setting
):
    paper = Paper(10, 2, threads, cores=cores)
    for worker in range(2):
        for _ in range(threads):
            paper.task(worker, 0, 10, cpu=4 / threads, core_wait=10 - 4 / threads)
        paper.rows["load"].append((worker, 10, loop_cpu, 0, helper_cpu, 0))
    advice = explain(paper.trace).advice
    assert (words in advice.text and advice.setting == setting) if words else advice is None


def test_a_compute_in_a_loop_is_told_to_submit_together():
    paper = Paper(13, 2)
    for step in range(12):
        paper.task(0, step + 0.1, step + 1, submitted=step + 0.05)
    text = explain(paper.trace).advice.text
    assert text.startswith("12 computations ran one after another, each 1 task wide. Submit them")


@pytest.mark.parametrize("last", [(0, 8, 9), (1, 6, 7)], ids=["kept", "stolen"])
def test_a_task_queued_behind_a_straggler_is_the_stragglers_doing(last):
    paper = Paper(max(8, last[2]), 2)
    for run in ((0, 0, 8), (1, 0, 1), (1, 1, 2), (1, 2, 3), last):
        paper.task(*run)
    causes = account(paper.trace).causes
    assert causes["imbalance"] == causes["dispatch"] == 0
    assert explain(paper.trace).advice.cause == "straggler"


def timed_as(seconds):
    run = open_run(STORED_RUN)
    like = next(trial for trial in run.trials.values() if trial.kind == "timed")
    trials = dict.fromkeys(range(len(seconds)), like)
    return replace(run, trials=trials, trace=lambda n: in_turn([seconds[n]], like.workers).trace)


@pytest.mark.parametrize(
    ("after", "result", "warnings"),
    [
        ([1, 1.01, 1, 1.01], "same", set()),
        ([0.9, 1.9, 1, 2], "inconclusive", {"imprecise"}),
        ([2, 2.01, 2, 2.01], "slower", {"nothing_changed"}),
    ],
)
def test_a_comparison_says_what_it_cannot_tell(after, result, warnings):
    compared = compare(timed_as([1, 1.01, 1, 1.01]), timed_as(after))
    assert (compared.series[0].points[0].result, codes(compared)) == (result, warnings)


def test_the_interval_covers_the_true_ratio_and_catches_a_slowdown():
    pairs = np.random.default_rng(0).lognormal(0, 0.08, (400, 2, 5))
    false_alarms = [not low <= 1 <= high for low, high in (ratio_interval(*p, 0.99) for p in pairs)]
    caught = [ratio_interval(1.5 * a, b, 0.99)[0] > 1 for a, b in pairs]
    assert np.mean(false_alarms) <= 0.02
    assert np.mean(caught) >= 0.9
    assert ratio_interval([1], [1, 2], 0.99) is None
