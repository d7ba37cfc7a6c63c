"""Marked strings are planted in every input, and every output is searched for them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import gpuscale
from tests.helpers import CARELESS_JOBS

CONFIG = """
workload: marked_file.py:marked_job
data: marked_data
params:
  options: {user: marked_user, password: PLANTED-ONE}
  password: 90817263
  db: postgresql://someone:PLANTED/UP+TWO@marked.invalid/x
  pwd: PLANTED three
  tokenizer: bert-base
  marked_param: [marked_value, 31415926]
"""
QUICK = ("--device", "cpu", "--repeats", 1, "--warmup", 0)
FORMATS = ("text", "json", "markdown", "csv", "html")


def everything_in(folder):
    def text(file):
        return pd.read_parquet(file).to_csv() if file.suffix == ".parquet" else file.read_text()

    return "".join(text(file) for file in Path(folder).rglob("*") if file.is_file())


def leaks(text, marks=("PLANTED", "90817263")):
    return [text[max(at - 60, 0) : at + 30] for mark in marks if (at := text.find(mark)) >= 0]


def test_no_secret_is_stored_and_nothing_marked_is_shared(
    cli, tmp_path, monkeypatch, shared_drivers
):
    monkeypatch.setenv("SERVICE_TOKEN", "PLANTED-in-the-environment")
    monkeypatch.setenv("UCX_MARKED", "marked_setting")
    (folder := tmp_path / "marked_folder").mkdir()
    shutil.copy(CARELESS_JOBS, folder / "marked_file.py")
    (folder / "marked_data").write_text("1")
    (config := folder / "c.yaml").write_text(CONFIG)
    first = cli(
        "sweep", config, "--workers", "1,2", *QUICK, "--performance-report", "--out", "marked_a"
    )
    assert first.status == 1 and "PermissionError" in first.out
    run = gpuscale.load("marked_a")
    stored = everything_in("marked_a")
    assert "connecting with" in stored and "worker has" in stored and "marked_key" in stored
    assert leaks(first.out + first.err + stored + "".join(map(run.render, FORMATS))) == []
    assert run.config["params"]["tokenizer"] == "bert-base"

    asked = cli("sweep", "--resume", "--out", "marked_a")
    assert asked.status == 2 and "--set params.options.password=VALUE" in asked.err
    resume = (
        "sweep",
        config,
        "--workers",
        "1,2",
        *QUICK,
        "--performance-report",
        "--resume",
        "--out",
        "marked_a",
    )
    assert "secret in params.pwd is another" in cli(*resume, "--param", "pwd=PLANTED-4").err
    assert "Run marked_a" in cli(*resume).out

    tune = ("tune", "marked_a", "--set", "pwd=PLANTED-4", "--repeats", 1, "--out", "tuned")
    assert "--secret params.password=VALUE" in cli(*tune).err
    given = ["options.password=PLANTED-ONE", "password=90817263", "params.pwd=PLANTED three"]
    given.append("db=postgresql://someone:PLANTED/UP+TWO@marked.invalid/x")
    tuned = cli(*tune, *(f"--secret={each}" for each in given), "--format", "json")
    assert leaks(tuned.out + tuned.err + everything_in("tuned")) == []
    differences = tuned.json()["comparison"]["differences"]
    assert differences == {"config.params.pwd": ["<redacted>", "<redacted> (another secret)"]}

    results = (
        run,
        run.predict(1),
        gpuscale.plan(run, price=1),
        gpuscale.compare("tuned/before", run),
        gpuscale.explain("marked_a/dask-reports/series0-workers1.html"),
    )
    shared = [
        each.render(form, anonymize=True) for each in results for form in ("text", "json", "html")
    ]
    shared.append(run.render("csv", anonymize=True))
    marks = ("marked_", "marked.", "marked@", "MARKED", "31415926", "bert-base", "xxxxxxxxxx")
    assert leaks("".join(shared), marks) == []
    assert json.loads(shared[1])["series"][0]["points"][1]["reason"] == "PermissionError: <removed>"


@pytest.mark.parametrize("source", ["flags", "config"])
def test_params_reach_the_job_as_it_expects_them(cli, tmp_path, shared_drivers, source):
    typed = {"country": "NO", "zip": "01234", "version": "1.10", "at": "12:30", "glob": "*.csv"}
    typed |= {"day": "2026-05-01", "rate": "2"}
    lines = "".join(f"  {k}: {v}\n" for k, v in (typed | {"glob": "'*.csv'"}).items())
    (tmp_path / "c.yaml").write_text(f"params:\n{lines}")
    given = ["c.yaml"] if source == "config" else [f"--param={k}={v}" for k, v in typed.items()]
    command = ("sweep", *given, "--workload", f"{CARELESS_JOBS}:typed", "--workers", 1, *QUICK)
    assert cli(*command, "--format", "json").json()["config"]["params"] == typed | {"rate": 2.0}
    for wrong in ("day=May", "rate=1,5"):
        refused = cli(*command, "--param", wrong)
        assert refused.status == 2 and f"is {wrong.partition('=')[2]!r}" in refused.err
