"""Faults on real processes: nothing finished is lost, and nothing is left running."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

import gpuscale
from gpuscale.run.store.runs import open_run
from tests.helpers import GPUSCALE, JOBS, STORED_RUN, execute, need_namespaces, wait_until

pytestmark = pytest.mark.slow

FLAGS = "--device cpu --workers 1,2 --repeats 2 --rounds 1 --warmup 0 --out run"


def test_a_job_that_raises_fails_its_point_with_its_traceback(sweep):
    run = sweep("raises_at_two", workers=[1, 2, 3], repeats=2, rounds=2)
    one, two, three = run.series[0].points
    assert (one.status, two.status, three.status) == ("ok", "failed", "ok") and not run.passed
    assert "ZeroDivisionError" in two.reason and "return 0 / by" in two.traceback
    assert two.seconds is None and run.complete


@pytest.mark.parametrize(
    ("job", "settings", "status", "words"),
    [
        ("hangs_at_one", {"timeout": 3}, "timeout", "time.sleep(seconds)"),
        ("kills_its_worker_at_one", {}, "failed", "worker died"),
        ("kills_the_client_at_one", {}, "failed", "SIGKILL"),
        ("out_of_memory_at_one", {"memory_limit": "500MB"}, "failed", "ran out of memory"),
    ],
)
def test_the_sweep_goes_on_after(sweep, monkeypatch, job, settings, status, words):
    monkeypatch.setattr("gpuscale.run.sweep.trials.GRACE_SECONDS", 3)
    one, two = sweep(job, **settings).series[0].points
    assert one.status == status and words in f"{one.reason} {one.traceback}"
    assert (two.status, two.efficiency) == ("ok", 1)


@pytest.mark.parametrize(
    ("job", "grace", "frozen", "words"),
    [
        ("holds_the_gil_at_one", 3, "the client", "hung"),
        # The driver first spends 3 s asking the frozen worker for its tasks.
        ("freezes_its_worker_at_one", 5, "a worker", "timeout of 3 s"),
    ],
)
def test_a_frozen_process_times_out_and_shows_its_stack(
    sweep, monkeypatch, job, grace, frozen, words
):
    monkeypatch.setattr("gpuscale.run.sweep.trials.GRACE_SECONDS", grace)
    run = sweep(job, timeout=3)
    one, two = run.series[0].points
    assert (one.status, two.status, two.efficiency) == ("timeout", "ok", 1) and words in one.reason
    _, *processes = (run.path / "cluster.log").read_text().split("Stacks of ")
    (culprit,) = [text for text in processes if " in freeze\n" in text]
    assert len(processes) == 2 and culprit.startswith(frozen)


def test_a_profiler_freezes_no_process_of_a_sweep(sweep):
    run = sweep("profiles_everywhere", workers=1, time_unsynced=True, timeout=20)
    assert [trial.status for trial in open_run(run.path).trials.values()] == ["ok", "ok"]


def test_a_trial_that_outlived_a_worker_is_not_clean(sweep):
    (point,) = sweep("survives_a_death", workers=2).series[0].points
    assert point.status == "failed" and "died" in point.reason


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name
)
def test_an_interrupted_sweep_keeps_its_trials_and_resumes(cli, tmp_path, number):
    temporary = Path(tempfile.mkdtemp())  # Short, since it will hold a socket.
    job = tmp_path / "job.py"
    job.write_text(
        JOBS.read_text() + "\ndef run(workers):\n"
        "    stuck = workers == 2 and not os.path.exists('go')\n"
        "    return task(lambda: nap(600, open('stuck', 'w'))) if stuck else task(nap, 0)\n"
    )
    command = ["sweep", "--workload", "job.py:run", *FLAGS.split()]
    env = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen([*GPUSCALE, *command], stderr=subprocess.DEVNULL, env=env) as process:
        try:
            wait_until((tmp_path / "stuck").exists)
            family = psutil.Process(process.pid).children(recursive=True)
            if number == signal.SIGINT:
                assert "Another sweep" in cli(*command, "--resume").err
        finally:
            process.send_signal(number)
    assert process.returncode == (-9 if number == signal.SIGKILL else 130)
    assert len(family) >= 4
    wait_until(lambda: not any(map(alive, family)), 10)
    assert [path for path in temporary.rglob("*") if "scratch-space" not in str(path)] == []
    shutil.rmtree(temporary)
    if number != signal.SIGKILL:
        assert "in nap\n" in (tmp_path / "run/cluster.log").read_text()

    partial, kept = gpuscale.load("run"), open_run("run").trials
    assert [p.status for p in partial.series[0].points] == [
        "ok",
        "skipped",
    ] and not partial.complete
    (tmp_path / "go").touch()
    if number == signal.SIGTERM:
        assert "repeats was 2, now 4" in cli(*command, "--resume", "--repeats", 4).err
        job.write_text((original := job.read_text()) + "# edited")
        assert "the code of the job" in cli(*command, "--resume").err
        job.write_text(original)
    assert cli("sweep", "--resume", "--out", "run").status == 0
    trials = open_run("run").trials
    assert kept.items() <= trials.items()
    finished = [trial.workers for trial in trials.values() if trial.kind != "interrupted"]
    assert finished == [1, 1, 2, 2]


def test_resume_refuses_other_data(sweep, cli, tmp_path):
    (data := tmp_path / "data.csv").write_text("1")
    run = sweep("even", data=str(data), workers=1)
    data.write_text("2")
    unpinned = cli("sweep", "--data", data)
    assert unpinned.status == 1 and "snapshot pin" in unpinned.err
    assert cli("snapshot", "pin", data).status == 0
    refused = cli("sweep", "--resume", "--out", run.path)
    assert refused.status == 2 and "the data of" in refused.err


def test_a_full_disk_loses_no_finished_trial(tmp_path):
    need_namespaces()
    (tmp_path / "run").mkdir()
    script = 'mount -t tmpfs -o size=150k none run; "$@"; echo $?; cp -r run kept'
    command = [*GPUSCALE, "sweep", "--workload", f"{JOBS}:even", *FLAGS.split(), "--repeats", "30"]
    result = execute(["unshare", "-m", "sh", "-c", script, "sh", *command])
    assert result.stdout.strip() == "1" and "No space left" in result.stderr
    assert "Traceback" not in result.stderr
    point = json.loads(gpuscale.load("kept").render("json"))["series"][0]["points"][0]
    assert len(point["trial_seconds"]) == result.stderr.count(": timed") > 0


def test_a_run_is_never_overwritten(cli, tmp_path):
    shutil.copytree(STORED_RUN, "run")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/notes.txt").touch()
    before = sorted(tmp_path.rglob("*"))
    assert [cli("sweep", "--out", folder).status for folder in ("run", "other")] == [2, 2]
    assert sorted(tmp_path.rglob("*")) == before


def test_workloads_that_share_a_cluster_stop_waiting_after_two_hangs(sweep):
    names = ("hangs_at_one", "freezes_its_worker_at_one", "even")
    run = sweep(workload=[f"{JOBS}:{name}" for name in names], timeout=2, share_clusters=True)
    statuses = [[point.status for point in series.points] for series in run.series]
    assert statuses == [["timeout", "ok"], ["timeout", "ok"], ["failed", "ok"]]
    assert "before it hung" in run.series[2].points[0].reason


def test_a_performance_report_that_cannot_be_written_loses_no_timing(sweep):
    run = sweep("blocks_dasks_report", workers=1, performance_report=True)
    assert run.passed and run.series[0].points[0].seconds > 0.05
    assert "report was not saved; the timings are kept" in (run.path / "cluster.log").read_text()
