"""`verify` on scripts that need no cluster. No test here judges a measured time."""

import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import gpuscale
from gpuscale.report.trust import Judged
from gpuscale.studies.verify import judging
from gpuscale.studies.verify.bench import Trials
from gpuscale.studies.verify.results import Rules
from gpuscale.studies.verify.untracked import Untracked
from tests.helpers import write

ONCE = {"budget": "0.001s", "progress": False}
"""Each form runs once, and the old one again if they differ."""

TABLE = """
import os, sys
import numpy as np, pandas as pd
table = pd.DataFrame({{"id": np.arange(1_000_000), "value": np.random.default_rng(0).random(1_000_000)}})
{change}
os.makedirs("out", exist_ok=True)
for part in range({parts}):
    with open(f"out/part.{{part}}.parquet", "wb") as file:
        table[part::{parts}].to_parquet(file, index=False)
"""


def scripts(old, new):
    Path("old.py").write_text(old), Path("new.py").write_text(new)
    return "old.py", "new.py"


def contents(folder="."):
    files = (each for each in Path(folder).rglob("*") if each.is_file())
    return {str(each): each.read_bytes() for each in files}


def test_one_changed_row_in_a_million_is_found_and_the_old_output_is_put_back(cli):
    changed = TABLE.format(change="table.loc[765_432, 'value'] += 0.001", parts=7)
    result = cli("verify", *scripts(TABLE.format(change="", parts=4), changed), "--format", "json")
    found = result.json()
    assert (result.status, found["same_answer"], found["result"]) == (1, False, "inconclusive")
    assert "out/part.*.parquet" in found["first_difference"]
    assert "where 'id' is 765432, 'value' is " in found["first_difference"]
    assert len(os.listdir("out")) == 4 and len(pd.read_parquet("out")) == 1_000_000


def test_the_same_rows_in_other_partitions_pass_and_files_left_over_are_named():
    old, new = (TABLE.format(change="", parts=parts) for parts in (5, 3))
    found = gpuscale.verify(*scripts(old, new), **ONCE)
    assert found.same_answer is True and found.passed and found.first_difference is None
    assert found.findings[-1].code == "stale_output"
    assert "leaves 2 files" in found.warnings[-1] and len(pd.read_parquet("out")) == 1_000_000


def test_both_forms_get_the_arguments_and_a_printed_difference_is_quoted(cli):
    job = "import sys\nprint('rows', 70)\nprint(sys.argv[1:], {})"
    result = cli("verify", *scripts(job.format(100), job.format(101)), "--", "--day", "a b")
    assert result.status == 1 and "does not give the answer" in result.out
    assert "\"['--day', 'a b'] 101\" in place of" in " ".join(result.out.split())


def test_what_varies_by_itself_is_no_difference_and_no_sameness():
    job = "import random\nprint('draw', random.randrange(10**12))"
    found = gpuscale.verify(*scripts(job, job), **ONCE)
    assert found.same_answer is None and found.passed and "varies" in found.answer


def test_a_form_that_fails_is_an_error_and_its_half_written_output_goes(cli):
    job = "file = open('total.txt', 'w')\nfile.write('total {}')\nfile.close()\n"
    result = cli("verify", *scripts(job.format(700), job.format(7) + "1 / 0"))
    assert result.status == 1 and "new.py failed. ZeroDivisionError" in result.err
    assert Path("total.txt").read_text() == "total 700"


def test_a_job_that_appends_runs_once_unless_it_is_reset(cli):
    job = "open('ledger.csv', 'a').write('a,100\\n')"
    result = cli("verify", *scripts(job, job))
    assert result.status == 1 and "has run once and is not repeated" in result.err
    assert "To verify it" in result.err and Path("ledger.csv").read_text() == "a,100\n"
    assert gpuscale.verify("old.py", "new.py", before_each="rm ledger.csv", **ONCE).same_answer
    assert Path("ledger.csv").read_text() == "a,100\n"
    assert "--repeat-writes" not in cli("fix", "old.py").err


def test_a_file_that_another_program_writes_meanwhile_is_never_replaced_or_removed():
    other = "import os\nos.system('echo 1,{0} >> monitor.csv; echo 1,2 > made_{0}.csv')\nprint('n', 500)"
    gpuscale.verify(*scripts(other.format(1), other.format(2)), **ONCE)
    assert "1,2" in Path("monitor.csv").read_text() and Path("made_2.csv").exists()


def test_an_upload_leaves_the_answer_uncompared():
    job = """
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem
with AbstractBufferedFile(AbstractFileSystem(), "bucket/key", "wb") as file:
    file.write(b"rows")
print("rows", 500)
"""
    found = gpuscale.verify(*scripts(job, job), **ONCE)
    assert found.same_answer is None and "remote store" in found.answer


