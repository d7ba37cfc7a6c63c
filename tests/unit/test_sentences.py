"""One sentence serves the command line, Python and an anonymous copy."""

import pickle
import re

import pytest

import gpuscale
from gpuscale.core.finding import SET_THE_CLUSTER, Finding
from gpuscale.core.sentences import anonymous, error_text, in_python, option, paragraph, sentence
from gpuscale.privacy.anonymize import Anonymizer
from gpuscale.report.results import Failure
from tests.corpus.reading import folder
from tests.helpers import STORED_RUN


@pytest.mark.parametrize(
    ("piece", "flag", "argument"),
    [
        (option("repeats", 3), "--repeats 3", "repeats=3"),
        (option("repeats", 1), "--repeats 1", "repeats=1"),
        (option("resume", True), "--resume", "resume=True"),
        (option("device", "cpu"), "--device cpu", 'device="cpu"'),
        (option("memory_limit"), "--memory-limit", "memory_limit=..."),
    ],
)
def test_an_option_is_a_flag_or_an_argument_and_the_users_text_is_neither(piece, flag, argument):
    text = paragraph(["run('x --out y')", "", sentence("Use ", piece, ".")])
    assert text == f"run('x --out y') Use {flag}."
    assert in_python(pickle.loads(pickle.dumps(text))) == f"run('x --out y') Use {argument}."


def test_a_stored_finding_names_arguments_again():
    stored = Finding(code="overridden", message="It was.", fix=SET_THE_CLUSTER).model_dump_json()
    assert "--workers" in stored
    assert "workers=..." in in_python(str(Finding.model_validate_json(stored)))


@pytest.mark.parametrize(
    "result",
    [
        lambda: gpuscale.load(folder("script")),
        lambda: gpuscale.plan(STORED_RUN),
        lambda: gpuscale.dry_run("groupby", device="cpu"),
        lambda: gpuscale.size("7B", tokens="1T", inference=True),
        lambda: gpuscale.autoscale(STORED_RUN, duration="60s", rate=50, ceiling=2),
    ],
    ids=["run", "plan", "dry_run", "size", "autoscale"],
)
def test_a_notebook_names_no_flag(result):
    flag = re.compile(r"(?<!\S)--[a-z]+")
    made = result()
    assert flag.search(made.render())
    assert flag.findall(repr(made) + made._repr_html_()) == []


@pytest.mark.parametrize(
    ("error", "shared"),
    [
        ("KeyError: 'payroll'", "KeyError: <removed>"),
        ("PayrollError: no", "<removed>"),
        ("Timed out while it ran payroll", "<removed>"),
    ],
)
def test_only_the_name_of_a_built_in_exception_is_shared(error, shared):
    assert anonymous(error_text(error)) == shared
    failure = Failure(workers=4, status="failed", reason=error)
    finding = failure.finding("job", "")
    assert Anonymizer().record(failure).reason == shared
    assert Anonymizer().record(finding).message == f"job failed at 4 workers: {shared}."


def test_a_saved_plan_shares_no_error_of_the_job():
    run = gpuscale.load(folder("crashes_at_4"))
    reason = run.series[0].failures[0].reason.partition(": ")[2]
    gpuscale.plan(run, price=1).save("plan.json")
    page = gpuscale.load(STORED_RUN).including("plan.json")
    assert reason in page.render("html") and reason not in page.render("html", anonymize=True)
