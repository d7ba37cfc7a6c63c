"""Clusters that gpuscale did not define."""

import json
import os
import re
import sys
from pathlib import Path

import dask
import pytest

import gpuscale
from gpuscale import InputError
from gpuscale.capture.recording.clocks import measure_offsets
from gpuscale.run.clusters.foreign import scheduler_options
from gpuscale.run.store.runs import open_run
from tests.helpers import ROOT, STORED_RUN, codes, execute, need_namespaces, need_program

pytestmark = pytest.mark.slow

PRIVATE = [
    "unshare",
    "--net",
    "--mount",
    "--uts",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]


def test_a_cluster_class_from_the_config(sweep):
    options = {"n_workers": 0, "threads_per_worker": 2, "host": "127.0.0.1"}
    run = sweep(
        "even", workers=2, cluster={"class": "distributed.LocalCluster", "options": options}
    )
    assert run.series[0].points[0].slots == 4 and "foreign_cluster" in codes(run)


def run_example(name):
    """Runs one of the manual's examples on hosts of its own. Returns each command's result."""
    need_namespaces()
    # Slurm waits until a job's processes are reaped, which the shell does as process 1.
    command = [
        "bash",
        "-c",
        '"$@"; exit $?',
        "-",
        sys.executable,
        "-m",
        "tests.example_hosts",
        name,
    ]
    result = execute([*PRIVATE, *command], env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(Path("seen.json").read_text())


def unreliable(series):
    findings = (each for point in series["points"] for each in point["findings"])
    return {each["code"] for each in findings if each["severity"] == "unsound"}


def slots(seen):
    assert seen["status"] == 0, seen["error"]
    (series,) = json.loads(seen["report"])["series"]
    assert not unreliable(series)
    return {point["workers"]: point["slots"] or point["reason"] for point in series["points"]}


def test_dask_jobqueues_local_cluster_is_swept_and_listens_on_loopback(tmp_path):
    (seen,) = run_example("jobqueue")
    assert slots(seen) == {1: 1, 2: 2}
    assert set((tmp_path / "listening.log").read_text().split()) == {"127.0.0.1"}


def test_an_ssh_cluster_skips_the_sizes_that_it_cannot_reach():
    need_program("sshd")
    (seen,) = run_example("ssh")
    assert slots(seen) == {1: 1, 2: 2, 4: "The cluster has only 2 workers."}


def test_a_slurm_cluster_is_swept_on_the_gpus_that_it_grants(tmp_path):
    need_program("slurmctld")
    (seen,) = run_example("slurm")
    assert slots(seen) == {1: 1, 2: 2}
    assert (tmp_path / "granted.log").read_text().split() == ["0", "1"]
    (series,) = json.loads(seen["report"])["series"]
    assert series["device"] == "gpu" and "never used a GPU" in series["points"][0]["warnings"][0]


def test_slurm_runs_the_job_files_that_plan_writes(tmp_path):
    need_program("slurmctld")
    (tmp_path / "t.csv").write_text("workers,seconds\n1,100\n2,50")
    plan = gpuscale.plan("t.csv", price=1)
    count = "from distributed import Client; print(len(Client().nthreads()), 'workers answer')"
    scripts = {
        "cpu": plan.job_file(device="cpu", command=f'python -c "{count}"'),
        # No Dask-CUDA is installed here, so this one only shows what its step is granted.
        "gpu": re.sub(
            "# The command finds.*",
            "srun printenv CUDA_VISIBLE_DEVICES\n",
            plan.job_file(device="gpu"),
            flags=re.DOTALL,
        ),
        "run": gpuscale.plan(STORED_RUN, price=1)
        .job_file()
        .replace("/jobs/jobs.py:straggler", "job.py:run"),
    }
    for name, script in scripts.items():
        (tmp_path / f"{name}.sbatch").write_text(script)
    jobs = run_example("job_files")
    printed = {name: (tmp_path / f"{name}.out").read_text() for name in scripts}
    assert all("JobState=COMPLETED" in job for job in jobs.values()), (jobs, printed)
    assert "2 workers answer" in printed["cpu"] and printed["gpu"] == "0,1\n"
    assert "job.py:run on CPU workers" in printed["run"] and not list(tmp_path.glob("dask-*.json"))


def test_a_running_cluster_is_reached_by_address_and_by_file():
    by_address, by_file = map(slots, run_example("running"))
    assert by_address == {1: 1, 2: 2, 4: "The cluster has only 2 workers."}
    assert by_file == by_address | {8: by_address[4]}


def test_tls_works_with_certificates_and_asks_for_them_without():
    given, missing, wrong_key, strange = run_example("tls")
    assert slots(given) == {1: 1, 2: 2}
    assert [each["status"] for each in (missing, wrong_key, strange)] == [2, 2, 2]
    assert "uses TLS" in missing["error"] and "cluster.tls.cert" in missing["error"]
    assert "its key" in wrong_key["error"] and "certificate does not match" in strange["error"]


def test_jobqueues_configured_scheduler_options_are_kept():
    from dask_jobqueue import SLURMCluster

    with dask.config.set({"jobqueue.slurm.scheduler-options": {"interface": "ib0"}}):
        options = scheduler_options(SLURMCluster, {}, "127.0.0.1:0")
    assert options == {"interface": "ib0", "dashboard_address": "127.0.0.1:0"}


def test_a_class_that_refuses_its_options_is_bad_input(sweep):
    with pytest.raises(InputError, match="how much cores and memory"):
        sweep("even", cluster={"class": "dask_jobqueue.local.LocalCluster"})


def test_offsets_are_found_and_a_shared_clock_is_exact():
    from time import monotonic

    offsets = measure_offsets(lambda: {"here": monotonic(), "there": monotonic() + 500})
    assert offsets["here"] == (0, 0) and offsets["there"].seconds == pytest.approx(500, abs=0.01)


def test_an_existing_cluster_on_hosts_with_other_clocks_and_no_gpuscale(tmp_path):
    need_namespaces()
    result = execute([*PRIVATE, sys.executable, ROOT / "tests/three_hosts.py"])
    assert result.returncode == 0, result.stdout + result.stderr
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen["before"] == seen["after"]
    for series in seen["report"]["series"]:
        assert [(p["status"], p["slots"]) for p in series["points"]] == [
            ("ok", 1),
            ("ok", 2),
            ("skipped", None),
        ]
        assert unreliable(series) <= {
            "clock_skew"
        }  # A slow round trip matches clocks less closely.
    stored = open_run("run")
    for trace in map(stored.trace, stored.trials):
        tasks = trace["tasks"]
        errors = [worker.clock_error for worker in trace.info.workers]
        assert 0 < min(errors) <= max(errors) < 5  # The clocks differ by minutes.
        assert (
            -max(errors) < tasks["start"].min() < tasks["stop"].max() < trace.seconds + max(errors)
        )
