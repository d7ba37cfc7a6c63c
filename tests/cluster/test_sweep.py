"""The protocol, and users' jobs, on real clusters."""

import json
import socket

import pytest

import gpuscale
from gpuscale.capture.probes.threads import usable_cores
from gpuscale.run.store.runs import open_run
from tests.helpers import GPUSCALE, JOBS, STORED_RUN, codes, execute

JOB = """
from dataclasses import dataclass
import dask

@dataclass
class Box:
    value: int

def fill(number):
    import helper
    print("noise from a task")
    return Box(helper.double(number))

def run(client, workers, device, size, api_token=None):
    print("noise from the job")
    assert len(client.nthreads()) == workers and device == "cpu"
    return {"total": dask.delayed(sum)([dask.delayed(fill)(n).value for n in range(size)])}
"""


def test_a_job_file_is_swept_from_anywhere(tmp_path):
    (folder := tmp_path / "my jobs").mkdir()
    (folder / "job.py").write_text(JOB)
    (folder / "helper.py").write_text("def double(n): return 2 * n")
    (folder / "c.yaml").write_text("workload: job.py:run\nworkers: [1, 64]\nparams: {size: 4}")
    flags = "--workers 1,2 --repeats 2 --warmup 0 --device cpu --transport tcp,nvlink --out run"
    with socket.create_server(("127.0.0.1", 0)) as busy:
        more = ["--set", f"dashboard=127.0.0.1:{busy.getsockname()[1]}", "--format", "json"]
        more += ["--param", "api_token=hunter2", "--set", "criteria.max_spread=1e-9"]
        result = execute([*GPUSCALE, "sweep", folder / "c.yaml", *flags.split(), *more])
    assert result.returncode == 1, result.stderr  # The criterion, and nothing else.
    tcp, nvlink = json.loads(result.stdout)["series"]
    assert [(p["workers"], p["status"]) for p in tcp["points"]] == [(1, "ok"), (2, "ok")]
    assert {(p["status"], p["seconds"], p["loss"]["io"]) for p in nvlink["points"]} == {
        ("skipped", None, None)
    }
    assert "Dashboard: http://127.0.0.1:" in result.stderr
    trials = open_run("run").trials.values()
    assert [(t.workers, t.round) for t in trials] == [(1, 0), (2, 0), (2, 1), (1, 1)]
    assert tcp["same_answer"] is True
    assert "noise from a task" in (tmp_path / "run/cluster.log").read_text()
    files = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {"", ".json", ".parquet", ".html", ".log", ".txt"}
    assert not any(b"hunter2" in path.read_bytes() for path in files)


@pytest.mark.parametrize("name", ["json.py", "job.v2.py"])
@pytest.mark.slow
def test_a_job_file_may_have_an_awkward_name(sweep, tmp_path, name):
    (tmp_path / name).write_text(
        "import dask\ndef one(): return 1\ndef run(): return dask.delayed(one)()"
    )
    assert sweep(workload=f"{name}:run", workers=1).passed


def test_a_function_is_swept():
    def job(client):
        return client.submit(lambda: 7, pure=False)

    run = gpuscale.sweep(job, device="cpu", workers=1, repeats=1, warmup=0, progress=False)
    assert run.to_frame()[["workload", "status"]].values.tolist() == [["job", "ok"]]


@pytest.mark.dask
@pytest.mark.slow
def test_no_trial_reuses_results_and_extras_are_kept_apart(sweep):
    run = sweep(
        "keeps_its_futures",
        workers=1,
        repeats=2,
        warmup=1,
        time_unsynced=True,
        performance_report=True,
    )
    stored, (point,) = open_run(run.path), run.series[0].points
    recorded = [n for n, trial in stored.trials.items() if trial.kind != "unsynced"]
    assert [len(stored.trace(number)["tasks"]) for number in recorded] == [1, 1, 1]
    assert len(point.trial_seconds) == 2 and point.cold_seconds == stored.trials[0].seconds
    assert point.unsynced_seconds > 0.05
    assert gpuscale.explain(next(run.path.glob("dask-reports/*.html"))).tasks == 1


@pytest.mark.slow
def test_a_baseline_gives_its_times_and_tune_changes_a_built_ins_reading(sweep, tmp_path):
    (tmp_path / "r.yaml").write_text("rows: 400\nfiles: 4")
    scan = {"workload": "scan", "dataset": "r.yaml", "workers": 1}
    before = sweep(**scan)
    gated = sweep(**scan, criteria={"max_slowdown": 2, "baseline": str(before.path)})
    (plan,) = open_run(gated.path).info.series[0].points
    assert plan.baseline_seconds == before.series[0].points[0].trial_seconds
    assert [each.name for each in gated.criteria] == ["max_slowdown", "same_answer"]
    gpuscale.tune(before, {"files_per_partition": 4}, repeats=1, out="tuned", progress=False)
    old, new = (gpuscale.load(f"tuned/{side}").series[0].points[0] for side in ("before", "after"))
    assert new.tasks < old.tasks


