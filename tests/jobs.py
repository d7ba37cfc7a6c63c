"""Jobs as a user would write them: nothing here imports gpuscale."""

import ctypes
import fcntl
import gc
import io
import os
import signal
import sys
import time

import dask
import numpy as np
import pandas as pd


def nap(seconds, *inputs):
    time.sleep(seconds)
    return 1


def task(function, *arguments):
    return dask.delayed(function, pure=False)(*arguments)


def even(seconds=0.05, tasks=4):
    return [task(nap, seconds) for _ in range(tasks)]


def straggler():
    return [task(nap, seconds) for seconds in [0.8] + [0.04] * 15]


class QueuedFile(io.FileIO):
    waited = False

    def read(self, size=-1):
        if not self.waited:
            with open(self.name) as volume:
                fcntl.flock(volume, fcntl.LOCK_EX)
                self.waited = nap(0.06)
        return super().read(size)


def load(path):
    with QueuedFile(path) as file:
        return nap(0.02, pd.read_parquet(file))


def one_volume(data):
    return [task(load, data) for _ in range(16)]


class Slow:
    def __reduce__(self):
        nap(0.12)
        return Slow, ()


def make_slow():
    nap(0.08)
    return Slow()


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def busy():
    return [task(burn, 0.1) for _ in range(16)]


def exchange(client):
    """Every worker reads a 16 MB array from each of the others."""
    workers = list(client.nthreads())
    parts = [client.submit(np.random.random, 2_000_000, workers=[w], pure=False) for w in workers]
    return [client.submit(nap, 0, *parts, workers=[w], pure=False) for w in workers]


def raises_at_two(workers):
    return task(divide, workers - 2)


def divide(by):
    return 0 / by


def hangs_at_one(workers):
    return task(nap, 600 if workers == 1 else 0.01)


def holds_the_gil_at_one(workers):
    if workers == 1:
        freeze()
    return even()


def profile_while_collecting():
    """Freezes Python 3.11 for good, unless `sys._current_frames` is guarded."""

    def other_thread(phase, info):
        sys._current_frames()

    before, kept = gc.get_threshold(), []
    gc.callbacks.append(other_thread)
    gc.set_threshold(1, 10**6, 10**6)
    for turn in range(100):
        kept += [[] for _ in range(turn % 3)]
        kept.append((lambda: sys._current_frames())())
    gc.set_threshold(*before)
    gc.callbacks.remove(other_thread)
    return 1


def profiles_everywhere():
    return task(profile_while_collecting) + profile_while_collecting()


def freeze():
    """Holds the GIL, but no core."""
    while True:
        ctypes.PyDLL(None).sleep(600)


def freezes_its_worker_at_one(workers):
    return task(freeze) if workers == 1 else even()


def kills_its_worker_at_one(workers):
    return task(os._exit, 1) if workers == 1 else even()


def kills_the_client_at_one(workers):
    if workers == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return even()


def hoard():
    return nap(60, np.ones(2**27))


def out_of_memory_at_one(workers):
    return task(hoard) if workers == 1 else even()


def survives_a_death(client):
    first = client.submit(os.getpid, pure=False)
    os.kill(first.result(), signal.SIGKILL)
    nap(1)
    return client.submit(nap, 0, first)


def no_tasks():
    return 42


def answers_with_its_size(workers):
    return task(int, workers)


KEPT = []


def keeps_its_futures(client):
    KEPT.append(client.submit(nap, 0.05))
    return KEPT[-1]


def listening_addresses(report):
    import psutil

    family = {os.getpid(), *(each.pid for each in psutil.Process().children(recursive=True))}
    sockets = [each for each in psutil.net_connections() if each.pid in family]
    with open(report, "w") as file:
        print(*(each.laddr.ip for each in sockets if each.status == "LISTEN"), file=file)
    return even()


def draws(client, report):
    numbers = client.run(lambda: np.random.random())
    with open(report, "w") as file:
        print(*numbers.values(), file=file)
    return even()


def crunch(part):
    return nap(len(part) / 50_000)


def partitions(data, partition_size=None):
    import dask.dataframe as dd

    split = "adaptive" if partition_size else False
    frame = dd.read_parquet(data, blocksize=partition_size, split_row_groups=split)
    return frame.map_partitions(crunch, meta=(None, "int64")).size > 0


def with_its_own_cluster():
    from distributed import Client

    kept = Client(processes=False, n_workers=1, dashboard_address=None, set_as_default=False)
    return task(nap, 0, len(kept.nthreads()))


def through_client_run(client, workers, serial=0.0, shared=1.0):
    return client.run(nap, serial + shared / workers)


def only_sets_up(client):
    client.run(os.getpid)
    return nap(1)


def blocks_dasks_report(client):
    """The scheduler runs in this process, and now fails to make its report."""
    client.cluster.scheduler.handlers["performance_report"] = lambda **_: 1 / 0
    return even()
