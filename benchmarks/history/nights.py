"""Four unchanged jobs, recorded in turn night after night. Their times are real noise."""

import logging
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

import gpuscale


def totals(client: Client, data: Path) -> None:
    dd.read_parquet(data).groupby("shop")["price"].agg(["sum", "std"]).compute()


def ordered(client: Client, data: Path) -> None:
    dd.read_parquet(data).partitions[:4].sort_values("price").head(5, npartitions=-1)


def spectra(client: Client, data: Path) -> None:
    signal = da.random.default_rng(0).random((12_000, 4096), chunks=(500, -1))
    abs(da.fft.rfft(signal)).mean(axis=0).compute()


def small_tasks(client: Client, data: Path) -> None:
    client.gather(client.map(sum, [range(100_000)] * 400, pure=False))


JOBS = (totals, ordered, spectra, small_tasks)


def record_nights(folder: Path, nights: int) -> None:
    """Each job gets a folder of runs. The first round is a warm-up, and is not stored."""
    (data := folder / "sales").mkdir(parents=True)
    random, rows = np.random.default_rng(0), 1_000_000
    for part in range(16):
        sales = {"shop": random.integers(0, 50_000, rows), "price": random.random(rows)}
        pd.DataFrame(sales).to_parquet(data / f"{part}.parquet")
    shape = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(**shape, silence_logs=logging.ERROR) as client:
        for night in range(nights + 1):
            for job in JOBS:
                out = folder / "runs" / job.__name__ / f"night{night:03}"
                with gpuscale.record(client, out=out, store=night > 0):
                    job(client, data)
