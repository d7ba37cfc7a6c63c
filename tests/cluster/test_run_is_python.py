"""`gpuscale run` against plain `python`: everything that a program leaves must be the same."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

import gpuscale
from tests.helpers import GPUSCALE, execute, wait_until, write
from tests.programs import CLIENT, PLAIN, WITH_DASK

pytestmark = pytest.mark.slow

PACKAGE = f"""
    import time
    from distributed import Client

    def main():
        with {CLIENT} as client:
            for _ in range(5):
                client.submit(time.sleep, 0.1, pure=False).result()
    """
LAUNCHER = """
    import sys
    from jobs.core import main
    if __name__ == '__main__':
        sys.exit(main())
    """


def all_that_is_left(runner, source, **options):
    """Both ways run in the same folder, so that paths are the same too."""
    folder = Path("work").absolute()
    shutil.rmtree(folder, ignore_errors=True)
    write(folder / "job.py", source)
    write(folder / "data" / "precious", "kept")
    if "random.MINE" in source:
        write(folder / "random.py", "MINE = 1")
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"}
    options = {"env": environment | {"PYTHONDONTWRITEBYTECODE": "1"}} | options
    done = execute([*runner, "job.py", "--", "-m", "a b"], cwd=folder, input="typed", **options)
    files = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    return done.returncode, done.stdout, files, done.stderr


@pytest.mark.parametrize("name", [*PLAIN, *WITH_DASK])
def test_a_program_leaves_what_it_leaves_under_python(name, tmp_path):
    source = (PLAIN | WITH_DASK)[name]
    *plain, errors = all_that_is_left([sys.executable], source)
    *measured, report = all_that_is_left([*GPUSCALE, "run", "--out", tmp_path / "run"], source)
    assert measured == plain, report
    if name in WITH_DASK:
        assert len(gpuscale.load("run")._run.trace(0)["tasks"]) == 1
    elif "0x" not in errors:
        assert report.startswith(errors) and "Nothing was recorded" in report


def test_flags_ignored_signals_open_files_and_a_sitecustomize_are_inherited(tmp_path):
    write("site/sitecustomize.py", "print('customised')")
    source = """
        import os, signal, sitecustomize, sys
        print(__debug__, sys.stdout.write_through, signal.getsignal(signal.SIGINT))
        print(sitecustomize.__file__, os.environ["PYTHONPATH"], os.read(7, 9))
        """
    shell = ["sh", "-c", 'trap "" INT; exec "$@" 7<data/precious', "sh", sys.executable, "-O", "-u"]
    env = {"PYTHONPATH": str(tmp_path / "site")}
    plain = all_that_is_left(shell, source, env=env)[1]
    assert "False True 1" in plain and "b'kept'" in plain
    measured = all_that_is_left([*shell, "-m", "gpuscale", "run"], source, env=env)[1]
    assert measured == f"customised\n{plain}"  # The first is of gpuscale's own process.


WAITS = """
    import os, pathlib, signal, time
    heard = []
    for name in ("SIGINT", "SIGUSR1", "SIGHUP"):
        signal.signal(getattr(signal, name), lambda number, _: heard.append(number))
    pathlib.Path("pid").write_text(str(os.getpid()))
    while signal.SIGHUP not in heard:
        time.sleep(0.01)
    print(*heard)
    """


@pytest.fixture
def waiting():
    command = [*GPUSCALE, "run", write("waits.py", WAITS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        wait_until(lambda: Path("pid").exists() and Path("pid").read_text())
        yield process
        process.kill()


def test_a_signal_arrives_once_whether_it_is_sent_to_the_command_or_its_group(waiting):
    os.killpg(waiting.pid, signal.SIGINT)
    waiting.send_signal(signal.SIGUSR1)
    # Signals that wait together are taken lowest first, so SIGHUP must not overtake.
    status = Path(f"/proc/{waiting.pid}/status")
    wait_until(lambda: "ShdPnd:\t0000000000000000" in status.read_text())
    waiting.send_signal(signal.SIGHUP)
    assert sorted(waiting.communicate()[0].split()) == [b"1", b"10", b"2"]
    assert waiting.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_ending_the_command_ends_the_program(waiting, number):
    family = psutil.Process(waiting.pid).children()
    assert int(Path("pid").read_text()) in [each.pid for each in family]
    waiting.send_signal(number)
    assert (waiting.communicate()[0], waiting.returncode) == (b"", -number)
    wait_until(lambda: not any(os.path.exists(f"/proc/{each.pid}/cwd") for each in family))


def test_a_report_that_cannot_be_stored_leaves_the_status_alone():
    source = f"from distributed import Client\n{CLIENT}.submit(abs, 1).result()\nopen('run', 'w')"
    done = execute([*GPUSCALE, "run", "--out", "run", write("job.py", source)])
    assert done.returncode == 0 and "Cannot use run" in done.stderr


def test_work_in_a_thread_that_outlasts_the_main_module_is_recorded(client):
    source = f"""
        import threading, time
        from distributed import Client
        client = Client({client.scheduler.address!r})
        def work():
            for _ in range(3):
                client.submit(time.sleep, 0.3, pure=False).result()
        threading.Thread(target=work).start()
        """
    done = execute([*GPUSCALE, "run", "--out", "run", write("job.py", source)])
    point = gpuscale.load("run").series[0].points[0]
    assert (point.status, point.tasks) == ("ok", 3), done.stderr


@pytest.mark.parametrize(
    "words", [["-m", "jobs"], ["nightly"], ["--own", "jobs", "calls.py"]], ids=["m", "tool", "own"]
)
def test_an_installed_packages_lines_are_the_users(words, tmp_path, cli, trusting_a_busy_machine):
    installed = tmp_path / "env" / "site-packages"
    write(installed / "jobs" / "__init__.py", "")
    write(installed / "jobs" / "__main__.py", "from .core import main\nmain()")
    write(installed / "jobs" / "core.py", PACKAGE)
    write("calls.py", "import jobs.core\njobs.core.main()")
    tool = write(tmp_path / "bin" / "nightly", f"#!{sys.executable}{textwrap.dedent(LAUNCHER)}")
    Path(tool).chmod(0o755)
    paths = {"PYTHONPATH": str(installed), "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    done = execute([*GPUSCALE, "run", "--out", "run", *words], env=os.environ | paths)
    assert done.returncode == 0, done.stderr
    longest = max(gpuscale.load("run").series[0].points[0].lines, key=lambda line: line.seconds)
    assert (longest.file, longest.line) == ("jobs/core.py", 7)
    if words[0] == "-m":
        job_file = cli("plan", "run", "--price", 1, "--emit", "slurm").out
        assert "python -m jobs" in job_file


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["missing.py"], "There is no script missing.py"),
        (["json"], "--module"),
        (["ls"], "not a Python program"),
        (["theirs"], "belongs to the Python in /opt/other/bin"),
        (["--own", "my-jobs", "job.py"], "'my-jobs', which is not installed"),
    ],
)
def test_what_cannot_be_run_is_refused(cli, words, said, tmp_path, monkeypatch):
    write("job.py", "open('ran', 'w')")
    Path(write("bin/theirs", "#!/opt/other/bin/python3.11\nopen('ran', 'w')")).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    result = cli("run", *words)
    assert result.status == 2 and said in result.err and not Path("ran").exists()


@pytest.mark.parametrize(
    ("handler", "status", "said"),
    [("raise", 1, "stopped before it gave"), ("pass", 0, "no Dask client was given work")],
)
def test_a_cluster_that_did_not_start_is_not_one_that_idles(handler, status, said):
    source = f"""
        from distributed import LocalCluster
        try:
            LocalCluster(n_workers=1, processes=False, dashboard_address=None, no_such_option=1)
        except Exception:
            {handler}
        """
    done = execute([*GPUSCALE, "run", write("job.py", source)])
    assert done.returncode == status and said in done.stderr and "never connects" not in done.stderr


def test_a_cluster_with_no_client_is_named():
    source = """
        import dask
        from distributed import LocalCluster
        cluster = LocalCluster(n_workers=1, processes=False, dashboard_address=None)
        dask.delayed(abs)(1).compute()
        """
    done = execute([*GPUSCALE, "run", write("job.py", source)])
    assert done.returncode == 0 and "starts a cluster and never connects to it" in done.stderr
