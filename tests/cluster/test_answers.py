"""The answers of real jobs: what is seen of them, and what of it counts."""

import os
import subprocess
import sys
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, as_completed

import gpuscale
from gpuscale.answers.copies import Copies
from gpuscale.run.driver import process
from tests.helpers import GPUSCALE, codes, execute


@pytest.fixture(scope="module")
def client():
    threads = {"processes": False, "n_workers": 1, "threads_per_worker": 2}
    with Client(**threads, dashboard_address="127.0.0.1:0") as client:
        yield client


def compared(client, job, *arguments):
    """The first recording against each of the others."""
    runs = []
    for each in arguments:
        with gpuscale.record(client) as recording:
            job(*each)
        runs.append(recording.run)
    return [gpuscale.compare(runs[0], other) for other in runs[1:]]


def test_what_a_job_writes_and_prints_counts_and_how_it_is_cut_does_not(client, tmp_path):
    def job(partitions, last, word):
        frame = pd.DataFrame({"key": np.arange(100)[::-1], "x": [*np.arange(99) / 7, last]})
        by_key = dd.from_pandas(frame, partitions).set_index("key")
        by_key.to_parquet(tmp_path / "rows", overwrite=True)
        by_key.to_csv(tmp_path / f"csv{partitions}{last}" / "*.csv")
        print(time.ctime(), word, float(by_key.x.sum().compute()) > 0)

    cut, row, text = compared(client, job, (2, 0, "ok"), (5, 0, "ok"), (2, 1, "ok"), (2, 0, "no"))
    assert [each.same_answer for each in (cut, row, text)] == [True, False, False]
    assert "the output 'rows/part.*.parquet'" in row.series[0].points[0].answer
    assert "part." not in row.render("json", anonymize=True)


@pytest.mark.parametrize(
    "fetch",
    [
        lambda client, futures: client.gather(dict(enumerate(futures))),
        lambda client, futures: [each.result() for each in futures],
        lambda client, futures: list(as_completed(futures, with_results=True)),
    ],
)
def test_values_are_seen_however_they_are_fetched(client, fetch):
    def job(last):
        fetch(client, client.map(abs, [1, 2, last], pure=False))

    assert [c.same_answer for c in compared(client, job, (3,), (-3,), (4,))] == [True, False]


def test_a_value_is_copied_as_it_came_and_off_the_clock(client, monkeypatch):
    add = Copies.add
    monkeypatch.setattr(Copies, "add", lambda *given: (time.sleep(0.2), add(*given)))

    def job(later):
        client.submit(np.ones, 5, pure=False).result()[:] = later

    (comparison,) = compared(client, job, (1,), (2,))
    assert comparison.same_answer
    assert gpuscale.load(comparison.after).series[0].points[0].left_out["recording"] > 0.15


def test_data_that_grew_is_named_with_its_line(client):
    def slow(part):
        time.sleep(len(part) / 50_000)
        return part

    runs = []
    for rows in (1_000, 50_000):
        pd.DataFrame({"x": range(rows)}).to_parquet("rows.parquet")
        with gpuscale.record(client) as recording:
            dd.read_parquet("rows.parquet").map_partitions(
                slow, meta={"x": "int64"}
            ).x.sum().compute()
        runs.append(recording.run)
    comparison = gpuscale.compare(*runs)
    assert "The data is not the same" in comparison.render()
    assert any("map_partitions(" in each.code for each in comparison.series[0].points[0].lines)


SCRIPT = """\
import logging, sys
from distributed import Client
from acme import prices

logging.basicConfig(stream=sys.stdout, format="%(asctime)s %(message)s")
with Client(processes=False, n_workers=1, dashboard_address="127.0.0.1:0") as client:
    total = sum(client.gather(client.map(prices.gross, range(4))))
logging.warning("done")
open("../total.txt", "w").write(f"total {total}")
"""


@pytest.mark.slow
def test_an_edit_in_a_package_elsewhere_is_named_and_its_other_answer_fails(cli, tmp_path):
    (package := tmp_path / "libs/acme").mkdir(parents=True)
    (job := tmp_path / "job").mkdir()
    (job / "etl.py").write_text(SCRIPT)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-C", job]
    subprocess.run([*git, "init", "-q"], check=True)
    for out, factor in (("before", "2"), ("after", "2 + 1")):
        (package / "prices.py").write_text(f"def gross(net):\n    return net * ({factor})\n")
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", out], check=True)
        command = [*GPUSCALE, "run", "--out", tmp_path / out, "etl.py"]
        done = execute(command, cwd=job, env=os.environ | {"PYTHONPATH": str(package.parent)})
        assert done.returncode == 0, done.stderr
    result = cli("compare", tmp_path / "before", tmp_path / "after", "--format", "json")
    found = result.json()
    assert (result.status, set(found["differences"])) == (1, {"code.acme/prices.py", "commit"})
    assert "etl.py" in gpuscale.load(tmp_path / "after")._run.trials[0].code
    answer = found["series"][0]["points"][0]["answer"]
    assert "fetched at etl.py:7" in answer and "total.txt" in answer and "printed" not in answer


@pytest.mark.slow
def test_one_run_on_a_busy_machine_is_warned_of(client):
    spin = [sys.executable, "-c", "while True: pass"]
    detached = "import subprocess, sys; print(subprocess.Popen(sys.argv[1:], stdout=-3).pid)"
    start = [sys.executable, "-c", detached, *spin]
    pids = [int(subprocess.check_output(start)) for _ in os.sched_getaffinity(0)]
    try:
        with gpuscale.record(client) as recording:
            client.submit(time.sleep, 0.6, pure=False).result()
    finally:
        for pid in pids:
            os.kill(pid, 9)
    assert "busy_machine" in codes(recording)


def test_a_folder_that_python_finds_by_itself_is_not_moved_before_its_packages(monkeypatch):
    monkeypatch.setattr(process, "_usual_path", lambda: ["/from/a/pth"])
    monkeypatch.setattr(sys, "path", [*sys.path, "/from/a/pth", "/of/a/notebook"])
    assert {"/from/a/pth", "/of/a/notebook"} & set(process._import_path()) == {"/of/a/notebook"}
