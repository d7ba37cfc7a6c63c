"""A sweep repeats only what can be repeated, and each trial of a script is a process of its own."""

import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import gpuscale
from tests.helpers import GPUSCALE, codes, execute, wait_until, write
from tests.programs import PROCESSES

pytestmark = pytest.mark.slow

INBOX = f"""
    import glob, os, time
    from distributed import Client

    def load(path):
        time.sleep(0.1)
        return int(open(path).read())

    if __name__ == "__main__":
        client = {PROCESSES}
        files = sorted(glob.glob("inbox/*.txt"))
        total = client.submit(sum, client.map(load, files)).result()
        open("total.txt", "w").write(f"{{total}} from {{len(files)}} files")
        for path in files:
            os.remove(path)
    """
FILL = "mkdir -p inbox; for n in 1 2 3 4; do echo $n > inbox/$n.txt; done"
QUICK = ("--device", "cpu", "--repeats", 1, "--warmup", 0)


def points(run):
    return run.series[0].points


def test_a_job_that_consumes_its_input_runs_once_and_that_run_is_reported(cli):
    os.system(FILL)
    flags = ("--script", write("inbox.py", INBOX), "--workers", "1,2", *QUICK)
    result = cli("sweep", *flags, "--out", "run")
    said = " ".join(result.out.split())
    assert result.status == 1 and Path("total.txt").read_text() == "10 from 4 files"
    assert "has run once and is not repeated, because it deleted inbox/1.txt" in said
    assert "--before-each" in said and "--repeat-writes" in said and "--resume" not in said
    run = gpuscale.load("run")
    ran, skipped = points(run)
    assert (len(run._run.trials), ran.tasks, skipped.status) == (1, 5, "skipped")
    assert ran.lines[0].line == 11 and ran.efficiency is None and "inbox/1" in run.render("html")
    assert "inbox" not in run.render("json", anonymize=True)
    for again in (("sweep", "--resume", "--out", "run"), ("tune", "run", "--set", "threads=2")):
        refused = cli(*again)
        assert refused.status == 2 and "is not repeated" in refused.err
    assert Path("total.txt").read_text() == "10 from 4 files"

    resumed = cli("sweep", "--resume", "--out", "run", "--before-each", FILL)
    assert resumed.status == 0 and "not_repeated" not in codes(gpuscale.load("run"))
    assert all(p.tasks == 5 for p in points(gpuscale.load("run")))


def test_trials_that_did_different_work_are_not_compared(cli):
    os.system(FILL)
    flags = ("--script", write("inbox.py", INBOX), "--workers", "1,2", "--repeat-writes")
    result = cli("sweep", *flags, *QUICK, "--format", "json")
    first, emptied = result.json()["series"][0]["points"]
    assert (result.status, first["status"], emptied["speedup"]) == (1, "ok", None)
    assert "different amounts of work" in emptied["reason"] and "5 and 1 tasks" in emptied["reason"]


def test_a_reset_may_restore_the_data():
    job = """
        import pathlib

        def consume(client, data):
            return client.gather(client.map(pathlib.Path.unlink, list(pathlib.Path(data).iterdir())))
        """
    os.system(FILL)
    protocol = {"device": "cpu", "workers": 1, "repeats": 2, "rounds": 1, "progress": False}
    run = gpuscale.sweep(
        f"{write('job.py', job)}:consume", data="inbox", before_each=FILL, **protocol
    )
    assert [trial.tasks for trial in run._run.trials.values()] == [4, 4, 4] and run.passed


def test_a_reset_that_fails_starts_no_trial(cli):
    flags = ("--script", write("job.py", "open('ran', 'w')"), "--workers", 1, *QUICK)
    result = cli("sweep", *flags, "--before-each", "echo no such table; exit 3")
    assert result.status == 1 and "status 3" in result.err and "no such table" in result.err
    assert not Path("ran").exists()


