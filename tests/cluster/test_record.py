"""gpuscale.record on a cluster that is not ours."""

import sys
import time

import dask
import numpy as np
import pytest
from distributed import (
    Client,
    Event,
    LocalCluster,
    get_task_stream,
    performance_report,
    wait,
    worker_client,
)
from distributed.metrics import context_meter

import gpuscale
from tests import jobs
from tests.helpers import codes, execute, fake_driver_environment

pytestmark = pytest.mark.dask


def fingerprint(client):
    def of_worker(dask_worker):
        import traceback

        stacks = map(traceback.extract_stack, sys._current_frames().values())
        ours = [stack[0].name for stack in stacks if "hidden_thread" in stack[0].filename]
        patched = {"execute", "gather_dep", "digest_metric"} & set(vars(dask_worker))
        tapped = "submit" in vars(dask_worker.executors["default"])
        kinds = type(dask_worker.data.slow), type(sys._current_frames)
        return repr((list(dask_worker.plugins), ours, patched, tapped, kinds))

    def of_scheduler(dask_scheduler):
        return sorted(dask_scheduler.plugins), sorted(dask_scheduler.worker_plugins)

    here = set(vars(client)), sys._current_frames
    return client.run(of_worker), client.run_on_scheduler(of_scheduler), here


def test_the_cluster_is_left_as_it_was_even_after_an_error(client):
    before = fingerprint(client)
    with pytest.raises(ZeroDivisionError), gpuscale.record(client) as trace:
        assert fingerprint(client) != before
        with pytest.raises(RuntimeError, match="already being recorded"), gpuscale.record(client):
            pass
        client.submit(lambda: 1 / 0).result()
    assert fingerprint(client) == before and trace.tasks == 1


def test_a_profiler_freezes_no_recorded_worker(client):
    with gpuscale.record(client) as trace:
        assert client.submit(jobs.profile_while_collecting).result(timeout=20) == 1
    assert trace.tasks == 1


def test_reads_are_found_by_stack_by_region_and_by_dasks_meter(client, tmp_path):
    def marked():
        with gpuscale.region("io"):
            time.sleep(0.3)
        with context_meter.meter("I/O"):
            time.sleep(0.3)
        time.sleep(0.3)

    def piped():
        import subprocess

        subprocess.Popen(["sleep", "0.3"], stdout=subprocess.PIPE).stdout.read()

    client.run(lambda: gpuscale.region and None)
    with gpuscale.record(client) as trace:
        client.gather([client.submit(marked), client.submit(piped)])
    assert trace.account["io"] > 0.75 and trace.account["useful"] > 0.15
    assert "<table>" in trace._repr_html_()


def test_a_slow_transfer_is_communication(client):
    one, other = client.nthreads()
    with gpuscale.record(client) as trace:
        made = client.submit(jobs.make_slow, workers=[one], pure=False)
        client.submit(bool, made, workers=[other]).result()
    (transfer,) = trace._events["transfers"].itertuples()
    assert transfer.stop - transfer.start > 0.11 and trace.account["communication"] > 0.05


@pytest.mark.slow
def test_nothing_is_capped_at_dasks_thousand_transfers(client):
    one, other = client.nthreads()
    client.run(lambda dask_worker: setattr(dask_worker.state, "transfer_message_bytes_limit", 1))
    try:
        with gpuscale.record(client) as trace:
            parts = client.map(str, range(1100), workers=[one], pure=False)
            client.submit(len, parts, workers=[other]).result()
    finally:
        client.run(
            lambda dask_worker: setattr(dask_worker.state, "transfer_message_bytes_limit", 5e7)
        )
    assert [len(trace._events[name]) for name in ("tasks", "edges", "transfers")] == [
        1101,
        1100,
        1100,
    ]


def test_coroutines_and_tasks_that_secede_still_add_up(client):
    async def coroutine():
        import asyncio

        await asyncio.sleep(0.2)

    def parent():
        with worker_client() as inner:
            return inner.submit(time.sleep, 0.3, pure=False).result()

    with gpuscale.record(client) as trace:
        client.gather([client.submit(coroutine), client.submit(parent)])
    tasks = trace.to_frame().set_index("group")
    held = tasks["stop"] - tasks["start"]
    assert held["coroutine"] > 0.19 and held["parent"] > 0 and held["sleep"] > 0.29
    assert tasks["stop"]["parent"] < tasks["stop"]["sleep"]  # It gave up its slot while it waited.
    assert sum(trace.account.values()) == pytest.approx(2 * trace.seconds)


def test_an_unreliable_recording_gives_unknown(client):
    with gpuscale.record(client) as empty:
        pass
    began, go = Event(), Event()
    with gpuscale.record(client) as early:
        running = client.submit(lambda: (began.set(), go.wait()), pure=False)
        began.wait()
    assert early.verdict == "unknown" and "unfinished" in codes(early)
    with gpuscale.record(client) as late:
        go.set()
        wait(running)
    assert (empty.verdict, late.verdict) == ("unknown", "unknown")
    assert "no_tasks" in codes(empty) and "already_running" in codes(late)


