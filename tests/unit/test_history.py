"""`history`, on series of times and on runs that are worked out on paper."""

import json
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

import gpuscale
from benchmarks.history.__main__ import RECORDED, score
from gpuscale.analysis.change_points import changes_in
from gpuscale.privacy.bare_source import source_fingerprint
from gpuscale.run.store.single import store_once
from tests.helpers import GPUSCALE, HOSTILE, STORED_RUN, execute, write
from tests.paper import in_turn

GROWING, WEEKS = 1.1 ** np.arange(12), np.tile([1, 1, 1, 1, 1, 0.4, 0.4], 5)
JUMPING = np.array([1] * 7 + [3] * 5)


def noisy(levels):
    return list(np.array(levels) * np.exp(np.random.default_rng(0).normal(0, 0.015, len(levels))))


@pytest.mark.parametrize(
    ("levels", "sizes", "steps", "odd"),
    [
        ([1] * 10, None, [], []),
        ([1] * 6 + [1.2] * 4, None, [6], []),
        ([1] * 10 + [1.5] * 4 + [1] * 9, None, [10, 14], []),
        ([1] * 5 + [3] + [1] * 4, None, [], [5]),
        ([1] * 5 + [2, 2] + [1] * 5, None, [], [5, 6]),
        ([2] + [1] * 9, None, [], [0]),
        ([1] * 9 + [2], None, [], [9]),
        ([1] * 8 + [2, 2], None, [8], []),
        ([1] * 5 + [3, 1] + [1.3] * 7, None, [7], [5]),
        (GROWING, GROWING, [], []),
        (GROWING + 1, GROWING, [], []),
        (GROWING * ([1] * 7 + [1.3] * 5), GROWING, [7], []),
        (WEEKS, WEEKS, [], []),
        (WEEKS * ([1] * 17 + [1.25] * 18), WEEKS, [17], []),
        (JUMPING, JUMPING, [7], []),
        ([1] * 12, JUMPING, [], []),
    ],
)
def test_steps_are_told_from_bad_nights_and_from_growth(levels, sizes, steps, odd):
    found = changes_in(noisy(levels), None if sizes is None else list(sizes))
    assert [(each.kind, each.at) for each in found.shifts] == [("step", at) for at in steps]
    assert list(found.odd) == odd


def test_a_slow_creep_is_one_drift_and_no_staircase():
    (drift,) = changes_in(noisy(1.01 ** np.arange(60))).shifts
    assert drift.kind == "drift" and drift.ratio == pytest.approx(1.8, rel=0.05)


def test_a_small_step_counts_only_where_the_job_was_altered():
    seconds = noisy([1] * 10 + [1.125] * 10)
    assert not changes_in(seconds).shifts
    assert [each.at for each in changes_in(seconds, altered=lambda at: at == 10).shifts] == [10]


def test_a_night_that_could_be_on_either_side_widens_the_range():
    (step,) = changes_in(noisy([1] * 6 + [2, 1] + [2] * 6)).shifts
    assert (step.earliest, step.latest) == (6, 8)


def test_the_score_on_recorded_noise_does_not_fall():
    total = score(json.loads(RECORDED.read_text())).values()
    assert sum(each["right"] for each in total) >= 44 and sum(each["alarms"] for each in total) <= 1


def store(name, seconds, job="etl.py", tasks=4, **more):
    trace = in_turn([seconds / tasks] * tasks, 1).trace
    return store_once(Path("nights", name), trace, job, **more)


@pytest.fixture
def nights():
    """Their names are not padded, and they may all be of one second."""
    for night in range(1, 13):
        store(f"night{night}", 2 + (night >= 8), tasks=4 + 2 * (night >= 8))
        Path(f"nights/night{night}/packages.txt").write_text(f"polars==1.{int(night >= 8)}\n")