def test_a_job_that_runs_no_task_fails(sweep):
    (point,) = sweep("no_tasks", workers=1).series[0].points
    assert point.status == "failed" and "ran no task" in point.reason


@pytest.mark.dask
@pytest.mark.slow
def test_a_job_that_starts_its_own_cluster_fails(sweep):
    (point,) = sweep("with_its_own_cluster", workers=1).series[0].points
    assert point.status == "failed" and "a cluster of its own" in point.reason


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sweep", "job.py:run"], "--workload job.py:run"),
        (["sweep", "job.py"], "--workload job.py:FUNCTION"),
        (["sweep", "--workers", 1, 2], "commas"),
        (["sweep", "--workers", 1, 2, 4], "commas"),
        (["report", STORED_RUN, "-o", "r.pdf"], "r.pdf names no format"),
        (["report", STORED_RUN.parent], f"Give {STORED_RUN}."),
        (["report", STORED_RUN / "trials"], f"Give {STORED_RUN}."),
        (["predict", STORED_RUN, "--workload", "sort"], "It has: jobs.py:straggler"),
    ],
)
def test_a_wrong_guess_is_told_the_right_one(cli, arguments, words):
    result = cli(*arguments)
    assert result.status == 2 and words in result.err


@pytest.mark.slow
def test_a_different_answer_is_a_warning_for_a_users_job(sweep):
    one, two = sweep("answers_with_its_size").series[0].points
    assert "answer_differs" in codes(two) - codes(one) and two.status == "ok"
    assert "one_repeat" in codes(two)


@pytest.mark.dask
def test_everything_listens_on_loopback(sweep, tmp_path):
    assert sweep("listening_addresses", workers=2, params={"report": str(tmp_path / "out")}).passed
    assert set((tmp_path / "out").read_text().split()) == {"127.0.0.1"}


@pytest.mark.slow
def test_forked_workers_draw_different_random_numbers(sweep, tmp_path):
    assert sweep("draws", workers=2, params={"report": str(tmp_path / "out")}).passed
    assert len(set((tmp_path / "out").read_text().split())) == 2


@pytest.mark.slow
def test_threads_are_slots(sweep):
    point = sweep("even", threads=3, params={"tasks": 6, "seconds": 0.3}).series[0].points[-1]
    assert point.slots == 6 and sum(point.account.values()) == pytest.approx(6 * point.seconds)
    assert point.account["useful"] + point.account["contention"] > 1.79


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--workload grupby", "did you mean 'groupby'"),
        ("--workload missing.py:run", "no job file"),
        (f"--workload {JOBS}", "Name the function"),
        (f"--workload {JOBS}:evn", "defines: nap"),
        (f"--workload {JOBS}:even --param task=3", "Did you mean 'tasks'"),
        (f"--workload {JOBS}:one_volume", "Give --data"),
        ("--workers 0", "workers is '0'"),
        ("--timeout soon", "timeout is 'soon'"),
        ("--device cpu --transport nvlink", "CPU workers"),
        ("--data nowhere", "no files at"),
        ("--resume", "needs --out"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(cli, tmp_path, flags, words):
    result = cli("sweep", *flags.split())
    assert result.status == 2 and words in result.err
    assert not list(tmp_path.iterdir())


def test_missing_gpu_or_ucx_is_named(cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("gpuscale.run.preflight.devices.find_spec", lambda name: None)
    gpu, ucx = cli("sweep", "--device", "gpu"), cli("sweep", "--transport", "ucx")
    assert (gpu.status, ucx.status) == (2, 2)
    assert "no GPU was found" in gpu.err and "cu12 or cu13" in ucx.err


def test_a_cgroup_quota_above_the_process_caps_its_cores(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "member").write_text("0::/a/b\n")
    (tmp_path / "a/b/cpu.max").write_text("max 100000")
    (tmp_path / "a/cpu.max").write_text("50000 100000")
    assert usable_cores(str(tmp_path), str(tmp_path / "member")) == 0.5


@pytest.mark.slow
def test_cpu_workers_see_no_gpu(sweep, tmp_path):
    (tmp_path / "sees.py").write_text(
        "import os\n"
        "def run(client):\n"
        "    assert client.submit(os.getenv, 'CUDA_VISIBLE_DEVICES').result() == ''\n"
    )
    assert sweep(workload="sees.py:run", workers=1).passed


@pytest.mark.slow
@pytest.mark.own_driver
def test_verbose_shows_the_logs_of_the_driver_and_the_workers(cli, tmp_path):
    (tmp_path / "talks.py").write_text(
        "def run(client):\n"
        "    print('from the driver \\x1b[2J')\n"
        "    client.submit(print, 'from a worker: s3://me:hunter2@bucket', pure=False).result()\n"
    )
    flags = "--workload talks.py:run --device cpu --workers 1 --repeats 1 --warmup 0 --format json"
    result = cli("sweep", *flags.split(), "--verbose")
    assert result.json()["complete"] and "\x1b" not in result.err and "hunter2" not in result.err
    for words in ("from the driver", "from a worker", "scheduler - INFO", "worker - INFO"):
        assert words in result.err