@pytest.mark.dask
def test_appends_on_the_client_and_the_workers_are_seen(cli):
    script = """
        import sqlite3
        import dask.dataframe as dd, pandas as pd

        table = dd.from_pandas(pd.DataFrame({"x": range(100)}), npartitions=2)
        table.to_parquet("ledger.parquet", append=True, ignore_divisions=True, write_index=False)
        table.to_csv("ledger.csv", single_file=True, mode="a", header=False)
        with sqlite3.connect("ledger.db") as db:
            db.execute("create table if not exists t(x)")
            db.execute("insert into t values (1)")
        """
    Path("ledger.parquet").mkdir()
    pd.DataFrame({"x": [1]}).to_parquet("ledger.parquet/part.0.parquet", index=False)
    said = " ".join(
        cli("sweep", "--script", write("job.py", script), "--device", "cpu").out.split()
    )
    for seen in (
        "added files to the dataset ledger.parquet",
        "appended to ledger.csv",
        "ledger.db",
    ):
        assert seen in said
    assert len(pd.read_parquet("ledger.parquet")) == 101
    assert len(Path("ledger.csv").read_text().split()) == 100
    assert sqlite3.connect("ledger.db").execute("select count(*) from t").fetchone() == (1,)


def test_a_job_that_only_overwrites_is_swept(cli):
    script = """
        import dask.dataframe as dd, pandas as pd

        table = dd.from_pandas(pd.DataFrame({"x": range(100), "k": 1}), npartitions=2)
        table.to_parquet("out", overwrite=True, partition_on="k")
        table.to_csv("all.csv", single_file=True)
        dd.read_parquet("out").x.sum().compute()
        """
    extras = ("--time-unsynced", "--performance-report", "--workers", 1, "--out", "run")
    result = cli("sweep", "--script", write("job.py", script), *QUICK, *extras)
    assert result.status == 0, result.out
    (point,) = points(gpuscale.load("run"))
    assert point.unsynced_seconds > 0
    assert "read_parquet(" not in next(Path("run/dask-reports").iterdir()).read_text()


FUNCTIONS = """
    import atexit, os

    def note():
        open("ledger", "a").write("x")

    def fails_after_writing(client):
        client.submit(note, pure=False).result()
        raise ValueError

    def makes_then_appends(client):
        open("rows.csv", "a" if os.path.exists("rows.csv") else "w").write("x")
        return client.submit(abs, 1, pure=False)

    def leaves_things_to_python(client):
        global out
        os.makedirs("job/data", exist_ok=True)
        os.chdir("job")
        atexit.register(os.rmdir, "data")
        out = open("result", "w")
        out.write("whole")
        return client.submit(abs, 1, pure=False)
    """


@pytest.mark.own_driver
def test_functions_are_watched_too_and_their_process_ends_in_order():
    names = ("fails_after_writing", "makes_then_appends", "leaves_things_to_python")
    jobs = [f"{write('jobs.py', FUNCTIONS)}:{name}" for name in names]
    Path("data").mkdir()
    run = gpuscale.sweep(jobs, device="cpu", workers=[1, 2], repeats=2, rounds=1, progress=False)
    assert (Path("ledger").read_text(), Path("rows.csv").read_text()) == ("x", "xx")
    assert "has run twice" in run.warnings[1] and len(run.series[2].measured) == 2
    assert Path("job/result").read_text() == "whole"
    assert Path("data").exists() and not Path("job/data").exists()


