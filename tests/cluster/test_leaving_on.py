"""Nightly runs, the fixture for tests, and recordings that are long or are killed."""

import faulthandler
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytest

import gpuscale
from gpuscale.capture.recording import recorder
from gpuscale.capture.recording.journal import Journal, Piece
from tests.helpers import GPUSCALE, ROOT, execute, wait_until, write

pytestmark = pytest.mark.dask


def enrich(seconds):
    time.sleep(seconds)


@pytest.mark.slow
def test_a_step_is_traced_to_the_line_inside_the_function(client):
    client.run(enrich, 0)  # The workers import this module.
    for night, seconds in enumerate([0.5] * 4 + [2] * 2):
        with gpuscale.record(client, out=f"nights/{night}"):
            client.submit(enrich, seconds, pure=False).result()
        trial = Path(f"nights/{night}/trials/000000/trial.json")  # Other tests run beside this one.
        trial.write_text(json.dumps(json.loads(trial.read_text()) | {"seconds": seconds}))
    change = gpuscale.history("nights").changes[-1]
    assert (change.run, change.function, change.code) == ("4", "enrich", "time.sleep(seconds)")
    assert change.line == enrich.__code__.co_firstlineno + 1


@pytest.mark.parametrize("method", ["p2p", "tasks"])
def test_the_fixture_fails_a_block_that_shuffles(client, gpuscale_record, method):
    frame = dd.from_pandas(pd.DataFrame({"shop": range(80_000)}), npartitions=4)
    with gpuscale_record(client, tasks=20, bytes_shuffled=0, peak_memory="20 GB") as recording:
        frame.sum().compute()
    assert recording.counts.tasks >= 4 and recording.counts.kernel_launches is None
    failing = pytest.raises(
        pytest.fail.Exception, match=r"bytes_shuffled is [\d,]+, over the limit"
    )
    with failing, gpuscale_record(client, bytes_shuffled=0) as recording:
        frame.shuffle("shop", shuffle_method=method).map_partitions(len).compute()
    assert 640_000 <= recording.counts.bytes_shuffled < 4 * 640_000


def test_the_fixture_passes_nothing_that_it_did_not_measure(client, gpuscale_record):
    failing = pytest.raises(
        pytest.fail.Exception, match=r"No task ran.*\n.*was not measured on CPU"
    )
    with failing, gpuscale_record(client, kernel_launches=5):
        pass
    with (
        pytest.raises(gpuscale.InputError, match="no count 'task'"),
        gpuscale_record(client, task=1),
    ):
        pass


def test_no_probe_has_an_assert_for_pytest_to_rewrite():
    probes = (ROOT / "gpuscale/capture/probes").glob("*.py")
    assert [each.name for each in probes if "    assert " in each.read_text()] == []


def rows_kept(dask_worker):
    (probe,) = (each for name, each in dask_worker.plugins.items() if "recording" in name)
    return len(probe.tasks) + len(probe.hand_over.unconfirmed)


def test_checkpoints_empty_every_log_and_lose_nothing(client, monkeypatch):
    monkeypatch.setattr(recorder, "CHECKPOINT_SECONDS", 0.05)
    handlers = client.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.handlers))
    with recorder.Recorder(client) as recording:
        for _ in range(8):
            first = client.map(enrich, [0.02] * 10, pure=False)
            client.gather(client.map(str, first))
        wait_until(lambda: not any(type(client).run(client, rows_kept).values()))
        wait_until(lambda: not recording.watch.submissions and recording.raw.journal.size)
        journal = recording.raw.journal.path
    trace = recording.trace
    assert [len(trace[name]) for name in ("tasks", "edges", "submissions")] == [160, 80, 16]
    assert trace["tasks"]["submitted"].notna().all() and not trace.faults
    assert trace["stacks"]["frames"].str.endswith("enrich;:sleep").any()
    assert not os.path.exists(journal)
    assert client.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.handlers)) == handlers


def test_a_piece_counts_once_and_none_after_a_lost_one(tmp_path):
    journal = Journal(str(tmp_path))
    for numbers in ([0, 1], [1, 2], [4]):
        journal.pieces += [Piece("worker", n, pickle.dumps({"rows": [n]})) for n in numbers]
        journal.write()
    assert journal.read() == ({"worker": {"rows": [0, 1, 2]}}, {"worker": 3})


KILLED = """
    import os, time
    from distributed import Client

    def enrich(row):
        time.sleep(0.1)

    client = Client({address!r})
    open("pid", "w").write(str(os.getpid()))
    while True:
        client.gather(client.map(enrich, range(4), pure=False))
    """


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda each: each.name)
def test_what_a_killed_script_had_done_is_reported(client, number):
    script = write("job.py", KILLED.format(address=client.scheduler.address))
    Path("scratch").mkdir()
    options = {
        "env": os.environ | {"TMPDIR": os.path.abspath("scratch")},
        "stderr": subprocess.PIPE,
    }
    with subprocess.Popen([*GPUSCALE, "run", "--out", "run", script], **options) as command:
        try:
            wait_until(lambda: list(Path("scratch").glob("*/checkpoint")))
        finally:
            os.kill(int(Path("pid").read_text()), number)
        said = command.communicate()[1].decode()
    assert command.returncode == -number and not list(Path("scratch").glob("gpuscale-*"))
    (point,) = gpuscale.load("run").series[0].points
    assert (point.status, point.partial, point.seconds) == ("failed", True, None), said
    assert point.partial_seconds > 1.5 and point.hot_lines[0].function == "enrich"
    assert signal.strsignal(number) in point.reason


def test_a_report_imports_no_cluster_and_no_planning():
    report = f"gpuscale.load({str(ROOT / 'tests/fixtures/run-format-1')!r}).render()"
    names = execute([sys.executable, "-c", f"import sys, gpuscale; {report}; print(*sys.modules)"])
    assert "gpuscale.report.build" in (found := set(names.stdout.split()))
    assert not found & {"distributed", "ruptures", "gpuscale.capacity", "gpuscale.studies"}


def test_a_workers_own_fault_handler_outlasts_a_recording(client):
    client.run(faulthandler.register, signal.SIGTERM, 2, chain=True)
    with gpuscale.record(client, store=False):
        client.submit(int, pure=False).result()
    assert all(client.run(faulthandler.unregister, signal.SIGTERM).values())


@pytest.mark.slow
def test_checkpoints_are_no_files_of_the_job():
    source = """
        import glob, os, time
        from distributed import Client

        def wait():
            while not glob.glob(os.path.join(os.environ["TMPDIR"], "*", "checkpoint")):
                time.sleep(0.05)

        client = Client(processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None)
        client.submit(wait).result()
        """
    Path("scratch").mkdir()
    variables = os.environ | {"TMPDIR": os.path.abspath("scratch")}
    execute([*GPUSCALE, "run", "--out", "run", write("job.py", source)], env=variables, timeout=120)
    run = gpuscale.load("run")._run
    assert run.trace(0)["opened"].empty and run.trials[0].counts.bytes_read == 0
    assert "written" not in {each.kind for each in run.trials[0].answer.outputs}
