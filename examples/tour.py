"""Three small jobs for `gpuscale sweep tour`. Each loses its scaling in another way.

Dask, its workers, the files and the messages are real. The hardware is simulated, so that eight
workers can scale on two cores: a sleep stands for a GPU kernel, a slow disk or a slow link.
With `--param cured=true`, each job applies the remedy that its report names.
"""

import fcntl
import io
import tempfile
import time
from pathlib import Path

import dask
import numpy as np
import pandas as pd

DISK_SECONDS = 0.04  # To read one file.
LINK_BYTES_PER_SECOND = 1_000_000  # Out of each worker.


def kernel(seconds):
    """Holds a worker, as a GPU kernel does, but no core."""
    time.sleep(seconds)


class FileOnSlowDisk(io.FileIO):
    """Its folder is a disk that serves one reader at a time."""

    fetched = False

    def read(self, size=-1):
        if not self.fetched:
            with open(Path(self.name).with_name("disk.lock"), "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                time.sleep(DISK_SECONDS)
            self.fetched = True
        return super().read(size)


class SentOverSlowLink:
    """An array that is slow to leave its worker."""

    def __init__(self, values):
        self.values = values

    def __sizeof__(self):
        return self.values.nbytes

    def __reduce__(self):
        time.sleep(self.values.nbytes / LINK_BYTES_PER_SECOND)
        return SentOverSlowLink, (self.values,)


@dask.delayed(pure=False)
def load(path):
    with FileOnSlowDisk(path) as file:
        sales = pd.read_parquet(file)
    kernel(0.04)
    return sales["amount"].sum()


def shared_disk(client, cured=False):
    """Every worker reads from one disk. The fix is a disk for each."""
    with tempfile.TemporaryDirectory() as folder:
        rows = pd.DataFrame({"amount": range(100)}).to_parquet()
        paths = [Path(folder, f"disk{n % 8 if cured else 0}", f"{n}.parquet") for n in range(16)]
        for path in paths:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(rows)
        totals = [load(path) for path in paths]
        return sum(client.compute(totals, sync=True))


@dask.delayed(pure=True)
def embed(seed, reduce_here):
    kernel(0.08)
    values = np.random.default_rng(seed).random((1000, 8))
    return SentOverSlowLink(values.sum(axis=0, keepdims=True) if reduce_here else values)


@dask.delayed(pure=True)
def score(blocks, column):
    kernel(0.08)
    return sum(block.values[:, column].sum() for block in blocks)


def all_to_all(cured=False):
    """Every worker needs every block. The fix is to sum each block where it was made."""
    blocks = [embed(seed, reduce_here=cured) for seed in range(8)]
    return [score(blocks, column) for column in range(8)]


@dask.delayed(pure=True)
def bill(customer, orders):
    kernel(orders / 1000)
    return customer, orders


def one_large_customer(cured=False):
    """One customer has half of the orders. The fix is to split that customer's work."""
    orders = ([40] * 16 if cured else [640]) + [40] * 16
    return [bill(customer, count) for customer, count in enumerate(orders)]
