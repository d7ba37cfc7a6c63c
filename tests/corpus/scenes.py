"""Recordings that no sweep makes: `record` on a cluster in some state, and Dask's task streams."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import dask
import numpy as np
from distributed import Client, LocalCluster, get_task_stream, wait

from gpuscale.capture.recording.recorder import Recorder
from gpuscale.core.run import Trial
from gpuscale.run.store.runs import RunWriter
from tests import jobs
from tests.corpus.jobs import waits_between


@contextlib.contextmanager
def cluster(workers=2, **options):
    options |= {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, **options) as started, Client(started) as client:
        client.run(jobs.nap, 0)
        yield client


@contextlib.contextmanager
def recorded(client, folder, workers=None):
    with Recorder(client, workers) as recorder:
        yield
    with contextlib.closing(RunWriter(folder)) as writer:
        writer.add(Trial(series=0, workers=1, round=0, kind="timed"), recorder.trace)


def no_tasks(folder):
    with cluster() as client, recorded(client, folder):
        time.sleep(0.3)


def begins_and_ends_mid_task(folder):
    with cluster() as client:
        earlier = client.submit(jobs.nap, 1.0)
        time.sleep(0.2)
        with recorded(client, folder):
            later = client.submit(jobs.nap, 3.0)
            wait(earlier)
        wait(later)


def stray_tasks(folder):
    with cluster() as client, recorded(client, folder, list(client.nthreads())[:1]):
        dask.compute(jobs.even(0.1, 8))


def worker_dies(folder):
    with cluster() as client, recorded(client, folder):
        first = client.submit(os.getpid, pure=False)
        os.kill(first.result(), signal.SIGKILL)
        time.sleep(1)
        client.submit(jobs.nap, 0, first).result()


def result_is_lost(folder):
    with cluster() as client, recorded(client, folder):
        first = client.submit(jobs.nap, 0.2)
        wait(first)
        client.run_on_scheduler(_forget_the_result, first.key)
        client.submit(jobs.nap, 0.2, first).result()


def _forget_the_result(key, dask_scheduler):
    dask_scheduler.transitions({key: "released"}, "lost")


def other_clock(folder):
    """The worker's monotonic clock is a day ahead, and the trial too short to match it."""
    with cluster(0) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        worker = subprocess.Popen(["unshare", "-T", "--monotonic=86400", "--kill-child", *command])
        try:
            client.wait_for_workers(1, timeout=30)
            client.submit(abs, 0).result()
            with recorded(client, folder):
                client.submit(abs, 1).result()
        finally:
            worker.kill()


def spills_with_no_limit(folder):
    """The job itself moves its results to disk, in a marked region."""
    import gpuscale

    def moves():
        with gpuscale.region("memory"):
            time.sleep(0.3)

    with cluster(memory_limit=0) as client:
        client.run(lambda: gpuscale.region and None)
        with recorded(client, folder):
            client.gather([client.submit(moves, pure=False) for _ in range(4)])


def _stream(folder, job):
    folder.mkdir()
    with (
        cluster() as client,
        get_task_stream(client, plot="save", filename=str(folder / "stream.html")),
    ):
        client.gather(client.compute(job(client)))


def stream_with_gaps(folder):
    _stream(folder, lambda client: waits_between(client) or [])


def stream_with_transfers(folder):
    def job(client):
        one, other = client.nthreads()
        parts = [client.submit(jobs.make_slow, workers=[one], pure=False) for _ in range(2)]
        parts += [client.submit(jobs.make_slow, workers=[other], pure=False) for _ in range(2)]
        return [client.submit(np.size, parts, workers=[w], pure=False) for w in (one, other)]

    _stream(folder, job)


def shared_cluster(folder):
    with cluster() as client, Client(client.scheduler.address, set_as_default=False) as other:
        theirs = other.map(time.sleep, [1.5] * 2, pure=False)
        time.sleep(0.2)
        with recorded(client, folder):
            client.gather(client.map(jobs.nap, [0.3] * 4, pure=False))
        other.gather(theirs)
