"""Check the addresses of a mailing list against the postal register."""

import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd


def prepare(scratch):
    Path(scratch).mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(6)
    table = pd.DataFrame(
        {"postcode": rng.integers(1000, 9999, 400), "house": rng.integers(1, 200, 400)}
    )
    table.to_csv(Path(scratch, "postal_addresses.csv.gz"), index=False)


def register(postcode, house):
    """Stand in for the register's service."""
    time.sleep(0.0045)
    return (postcode * 31 + house) % 11 != 0


def check(part):
    found = [
        register(postcode, house) for postcode, house in zip(part.postcode, part.house, strict=True)
    ]
    return pd.Series(found, index=part.index, dtype=bool, name="found")


def addresses(scratch):
    return dd.read_csv(Path(scratch, "postal_addresses.csv.gz"), blocksize=None)


def run(scratch):
    found = addresses(scratch).map_partitions(check, meta=("found", bool))
    return int(found.sum().compute())


def fixed(scratch):
    found = (
        addresses(scratch).repartition(npartitions=12).map_partitions(check, meta=("found", bool))
    )
    return int(found.sum().compute())