def test_live_and_other_peoples_clusters_stop_too(client, tmp_path):
    job = f"{write('jobs.py', FUNCTIONS)}:makes_then_appends"
    Path("rows.csv").write_text("x")
    with (
        pytest.raises(gpuscale.GpuscaleError, match=r"appended to rows\.csv"),
        gpuscale.live(job, device="cpu") as session,
    ):
        session.wait(3)
    assert Path("rows.csv").read_text() == "xx"

    script = f"""
        from distributed import Client
        client = Client()
        client.submit(lambda: open({str(tmp_path / "ledger")!r}, "a").write("x")).result()
        client.restart()
        """
    cluster, workers = {"address": client.scheduler.address}, client.nthreads()
    run = gpuscale.sweep(script=write("job.py", script), cluster=cluster, workers=[1, 2])
    assert Path("ledger").read_text() == "x" and "not_repeated" in codes(run)
    assert "never restarted" in points(run)[0].reason and client.nthreads() == workers


def test_each_trial_starts_and_ends_as_a_process_does(cli):
    write("pkg/__init__.py", "")
    write("pkg/__main__.py", "from pkg.core import main\nif __name__ == '__main__':\n    main()")
    core = f"""
        import atexit, logging, os, sys
        from distributed import Client, Queue, get_worker

        def predict(name):
            global notes
            notes = open(f"{{name}}.notes", "w")
            notes.write("whole")
            return vars(get_worker()).setdefault("model", name)

        def main():
            global out
            os.close(os.open("job.lock", os.O_CREAT | os.O_EXCL))
            atexit.register(os.remove, "job.lock")
            logging.getLogger("job").addHandler(logging.StreamHandler())
            client = {PROCESSES}
            first = client.submit(predict, "A").result()
            client.restart()
            second = client.submit(predict, "B").result()
            Queue("results").put(1)
            logging.getLogger("job").error("%s %s %d", first, second, Queue("results").qsize())
            out = open(sys.argv[1], "w")
            out.write("whole")
        """
    write("pkg/core.py", core)
    flags = ("--device", "cpu", "--workers", 1, "--repeats", 2, "--warmup", 0, "--rounds", 1)
    result = cli("sweep", "--module", "pkg", *flags, "--out", "run", "--", "result")
    assert result.status == 0, result.out
    assert Path("run/cluster.log").read_text().count("A B 1\n") == 2
    assert [Path(name).read_text() for name in ("result", "B.notes")] == ["whole"] * 2
    assert not Path("job.lock").exists()
    assert "pkg/core.py" in {line.file for line in points(gpuscale.load("run"))[0].lines}


@pytest.mark.dask
def test_a_second_cluster_has_new_workers_and_a_second_client_has_not():
    script = """
        from distributed import Client, LocalCluster, get_worker

        def model(client, name):
            return client.submit(lambda: vars(get_worker()).setdefault("model", name)).result()

        with Client() as client:
            seen = model(client, "A")
        with LocalCluster() as cluster:
            for name in "BC":
                with Client(cluster) as client:
                    seen += model(client, name)
        open("seen", "w").write(seen + model(Client(), "D"))
        """
    once = {"workers": 1, "repeats": 1, "warmup": 0}
    (point,) = points(gpuscale.sweep(script=write("job.py", script), device="cpu", **once))
    assert (point.status, point.tasks, Path("seen").read_text()) == ("ok", 4, "ABBD")


def test_a_process_that_a_script_leaves_may_finish_its_work_but_not_stay():
    work = "import time\nwhile time.process_time() < 1: pass\nopen('packed', 'w')"
    program = f"""
        import subprocess, sys, time
        from gpuscale.run.driver import leftovers

        leftovers.END_SECONDS, leftovers.WORK_SECONDS = 0.7, 0
        working = subprocess.Popen([sys.executable, "-c", {work!r}])
        idle = subprocess.Popen(["sleep", "600"])
        leftovers.let_end([], time.monotonic() + 600)
        assert not leftovers.descendants()
        """
    done = execute([sys.executable, write("driver.py", program)])
    assert done.returncode == 0 and Path("packed").exists(), done.stderr


