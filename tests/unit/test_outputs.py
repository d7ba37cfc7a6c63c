"""No output replaces an input."""

import os
import shutil
from pathlib import Path

import pytest

import gpuscale
from tests.helpers import FIXTURES, STORED_RUN


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "explain page.html -o page.html",
        "explain page.html -o linked.html",
        "plan t.csv -o ./run/../t.csv --format text",
        "plan run --catalogue t.csv -o t.csv --format json",
        "autoscale --service-time 1 --startup 1 --demand t.csv -o t.csv --format text",
        "report run -o run/run.json",
        "report run --include plan.json -o plan.json",
        "predict run -o run/trials/000000/trial.json",
        "plan run -o run/trials/7/trial.json",
        "compare run run -o run/run.json",
        "tune run --set threads=2 -o run/run.json",
        "doctor --topo t.csv -o t.csv --format text",
        "snapshot pin data -o data/a.json",
        "snapshot pin data/*.json -o data/a.json",
    ],
)
def test_every_command_refuses(cli, command):
    shutil.copytree(STORED_RUN, "run")
    os.mkdir("data")
    for name in ("t.csv", "page.html", "plan.json", "data/a.json"):
        shutil.copy(FIXTURES / "tables/labels.csv", name)
    os.link("page.html", "linked.html")
    before, result = contents(), cli(*command.split())
    assert result.status == 2 and "Write to another file" in result.err and contents() == before


def test_so_does_save_but_an_earlier_result_may_be_replaced():
    shutil.copy(FIXTURES / "tables/labels.csv", "t.txt")
    with pytest.raises(gpuscale.InputError, match="is an input"):
        gpuscale.plan("t.txt").save("t.txt")
    Path(shutil.copytree(STORED_RUN, "run"), "report.json").write_text("old")
    gpuscale.load("run").save("run/report.json")
    assert "series" in Path("run/report.json").read_text()


def test_a_run_is_not_stored_inside_its_data(cli):
    assert "inside the data" in cli("sweep", "--data", ".").err and not contents()
