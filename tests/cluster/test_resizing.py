"""Workers that join and leave while a job is recorded, and a live session that changes."""

import os
import signal

import psutil
import pytest
from distributed import Client, LocalCluster

import gpuscale
from tests.careless_jobs import nap
from tests.helpers import JOBS, codes, wait_until

pytestmark = pytest.mark.slow

OPTIONS = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
THREADS = OPTIONS | {"processes": False, "protocol": "tcp://"}


def work(client, tasks):
    client.gather(client.map(nap, range(tasks), seconds=0.05, pure=False))


@pytest.mark.dask
def test_slots_count_only_while_they_exist():
    with (
        LocalCluster(n_workers=1, **THREADS) as cluster,
        Client(cluster, set_as_default=False) as c,
        gpuscale.record(c) as recording,
    ):
        work(c, 10)
        cluster.scale(4)
        c.wait_for_workers(4)
        work(c, 50)
        cluster.scale(1)
        wait_until(lambda: len(c.nthreads()) == 1)
    assert (recording.tasks, recording.workers, recording.remedies) == (60, 4, ())
    assert "size_changed" in codes(recording) and "3 joined and 3 left" in recording.render()
    assert recording.to_frame()["worker"].nunique() == 4 and 1 < recording.mean_slots < 4
    total = sum(recording.account.values())
    assert total == pytest.approx(recording.mean_slots * recording.seconds)
    assert "number of workers changed" in gpuscale.load(recording.path).render("html")
    with pytest.raises(gpuscale.InputError, match="joined or left"):
        recording.run.predict(8)


@pytest.mark.dask
def test_an_adaptive_cluster_that_begins_and_ends_empty():
    with (
        LocalCluster(n_workers=0, **THREADS) as cluster,
        Client(cluster, set_as_default=False) as c,
    ):
        with gpuscale.record(c) as nothing:
            pass
        cluster.adapt(minimum=0, maximum=2, interval="50ms", wait_count=2)
        with gpuscale.record(c) as recording:
            work(c, 20)
            wait_until(lambda: not c.nthreads())
    assert recording.tasks == 20 and recording.account["useful"] > 0.9
    assert "size_changed" in codes(recording) and "between 0 and" in " ".join(recording.warnings)
    with pytest.raises(gpuscale.GpuscaleError, match="no worker at any time"):
        nothing.render()


@pytest.mark.dask
def test_a_restart_keeps_the_events_and_a_kill_loses_them():
    with (
        LocalCluster(n_workers=1, **OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as c,
    ):
        with gpuscale.record(c) as restarted:
            work(c, 4)
            c.restart()
            work(c, 4)
        with gpuscale.record(c) as killed:
            work(c, 4)
            ((address, pid),) = c.run(os.getpid).items()
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: address not in c.nthreads())
    assert (restarted.tasks, restarted.workers) == (8, 1) and "worker_died" not in codes(restarted)
    assert (killed.verdict, killed.remedies) == ("unknown", ())
    assert "events were lost" in killed.evidence[0]


def test_live_undoes_a_change_that_times_out_and_leaves_no_cluster():
    def start():
        return gpuscale.live(f"{JOBS}:even", device="cpu", dashboard="127.0.0.1:0", timeout=3)

    session = start().wait()
    first = psutil.Process(session._loop.driver.process.pid)
    assert "timeout" in session.set(seconds=600).wait().tried[-1].error
    assert "seconds" not in session.wait().settings and session.latest.tasks == 4
    with pytest.raises(gpuscale.InputError, match="'self'"):
        session.set(self=1)
    second = psutil.Process(session._loop.driver.process.pid)
    family = [first, second, *second.children(recursive=True)]
    with start():  # As when a notebook's cell is run again.
        assert len(family) > 3 and not any(os.path.exists(f"/proc/{p.pid}/cwd") for p in family)