def git(*words):
    who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    return subprocess.run(["git", *who, *words], check=True, capture_output=True).stdout


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A script whose helper, package and setting are tracked, and whose data is not."""
    files = {
        "repo/jobs/etl.py": """
            import shutil
            from pathlib import Path
            import helper, installed
            beside = (Path(__file__).resolve().parent / "local.txt").read_text()
            data = Path("../shared.txt").read_text(), Path("data/rows.txt").read_text()
            Path("data/scratch").write_text("x"), Path("data/scratch").unlink()
            shutil.rmtree("out", ignore_errors=True)
            Path("out").mkdir()
            found = helper.N, installed.N, Path("rate.txt").read_text(), beside, *data
            Path("out/total.txt").write_text(str(found))
        """,
        "repo/jobs/helper.py": "N = 100",
        "repo/src/installed.py": "N = 100",
        "repo/rate.txt": "100",
    }
    untracked = dict.fromkeys(("repo/jobs/local.txt", "repo/data/rows.txt", "shared.txt"), "x")
    for name, text in (files | untracked).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write(name, text)
    monkeypatch.chdir("repo")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "repo/src"))
    git("init", "-q")
    git("add", *(name.removeprefix("repo/") for name in files))
    git("commit", "-qm", "first")


@pytest.mark.parametrize("file", ["jobs/helper.py", "src/installed.py", "rate.txt", None])
def test_a_revision_runs_with_its_own_files_and_the_checkouts_data(checkout, file):
    if file:
        Path(file).write_text(Path(file).read_text().replace("100", "101"))
    before = contents()
    found = gpuscale.verify("jobs/etl.py", base="HEAD", **ONCE)
    assert found.same_answer is (not file)
    after = contents()
    assert (b"101" in after.pop("out/total.txt")) == bool(file) and after == before
    if file:
        now, _, was = found.first_difference.partition("in place of")
        assert "101" in now and "101" not in was


@pytest.mark.parametrize(
    ("file", "text", "same"),
    [
        ("jobs/helper.py", "# Cents.\nN = (\n    100\n)", True),
        ("README.md", "Read me.", True),
        ("rate.txt", "100", True),  # Only its date is new.
        ("jobs/helper.py", "N = 99 + 1", False),
        ("settings.toml", "rows = 2", False),
    ],
)
def test_a_commit_of_comments_or_documents_passes_however_noisy_its_times(
    checkout, file, text, same
):
    write(file, text)
    git("add", *[file] * (file != "rate.txt"), "jobs/etl.py")
    found = gpuscale.verify("jobs/etl.py", base="HEAD", **ONCE)
    assert (found.same_code, found.outcome) == (same, "pass" if same else "inconclusive")
    assert found.passed and found.render("markdown").startswith(f"**{found.outcome.title()}: ")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("jobs/etl.py", "Give two scripts"),
        ("jobs/etl.py none.py", "There is no script none.py"),
        ("jobs/etl.py jobs/etl.py --days 8", "own arguments go after --"),
        ("--base nowhere jobs/etl.py", "no revision 'nowhere'"),
        ("--base=--help jobs/etl.py", "no revision '--help'"),
        ("--base HEAD jobs/local.txt", "HEAD has no jobs/local.txt"),
        ("--base HEAD ../shared.txt", "is in no git checkout"),
        ("--base HEAD jobs/etl.py --fail-over 10", "such as 10%"),
        ("--base HEAD jobs/etl.py --fail-over task=5%", "one of time, counts, tasks"),
        ("--base HEAD jobs/etl.py --fail-over 5% --fail-over time=9%", "each limit once"),
        ("--base HEAD jobs/etl.py --budget soon", "budget is 'soon'"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(checkout, cli, words, said):
    result = cli("verify", *words.split())
    assert result.status == 2 and said in result.err and not Path("out").exists()


@pytest.mark.parametrize("typed", ["12.5%", " 12,5 % ", "0.125", 0.125])
def test_a_limit_is_read_as_people_type_it(typed):
    assert Rules(fail_over=typed).fail_over == {"time": 0.125}


def trials(*seconds, start=2.0, recorded=True):
    walls = [each + start for each in seconds]
    return Trials([each if recorded else None for each in seconds], walls, [None] * len(seconds))


@pytest.mark.parametrize(
    ("after", "clock", "result"),
    [
        (trials(2.0, 2.1), "job", "faster"),
        (trials(2.0), "job", "inconclusive"),
        (trials(8.0, 8.2), "job", "slower"),
        (trials(4.0, 4.1), "job", "same"),
        (trials(2.0, 2.1, start=4.0), "process", "same"),  # The work has moved into an import.
        (trials(1.0, 1.1, recorded=False), "process", "faster"),
    ],
)
def test_time_that_leaves_the_jobs_clock_is_no_gain(after, clock, result):
    before = trials(4.0, 4.1)
    assert (judging.times_of(before, after).clock, judging.judged(before, after).result) == (
        clock,
        result,
    )


def test_a_change_to_code_that_only_the_first_trial_ran_is_not_called_the_same():
    job = "import os\nos.path.exists('in.csv') or open('in.csv', 'w').write('n\\n700')\nprint('n', 700)"
    forms = scripts(job, job.replace("n700", "n701"))
    found = gpuscale.verify(*forms, **ONCE)
    assert found.same_answer is None and "only the first trial wrote in.csv" in found.answer
    assert gpuscale.verify(*forms, before_each="rm -f in.csv", **ONCE).same_answer is False


@pytest.mark.parametrize(("high", "wins"), [(0.9, True), (0.97, False)])
def test_an_edit_that_is_barely_faster_is_no_sure_win(high, wins):
    assert judging.surely_wins(Judged("faster", 0.77, 0.61, high)) is wins


def test_turns_cancel_a_drift_also_when_the_working_tree_goes_first(checkout, cli, monkeypatch):
    monkeypatch.setattr("gpuscale.studies.verify.study.MOST_TURNS", 2)
    said = cli("verify", "--base", "HEAD", "jobs/etl.py").err.splitlines()
    assert ["at HEAD" in line for line in said if line.endswith(" s")] == [False, True, True, False]


@pytest.mark.parametrize(
    "harm",
    [
        "open('old/rows.txt', 'w')",
        "open('old/more.txt', 'w')",
        "os.remove('old/rows.txt')",
        "os.rename('old/rows.txt', 'moved.txt')",
        "shutil.rmtree('old/inner')",
        "os.chdir('old'); open('rows.txt', 'a')",
        "subprocess.run([sys.executable, '-c', 'open(\"old/rows.txt\", \"w\")'], check=True)",
    ],
)
def test_a_revision_cannot_change_the_checkout_through_a_link(checkout, cli, harm):
    write(
        "job.py", f"import os, shutil, subprocess, sys\nos.makedirs('old', exist_ok=True)\n{harm}"
    )
    git("add", "job.py"), git("commit", "-qm", "second")
    Path("old/inner").mkdir(parents=True)
    (
        write("old/rows.txt", "mine"),
        write("old/inner/rows.txt", "mine"),
        write("job.py", "print(700)"),
    )
    before = contents()
    result = cli("verify", "--base", "HEAD", "job.py")
    assert result.status == 1 and "job.py at HEAD failed" in result.err and contents() == before
    assert "subprocess" in harm or "which is in your checkout" in result.err


@pytest.mark.parametrize("other_disk", [False, True])
def test_a_revision_cannot_change_the_checkout_from_outside_python(
    checkout, monkeypatch, other_disk
):
    job = """
        import os, subprocess
        subprocess.run("echo x > one.bin; echo x > old/two.bin; rm -f old/three.bin", shell=True)
        subprocess.run("echo x > old/newest; echo x > old/new.bin", shell=True)
        print("rows", len(open("data/rows.txt").read()) * 700)
        os.system(f"echo {os.path.realpath('data/rows.txt')} >> $SEEN")
        """
    write("job.py", job)
    git("add", "job.py"), git("commit", "-qm", "second")
    for name in ("one.bin", "old/two.bin", "old/three.bin", "old/four.bin"):
        write(name, "mine")
    Path("old/newest").symlink_to(Path("old/four.bin").absolute())
    write("job.py", "print('rows', len(open('data/rows.txt').read()) * 700)")
    monkeypatch.setenv("SEEN", os.path.abspath("../seen"))
    monkeypatch.setattr(Untracked, "on_another_disk", other_disk)
    before = contents()
    found = gpuscale.verify("job.py", base="HEAD", **ONCE)
    assert contents() == before and found.same_answer is True
    # Copies on another disk are tried once, and the timed trial reads what the working tree does.
    read = Path("../seen").read_text().splitlines()
    originals = [each == os.path.realpath("data/rows.txt") for each in read]
    assert originals == ([False, True] if other_disk else [False])


def test_untracked_files_that_cannot_be_copied_are_refused_by_name(checkout, cli):
    with open("data/huge.bin", "w") as huge:
        huge.truncate(shutil.disk_usage(".").total)
    result = cli("verify", "--base", "HEAD", "jobs/etl.py")
    assert result.status == 2 and "The largest is data/huge.bin." in " ".join(result.err.split())
    os.rename("data", "../data"), os.symlink("../data", "data")
    assert gpuscale.verify("jobs/etl.py", base="HEAD", **ONCE).same_answer is True


def test_a_revision_may_share_dasks_scratch_folder(checkout):
    job = "import os\nos.makedirs(at := 'tmp/dask-scratch-space', exist_ok=True)"
    write("job.py", f"{job}\nopen(at + '/global.lock', 'w').close()\nprint('n', 700)")
    git("add", "job.py"), git("commit", "-qm", "second")
    assert gpuscale.verify("job.py", base="HEAD", **ONCE).same_answer is True