@pytest.mark.slow
def test_dasks_own_reports_agree_with_the_recording(client):
    client.submit(jobs.nap, 0).result()
    with (
        performance_report("report.html"),
        get_task_stream(client, plot="save", filename="stream.html"),
        gpuscale.record(client) as recorded,
    ):
        dask.compute([jobs.task(jobs.nap, seconds) for seconds in (1.5, 0.1, 0.1, 0.1)])
    for imported in map(gpuscale.explain, ("report.html", "stream.html")):
        assert (imported.workers, imported.tasks) == (recorded.workers, recorded.tasks)
        assert imported.verdict == "scheduling"
        assert 1.5 < imported.seconds < recorded.seconds
        seconds = [each.to_frame().eval("stop - start").sum() for each in (imported, recorded)]
        assert seconds[0] == pytest.approx(seconds[1], rel=0.1)


@pytest.mark.slow
def test_only_our_clients_tasks_are_ours(client, tmp_path):
    class PayrollRow:
        pass

    def payroll_of_colleague(_):
        (tmp_path / "payroll").write_text("")
        time.sleep(0.1)
        return PayrollRow()

    def payroll_driver():
        with worker_client() as inner:
            inner.submit(payroll_of_colleague, -1).result()

    with Client(client.scheduler.address, set_as_default=False) as other:
        theirs = other.map(payroll_of_colleague, range(10))
        theirs[0].result()
        with gpuscale.record(client) as trace:
            other.submit(payroll_driver).result()
            theirs += other.map(payroll_of_colleague, range(10, 30))
            theirs[10].result()
            client.gather(client.map(time.sleep, [0.1] * 4, pure=False, priority=-1))
        other.gather(theirs)
    assert set(trace.to_frame()["group"]) == {"sleep"} and trace.tasks == 4
    assert (
        codes(trace) - {"busy_machine"} == {"other_clients"}
        and "Other clients ran" in trace.warnings[0]
    )
    assert "other_clients" in {each.cause for each in trace.causes}
    assert sum(trace.account.values()) == pytest.approx(2 * trace.seconds)
    tables = (each.to_csv() for name, each in trace._events.tables.items() if name != "files")
    assert "payroll" not in ("".join(tables) + trace._events.info.model_dump_json()).lower()


@pytest.mark.slow
def test_spilling_is_memory():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "2GB"}
    with (
        dask.config.set({"distributed.worker.memory.target": 0.02}),
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
        gpuscale.record(client) as trace,
    ):
        parts = [client.submit(np.ones, 4_000_000, pure=False) for _ in range(8)]
        assert not any(part.exception() for part in parts)  # `wait` needs a default client.
        client.gather(client.map(len, parts))
    assert set(trace._events["stalls"]["kind"]) >= {"spill-disk", "unspill-disk"}
    assert trace.account["memory"] > 0.02


KERNELS = """
import fake_nvidia, gpuscale
from distributed import Client, LocalCluster

if __name__ == "__main__":
    options = dict(threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        one, other = client.nthreads()
        with gpuscale.record(client) as trace:
            made = client.submit(fake_nvidia.launch, 1.0, workers=[one])
            client.submit(bool, made, workers=[other]).result()
    print(trace.account["useful"], trace.account["communication"])
"""


@pytest.mark.slow
def test_an_asynchronous_kernel_is_compute_not_communication(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    result = execute([sys.executable, "kernels.py"], env=fake_driver_environment())
    assert result.returncode == 0, result.stderr
    useful, communication = map(float, result.stdout.split())
    assert useful > 0.9 and communication < useful


@pytest.mark.dask
def test_what_the_job_did_is_recorded(client, tmp_path):
    import dask.array as da
    import dask.dataframe as dd
    import numpy as np
    import pandas as pd

    from gpuscale.capture.recording.recorder import Recorder

    for n in range(3):
        pd.DataFrame({"key": range(50), "other": n}).to_parquet(tmp_path / f"{n}.parquet")
    with Recorder(client) as recorder:
        table = dd.read_parquet([str(tmp_path / f"{n}.parquet") for n in range(2)])
        table.merge(table, on="key", how="left", broadcast=True).sum().compute()
        client.submit(len, np.ones(10**6), pure=False).result()
        da.from_array(np.ones(10), 5).sum().compute()
    trace = recorder.trace
    arguments = set(map(tuple, trace["arguments"][["name", "value"]].to_numpy()))
    assert {("how", "left"), ("broadcast", "True"), ("columns", "2")} <= arguments
    assert set(trace["opened"]["file"]) == {str(tmp_path / f"{n}.parquet") for n in range(2)}
    assert set(trace["footers"]["rows"]) == {50}
    assert trace["payloads"]["nbytes"].max() > 8e6
    assert trace["stalls"].query("kind == 'large-task'")["nbytes"].max() > 8e6
    assert trace["parts"]["name"].str.contains("read_parquet").any()
