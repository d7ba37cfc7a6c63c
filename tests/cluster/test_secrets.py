"""Marked strings are planted in every input, and every output is searched for them."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import gpuscale
from gpuscale.analysis.evidence import Evidence
from gpuscale.core.files.places import cache_dir
from tests.helpers import CARELESS_JOBS, GPUSCALE, execute, write
from tests.programs import CLIENT

pytestmark = pytest.mark.slow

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


def test_no_secret_is_stored_and_nothing_marked_is_shared(cli, tmp_path, monkeypatch):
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
def test_params_reach_the_job_as_it_expects_them(cli, tmp_path, source):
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


CREDENTIALS = f"""
    \"\"\"Logs in as PLANTED.\"\"\"
    import sys, time
    from distributed import Client

    ODBC = "DRIVER=x;PWD=PLANTED01;"
    ROW = ["me", "PLANTED with no name or form"]  # It was PLANTED before.
    options = {{"zlib": True}}

    def send(*words):
        time.sleep(0.2)

    client = {CLIENT}
    client.submit(send, "kept", "mysql -pPLANTED02", "https://hooks.example.org/PLANTED03").result()
    print((guessable := client.submit(len, sys.argv[2])).key, guessable.result())
    """


def test_a_run_folder_holds_no_credential_and_confirms_no_guess():
    script = write("job.py", CREDENTIALS)
    done = execute([*GPUSCALE, "run", "--out", "run", script, "--password", "PLANTED04"])
    stored, run = everything_in("run"), gpuscale.load("run")
    assert leaks(stored + done.stderr) == []
    assert "send, &quot;kept&quot;" in stored and "This page holds source code" in stored
    assert "holds source" not in run.render("html", anonymize=True)
    assert Evidence(run._run.trace(0)).source.mentions("zlib")
    hashes = [
        re.search("[0-9a-f]{32}", done.stdout)[0],
        hashlib.sha256(Path(script).read_bytes()).hexdigest(),
    ]
    assert leaks(stored, [*hashes, (cache_dir() / "fingerprint.key").read_bytes().hex()]) == []


NAMES = f"""
    import time
    from distributed import Client, span

    def llama(i):
        time.sleep(0.1)

    def slack(i):
        time.sleep(0.1)

    def scheduling(i):
        time.sleep(0.1)

    class Google(Exception):
        pass

    with {CLIENT} as client:
        with span("google merge with openai"):
            client.gather(client.map(llama, range(3)))
        with span("customer 48213 owes 95000usd, card 4111 1111 1111 1111"):
            for i in range(8):
                client.submit(slack, i).result()
        owner = "o'brien's 77123 list"
        client.submit(time.sleep, 1, key=owner).result()
        client.submit(scheduling, 2).result()
    """


@pytest.mark.parametrize("end", ["", "raise Google('95000usd')"], ids=["ok", "failed"])
def test_names_are_replaced_for_where_they_came_from_however_they_are_spelled(end):
    execute([*GPUSCALE, "run", "--out", "run", write("my tesla.py", NAMES + end)])
    run = gpuscale.load("run")
    results = (
        [run]
        if end
        else [run, run.predict(2), gpuscale.compare(run, run), gpuscale.plan(run, price=1)]
    )
    forms = [*FORMATS, *["perfetto", "prometheus"] * (not end)]
    shared = "".join(
        r.render(f, anonymize=True, details=True) for r in results for f in forms if f in r._formats
    )
    private = (
        "llama",
        "slack",
        "google",
        "openai",
        "customer 48",
        "95000usd",
        "tesla",
        "brien",
        "4111 1111",
    )
    named = (run.render("json") + run.render("html") + run._run.trace(0)["tasks"].to_csv()).lower()
    assert [word for word in private if word not in named] == []
    assert leaks(shared.lower(), private) == [] and not re.search(
        r"(?<![\d.])(48213|77123)\b", shared
    )
    plain, anonymous = (
        json.loads(run.render("json", anonymize=a))["series"][0]["points"][0] for a in (False, True)
    )
    assert anonymous["verdict"] == plain["verdict"] and anonymous["loss"] == plain["loss"]
    assert re.search(r"tasks: 'name\d+' [\d.]+ s, 'name\d+' ", " ".join(anonymous["evidence"]))
    assert anonymous["evidence"][0] == plain["evidence"][0] and "'scheduling'" not in shared
