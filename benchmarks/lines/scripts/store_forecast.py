"""Fit a demand model per retail chain from daily till exports."""

import tempfile
import time
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client, wait


def export_day(folder, day, rows=2500):
    rng = np.random.default_rng(day)
    chain = np.where(rng.random(rows) < 0.8, 0, rng.integers(1, 30, rows))
    frame = pd.DataFrame({"chain": chain, "day": day, "units": rng.poisson(6, rows)})
    time.sleep(0.05)
    frame.to_parquet(Path(folder) / f"day-{day:02d}.parquet")


def flag_returns(part):
    time.sleep(len(part) * 7e-5)
    return part.assign(net=part["units"].clip(upper=12).astype("float64"))


def fit_demand(sales):
    time.sleep(len(sales) * 6e-5)
    return sales["net"].ewm(span=50).mean().iloc[-1]


def run(folder):
    dask.compute([dask.delayed(export_day)(folder, day) for day in range(12)])
    sales = dd.read_parquet(folder)
    sales = sales.map_partitions(flag_returns).persist()
    wait(sales)
    print("rows:", len(sales))
    demand = sales.groupby("chain")[["net"]].apply(fit_demand, meta=("demand", "float64"))
    demand = (demand * 7).round(1)
    print(demand.compute().nlargest(5).to_string())


if __name__ == "__main__":
    with Client(host="127.0.0.1", dashboard_address=None), tempfile.TemporaryDirectory() as tmp:
        run(tmp)
