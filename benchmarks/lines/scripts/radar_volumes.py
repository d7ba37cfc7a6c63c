"""Grid an hour of radar sweeps and summarise the echoes."""

import argparse
import time

import numpy as np
from dask.distributed import Client, LocalCluster, wait


def decode(sweep):
    time.sleep(0.02)
    return np.random.default_rng(sweep).uniform(0, 60, (200, 200)).astype("float32")


def grid(sweep, levels):
    time.sleep(0.05)
    return sweep * np.linspace(1, 0.1, levels, dtype="float32")[:, None, None]


def rain_rate(volume):
    time.sleep(0.02)
    return float(((10 ** (volume[0] / 10) / 200) ** 0.625).mean())


def echo_top(volume):
    return int(np.flatnonzero(volume[:, 100, 100] >= 0.5 * volume[0, 100, 100])[-1])


def summarise(client, sweeps, levels):
    decoded = client.map(decode, range(sweeps))
    volumes = client.map(grid, decoded, levels=levels)
    rates = client.map(rain_rate, volumes)
    wait(rates)
    tops = [echo_top(volume.result()) for volume in volumes]
    mean_rate = client.submit(np.mean, rates).result()
    print(f"mean rain rate {mean_rate:.1f} mm/h, highest echo at level {max(tops)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=24)
    parser.add_argument("--levels", type=int, default=160)
    args = parser.parse_args()
    cluster = LocalCluster(n_workers=4, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        summarise(client, args.sweeps, args.levels)


if __name__ == "__main__":
    main()
