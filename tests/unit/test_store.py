"""Stored runs. The fixture was written by the first release and must open in every later one."""

import csv
import io
import shutil
import sys

import pytest

import gpuscale
from gpuscale.core.trace import SCHEMAS
from gpuscale.run.store.runs import open_run
from tests.helpers import STORED_RUN, execute


def test_a_run_of_format_1_opens_whole(cli):
    stored = open_run(STORED_RUN)
    assert len(stored.trials) == 9
    for number in stored.trials:
        trace = stored.trace(number)
        assert all(list(trace[name]) == list(columns) for name, columns in SCHEMAS.items())
        assert len(trace["tasks"]) >= 16 and len(trace["samples"]) > 50
    (series,) = cli("report", STORED_RUN, "--format", "json").json()["series"]
    assert (series["workload"], series["device"], series["transport"]) == (
        "jobs.py:straggler",
        "cpu",
        "tcp",
    )
    assert [p["verdict"] for p in series["points"]] == ["none", "scheduling", "scheduling"]
    assert [p["seconds"] for p in series["points"]] == pytest.approx([1.45, 1.1, 0.88], abs=0.15)


def test_every_format_tells_the_same_story(cli):
    rows = list(csv.DictReader(io.StringIO(cli("report", STORED_RUN, "--format", "csv").out)))
    frame = gpuscale.load(STORED_RUN).to_frame()
    assert [float(row["loss_scheduling"]) for row in rows] == frame["loss_scheduling"].tolist()
    for form in ("text", "markdown"):
        text = cli("report", STORED_RUN, "--format", form).out
        assert "Measured on CPU workers" in text and f"{frame['seconds'][2]:.2f}" in text


def test_a_run_opens_and_help_shows_without_heavy_imports():
    check = (
        "import sys; from gpuscale.cli.main import run; run(['--help']); "
        "assert not {'pandas', 'dask', 'pydantic'} & set(sys.modules); "
        f"run(['report', {str(STORED_RUN)!r}]); assert 'distributed' not in sys.modules"
    )
    result = execute([sys.executable, "-c", check])
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("run.json", lambda raw: raw.replace(b'"format": 1', b'"format": 2'), "Upgrade gpuscale"),
        ("run.json", lambda raw: raw[:50], "is not JSON"),
        ("run.json", None, "is not a run"),
        ("trials/000001/trial.json", lambda raw: b"{}", "wrong value at series"),
        ("trials/000001/tasks.parquet", lambda raw: raw[:60] + b"junk" + raw[64:], "corrupt"),
        ("trials/000001/samples.parquet", None, "--resume"),
    ],
)
def test_damage_is_named(cli, tmp_path, name, change, words):
    path = shutil.copytree(STORED_RUN, tmp_path / "run") / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    result = cli("report", "run")
    assert result.status == 2 and words in result.err
