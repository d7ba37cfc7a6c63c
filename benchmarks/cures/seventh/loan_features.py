"""Features of loan applications for a credit model."""

import dask.dataframe as dd
import numpy as np
import pandas as pd

FIELDS = [f"field_{i}" for i in range(10)]
PAIRS = [(a, b) for a in FIELDS for b in FIELDS if a < b]


def branch(number):
    values = np.random.default_rng(number).uniform(1, 2, (5000, len(FIELDS)))
    return pd.DataFrame(values, columns=FIELDS)


def summary(loans):
    return loans.sum().compute().round(4).to_dict()


def run():
    loans = dd.from_map(branch, range(4))
    for a, b in PAIRS:
        loans[f"{a}_per_{b}"] = loans[a] / loans[b]
    return summary(loans)


def fixed():
    loans = dd.from_map(branch, range(4))
    loans = loans.assign(**{f"{a}_per_{b}": loans[a] / loans[b] for a, b in PAIRS})
    return summary(loans)
