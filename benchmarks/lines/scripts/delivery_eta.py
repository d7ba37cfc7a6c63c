"""Estimate delivery times for a day of parcels and report them by depot."""

import argparse
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster


def load_depot(depot, rows):
    rng = np.random.default_rng(depot)
    return pd.DataFrame(
        {
            "depot": depot,
            "weight": rng.gamma(2.0, 1.5, rows),
            "km": rng.uniform(1, 80, rows),
            "abroad": rng.random(rows) < (0.95 if depot == 13 else 0.001),
        }
    )


def geocode(part):
    time.sleep(len(part) * 1.5e-5)
    return part.assign(zone=(part["km"] // 10).astype("int64"))


def quote_duty(part):
    time.sleep(part["abroad"].sum() * 1.1e-3)
    return part.assign(duty=part["weight"] * part["abroad"] * 2.4)


def predict_eta(part):
    time.sleep(len(part) * 4.5e-5)
    return part.assign(eta=4 + part["zone"] * 1.5 + part["duty"] * 0.8)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depots", type=int, default=16)
    parser.add_argument("--rows", type=int, default=2000)
    args = parser.parse_args()

    cluster = LocalCluster(n_workers=4, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        parcels = dd.from_map(load_depot, range(args.depots), rows=args.rows)
        parcels = parcels[parcels["weight"] < 25]
        parcels = parcels.map_partitions(geocode)
        parcels = parcels.map_partitions(quote_duty)
        parcels = parcels.map_partitions(predict_eta)
        by_depot = parcels.groupby("depot")["eta"].mean()
        report = by_depot.compute()
    print(report.sort_index().round(1).to_string())


if __name__ == "__main__":
    main()