def test_it_opens_with_the_night_and_what_else_differed(nights, cli):
    found = cli("history", "nights", "--format", "json", "--price", "1800").json()
    assert [each["name"] for each in found["runs"]] == [f"night{n}" for n in range(1, 13)]
    assert (found["runs"][0]["seconds"], found["runs"][0]["cost"]) == (2, 1)
    (change,) = found["changes"]
    assert (change["run"], change["ratio"], change["line"]) == ("night8", pytest.approx(1.5), None)
    assert change["differences"] == {"tasks": [4, 6], "package.polars": ["1.0", "1.1"]}
    text = cli("history", "nights").out
    assert text.startswith("Since night8, 'etl.py' takes ") and "polars (1.0 to 1.1)" in text


def test_the_latest_run_is_the_first_news(nights):
    store("night13", 9, tasks=6)
    assert str(gpuscale.history("nights")).startswith("The latest run, night13, took 3.0 times")
    store("night14", 0.1, failure=("It broke.", None))
    found = gpuscale.history("nights")
    assert str(found).startswith("The latest run, night14, failed.")
    assert found.runs[-1].seconds is None and len(found.changes) == 1


def test_other_jobs_and_damaged_runs_are_left_out_and_named(nights):
    store("other", 50, job="elsewhere/load.py")
    Path("nights/night3/trials/000000/trial.json").write_text("{")
    found = gpuscale.history("nights", workload="etl.py")
    assert len(found.runs) == 11 and [each.run for each in found.changes] == ["night8"]
    assert "'load.py'" in found.warnings[0] and "night3" in found.warnings[1]
    assert found.findings[1].code == "unreadable_runs"
    latest = gpuscale.history("nights")
    assert latest.workload == "load.py" and latest.noise is None and "too few" in str(latest)


def test_the_page_links_to_the_runs_from_where_it_is_saved(nights):
    store(HOSTILE.replace("/", ""), 3, tasks=6)
    Path("nights/night8/report.html").touch()
    gpuscale.history("nights").save("pages/history.html")
    page = Path("pages/history.html").read_text()
    links = {unquote(each) for each in re.findall('<a href="([^"]+)"', page)}
    assert len(links) == 13 and all(Path("pages", each).exists() for each in links)
    assert "./../nights/night8/report.html" in links and "<img" not in page


def test_the_sweeps_of_an_earlier_release_have_a_history():
    for night in range(5):
        shutil.copytree(STORED_RUN, f"artifacts/{night}/run")
    found, point = gpuscale.history("artifacts"), gpuscale.load(STORED_RUN).series[0].points[-1]
    assert str(found).startswith("No lasting change") and len(found.to_frame()) == 5
    assert (found.runs[0].seconds, found.runs[0].counts.tasks) == (point.seconds, point.tasks)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("nowhere", "nowhere is not a folder"),
        ("nights/one", "is one run"),
        ("nights/one/trials", "holds no run"),
        ("nights --workload load.py", "There are runs of etl.py"),
        ("nights --price free", "price is 'free'"),
    ],
)
def test_bad_input_is_refused(cli, words, said):
    store("one", 1)
    result = cli("history", *words.split())
    assert result.status == 2 and said in result.err


def test_another_machines_key_is_no_change_of_code(monkeypatch, tmp_path):
    for night in range(8):
        monkeypatch.setenv("GPUSCALE_CACHE", str(tmp_path / f"cache{night}"))
        store(
            str(night), 2 + (night >= 5), facts={"code": {"etl.py": source_fingerprint(b"a = 'b'")}}
        )
    (change,) = gpuscale.history("nights").changes
    assert (change.differences, change.strings_compared) == ({}, False)


def test_a_night_that_fails_before_it_has_a_cluster_is_seen_and_can_be_tried_again():
    store("1", 2)
    script = write("etl.py", "import sys\nraise OSError('No login for ' + sys.argv[2])")
    command = [*GPUSCALE, "run", "--out", "nights/2", script, "--password", "summer2024"]
    assert [execute(command).returncode for _ in range(2)] == [1, 1]
    said = str(gpuscale.history("nights"))
    assert said.startswith("The latest run, 2, failed.\nOSError: No login for <redacted>")
    store("2", 2)
    assert [each.status for each in gpuscale.history("nights").runs] == ["ok", "ok"]