@pytest.mark.dask
def test_a_scripts_workers_keep_what_its_tasks_need():
    write("model.py", "def dask_setup(worker):\n    worker.model = 7")
    script = """
        import os
        from distributed import Client, get_worker

        class Tagged(Client):
            def __init__(self, tag, **options):
                self.tag = tag
                super().__init__(**options)

        client = Tagged("a", resources={"DB": 1}, preload="model.py", env={"REGION": "eu"})
        client.cluster.adapt(maximum=9).stop()
        ask = lambda: (get_worker().model, os.environ["REGION"])
        assert (client.submit(ask, resources={"DB": 1}).result(), client.tag) == ((7, "eu"), "a")
        """
    once = {"workers": 1, "repeats": 1, "warmup": 0, "timeout": 60}
    (point,) = points(gpuscale.sweep(script=write("job.py", script), device="cpu", **once))
    assert point.status == "ok", point.traceback
    assert "resources" not in " ".join(point.warnings)


def test_a_cluster_that_is_kept_forgets_a_scripts_queues():
    script = """
        from distributed import Client, Queue
        client = Client()
        Queue("results").put(client.submit(abs, -1, pure=False))
        assert Queue("results").qsize() == 1
        Queue("results").put(Queue("results").get().result())
        """
    with gpuscale.live(script=write("job.py", script), device="cpu") as session:
        assert session.wait(2).latest.tasks == 1


def test_a_cluster_with_no_client_is_not_measured():
    script = """
        import dask, os
        from distributed import LocalCluster
        cluster = LocalCluster()
        print("here:", dask.delayed(os.getpid)().compute() == os.getpid())
        """
    flags = ("--script", write("job.py", script), "--workers", 1, "--out", "run", *QUICK)
    done = execute([*GPUSCALE, "sweep", *flags])
    assert "starts a cluster and never connects to it" in " ".join(done.stdout.split())
    assert done.returncode == 1 and "here: True" in Path("run/cluster.log").read_text()


GUARDED = """
    import atexit, os, signal, sys, time
    from distributed import Client, default_client

    def nap():
        open("began", "w").close()
        time.sleep(NAP)

    def run():
        global out
        os.close(os.open("job.lock", os.O_CREAT | os.O_EXCL))
        atexit.register(os.remove, "job.lock")
        out = open("result", "w")
        out.write("begun")
        try:
            default_client().submit(nap, pure=False).result()
            out.write(", whole")
        except BaseException as error:
            out.write(f", {type(error).__name__}")
            raise

    if __name__ == "__main__":
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
        client = Client()
        run()
    """


@pytest.mark.parametrize(
    ("job", "number", "raised"),
    [
        (("--script", "job.py"), signal.SIGINT, "KeyboardInterrupt"),
        (("--workload", "job.py:run"), signal.SIGINT, "KeyboardInterrupt"),
        (("--script", "job.py"), signal.SIGTERM, "SystemExit"),
        (("--script", "job.py", "--timeout", "4s"), 0, "SystemExit"),
    ],
    ids=["script", "function", "sigterm", "timeout"],
)
def test_a_trial_that_is_cut_short_cleans_up(job, number, raised):
    write("job.py", GUARDED.replace("NAP", "600"))
    command = [*GPUSCALE, "sweep", *job, *map(str, QUICK), "--workers", "1"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(Path("began").exists, 200)
        finally:
            process.send_signal(number)
    assert process.returncode == (130 if number else 1)
    assert Path("result").read_text() == f"begun, {raised}" and not Path("job.lock").exists()


@pytest.mark.parametrize(("nap", "end"), [("1", "whole"), ("600", "KeyboardInterrupt")])
def test_live_lets_its_last_round_finish_or_clean_up(nap, end, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # As in a shell's background job.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr("gpuscale.studies.live.session.LAST_ROUND_SECONDS", 200 * (end == "whole"))
    with gpuscale.live(script=write("job.py", GUARDED.replace("NAP", nap)), device="cpu"):
        wait_until(Path("began").exists, 200)
    assert Path("result").read_text() == f"begun, {end}" and not Path("job.lock").exists()
