"""What passes a gate, and how that is told."""

import subprocess
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from gpuscale.core.counts import Counts, counts_of, kernel_share
from gpuscale.report.trust import Judged
from gpuscale.studies.verify import gate
from gpuscale.studies.verify.bench import Trials
from gpuscale.studies.verify.judging import gated
from gpuscale.studies.verify.results import Rules
from tests.helpers import HOSTILE, ROOT, need_program, write
from tests.paper import Paper


@pytest.mark.parametrize(
    ("result", "ratio", "at_most", "same_work", "outcome"),
    [
        ("slower", 1.3, 1.4, False, "fail"),
        ("slower", 1.3, 1.4, True, "inconclusive"),
        ("slower", 1.07, 1.09, False, "pass"),
        ("slower", 1.08, 1.13, False, "inconclusive"),
        ("same", 1.0, 1.13, False, "inconclusive"),
        ("inconclusive", 1.3, None, False, "inconclusive"),
        ("inconclusive", 1.3, None, True, "pass"),
        ("faster", 0.5, 0.7, False, "pass"),
    ],
)
def test_a_time_passes_or_fails_only_if_that_is_sure(result, ratio, at_most, same_work, outcome):
    assert gate.of_time(Judged(result, ratio), at_most, 0.1, same_work) == outcome


def outcomes(before, after, *limits):
    old, new = ([Counts(tasks=9, bytes_shuffled=n) for n in side] for side in (before, after))
    found = list(gate.counts_gated(old, new, Rules(fail_over=limits).fail_over))
    return {each.name: each.outcome for each in found}, gate.is_settled(found)


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ([0, 0], [0, 0], "pass"),
        ([0, 0], [1, 1], "fail"),
        ([100, 100], [110, 110], "pass"),
        ([100, 100], [111, 111], "fail"),
        ([100, 120], [125, 125], "inconclusive"),
    ],
)
def test_a_count_fails_if_every_trial_is_over_its_limit(before, after, outcome):
    found, settled = outcomes(before, after, " Bytes-Shuffled = 10%")
    assert found == {"tasks": None, "bytes_shuffled": outcome}
    assert settled is (outcome != "inconclusive")


def test_a_count_that_was_asked_for_and_not_measured_does_not_pass():
    assert outcomes([1], [1], "counts=0%") == ({"tasks": "pass", "bytes_shuffled": "pass"}, True)
    found, settled = outcomes([1], [1], "kernel_launches=0%")
    assert found["kernel_launches"] == "inconclusive" and settled
    (unrecorded,) = gate.counts_gated([None], [None], {"counts": 0})
    assert unrecorded.outcome == "inconclusive"


def test_the_counts_of_a_gpu_come_from_its_records():
    paper = Paper(10, 2, each={"device_records": "cupti"})
    paper.task(0, 0, 9)
    paper.task(1, 0, 9, group="split-taskshuffle", nbytes=700)
    paper.task(1, 9, 10, nbytes=float("nan"))
    paper.record(0, "kernel", 0, 4), paper.record(1, "kernel", 0, 1)
    paper.record(0, "to-host", 4, 5, nbytes=30), paper.record(0, "on-device", 5, 6, nbytes=999)
    paper.reading(0, 1, 5000), paper.reading(1, 1, 6000)
    expected = {"bytes_shuffled": 700, "bytes_copied": 30, "kernel_launches": 2, "bytes_read": 0}
    assert counts_of(paper.trace) == Counts(tasks=2, peak_memory=6000, **expected)
    assert kernel_share(paper.trace) == 0.25
    assert counts_of(Paper(1, 1).trace).kernel_launches is kernel_share(Paper(1, 1).trace) is None


def test_a_comment_and_a_test_report_quote_no_data(cli):
    name = HOSTILE.replace("/", "") + ".py"
    forms = write("old.py", "print('salary', 500)"), write(name, "print('salary', 98765)")
    assert cli("verify", *forms, "-o", "result.xml").status == 1
    suite = ElementTree.parse("result.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("2", "1", "1")
    assert suite.find("testcase/failure/..").get("name") == "answer"
    comment = cli("verify", *forms, "--format", "markdown").out
    assert comment.startswith("**Fail: ") and "<img" not in comment
    assert "98765" not in comment + Path("result.xml").read_text()
    assert "98765" in cli("verify", *forms).out


@pytest.mark.parametrize("output", ["comment.md", "result.xml"])
def test_a_form_that_crashes_fails_the_gate_in_writing(cli, output):
    forms = write("old.py", "print(1)"), write("new.py", "raise ValueError('private')")
    result = cli("verify", *forms, "-o", output)
    assert result.status == 1 and "ValueError: private" in result.err
    assert "Fail: new.py did not run" in (text := Path(output).read_text())
    assert "private" not in text


@pytest.mark.slow
def test_the_example_workflow_is_valid():
    subprocess.run(
        [need_program("actionlint"), ROOT / "examples/pull-request-gate.yml"], check=True
    )


@pytest.mark.parametrize(("seconds", "outcome"), [([9.0, 9.1], "fail"), ([3.0, 5.5], None)])
def test_with_only_counts_named_a_sure_slowdown_still_fails(seconds, outcome):
    sides = {name: Trials(each, each) for name, each in (("old", [4.0, 4.1]), ("new", seconds))}
    bench = SimpleNamespace(of=sides.get, rules=Rules(fail_over="tasks=0%"), same_code=False)
    assert gated(bench, "old", "new")[0].outcome == outcome
