"""Jobs with one planted fault each, for the recordings that the other jobs do not give."""

import hashlib
import os
import threading
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import get_worker, wait

from tests.jobs import burn, load, nap, task


def two_long_tasks_last():
    short = [task(nap, 0.02) for _ in range(60)]
    return [task(nap, 1.0, *short) for _ in range(2)]


def finish(seconds, *inputs):
    return nap(seconds)


def long_among(short, long):
    slow = [dask.delayed(nap, name="finish")(1.0, dask_key_name=f"finish-{n}") for n in range(long)]
    return slow + [task(nap, 0.03) for _ in range(short)]


def two_partitions():
    return [task(nap, 0.5) for _ in range(2)]


def waits_for_the_scheduler(client):
    client.run_on_scheduler(time.sleep, 0.6)
    return [task(nap, 0.1) for _ in range(2)]


def loop_of_computes():
    for _ in range(6):
        task(nap, 0.15).compute()


def slow_graphs(client):
    """Each step is wide enough, and building its graph takes as long as running it."""
    import dask.array as da

    for step in range(3):
        array = da.full(4, step, chunks=1)
        for _ in range(150):
            array = array + 1
        array.map_blocks(pause, dtype=int).compute()


def pause(block):
    nap(0.12)
    return block


def serial_end(split_out=None):
    parts = [task(nap, 0.05) for _ in range(16)]
    return task(finish, 0.8, *parts)


def serial_end_unsplit():
    return serial_end()


def pinned(client):
    first = sorted(client.nthreads())[:1]
    return client.map(nap, [0.06] * 16, workers=first, pure=False)


def stays_with_its_data(client):
    """Dask keeps the tasks beside an input that it takes to be too large to copy."""
    one = [min(client.nthreads())]  # With fewer than five inputs, Dask spreads the tasks anyway.
    heavy = [client.submit(Heavy, pure=False, workers=one) for _ in range(5)]
    wait(heavy)
    return [client.submit(nap, 0.04, *heavy, pure=False) for _ in range(48)]


class Heavy:
    def __sizeof__(self):
        return 10**8


def graph_grows(workers):
    return [task(nap, 0.06) for _ in range(8 * workers)]


def pack_for(seconds):
    nap(0.02)
    return Packed(seconds)


class Packed:
    def __init__(self, seconds):
        self.seconds = seconds

    def __reduce__(self):
        nap(self.seconds)
        return int, ()


def slow_results(client):
    """The client takes each result as it comes, and a worker that packs one starts no task."""
    from distributed import as_completed

    for future in as_completed(client.map(pack_for, [0.1] * 12, pure=False)):
        future.result()


def many_columns(seed):
    rows = np.random.default_rng(seed).integers(0, 1000, (400, 300))
    return pd.DataFrame(rows).rename(columns=str)


def repacks():
    frame = dd.from_map(many_columns, range(12), meta=many_columns(0).iloc[:0])
    return frame.shuffle("0", shuffle_method="p2p").map_partitions(len)


def decode(path):
    return len(pd.read_csv(path))


def decodes(path):
    return [task(decode, path) for _ in range(8)]


def reads_each_file(data):
    return dd.read_parquet(data).map_partitions(len)


def straggler_on_small_files(data):
    """The files are many and small, but the job loses its time to one long task."""
    return [task(nap, seconds) for seconds in [1.0] + [0.02] * 15]


def one_row_group(data):
    from tests.jobs import partitions

    return partitions(data)


def spin(stop):
    block = bytes(2**20)
    while not stop.is_set():
        hashlib.sha256(block)


def load_beside_a_thread(path, lasting):
    stop, worker = threading.Event(), get_worker()
    if not hasattr(worker, "spinning"):
        threading.Thread(target=spin, args=(stop,), daemon=True).start()
    if lasting:
        worker.spinning = True
    try:
        return load(path)
    finally:
        if not lasting:
            stop.set()


def one_volume_beside_a_thread(data, lasting):
    return [task(load_beside_a_thread, data, lasting) for _ in range(24)]


def burns(tasks=16):
    return [task(burn, 0.05) for _ in range(tasks)]


def hold(seconds):
    kept = np.ones(52_000_000)
    return nap(seconds, kept)


def pauses(client):
    """The worker's first thread holds so much that Dask gives the second no task."""
    big = client.submit(hold, 1.5, pure=False)
    nap(0.6)
    return [big, *client.map(nap, [0.05] * 4, pure=False)]


def uneven_repeats():
    seconds = 0.3 if os.path.exists("turn") else 1.2
    os.remove("turn") if seconds == 0.3 else open("turn", "w").close()
    return [task(nap, seconds) for _ in range(2)]


def crashes_at(workers, size):
    return [task(divide, workers - size) for _ in range(16)]


def divide(by):
    nap(0.05)
    return 0 / by


def loses_rows(workers):
    """Above two workers it drops half of the work, and so is fast and wrong."""
    return task(sum, [task(nap, 0.05 if workers < 4 else 0.02) for _ in range(16)] + [workers // 4])


def launch(seconds):
    import fake_nvidia

    return bool(fake_nvidia.launch(seconds))


def kernels():
    return [task(launch, 0.25) for _ in range(4)]


def copies_between_gpus(client):
    import cupy

    workers = list(client.nthreads())
    parts = [client.submit(cupy.ones, 1_000_000, workers=[w], pure=False) for w in workers]
    return [client.submit(nap, 0.1, *parts, workers=[w], pure=False) for w in workers]


def device_frame():
    import cudf

    return cudf.DataFrame({"a": np.ones(10)})


def frames_outgrow_the_limit(client):
    import cupy

    parts = [client.submit(cupy.ones, 1_000_000, pure=False) for _ in range(3)]
    return client.submit(lambda *held: len(held), client.submit(device_frame, pure=False), *parts)


def cudf_spills():
    return [task(spill_by_cudf) for _ in range(2)]


def spill_by_cudf():
    from cudf.core.buffer.spill_manager import get_global_manager

    time.sleep(0.3)
    get_global_manager().statistics.log_spill("gpu", "cpu", 2**20, 0.3)


def waits_between(client):
    for _ in range(3):
        client.gather(client.map(nap, [0.1] * 2, pure=False))
        time.sleep(0.4)
