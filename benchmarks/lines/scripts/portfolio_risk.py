"""Monte Carlo value at risk of an option book."""

import time

import dask.array as da
import numpy as np

PATHS = 1_600_000
FACTORS = 4


def reprice(shocks):
    time.sleep(len(shocks) * 1.6e-6)
    return 48 - np.maximum(100 * np.exp(0.2 * shocks) - 95, 0).sum(axis=1)


def confidence(losses, resamples):
    rng = np.random.default_rng(1)
    draws = [np.quantile(rng.choice(losses, len(losses)), 0.99) for _ in range(resamples)]
    return np.percentile(draws, [5, 95])


rng = da.random.default_rng(7)
shocks = rng.standard_normal((PATHS, FACTORS), chunks=(PATHS // 16, FACTORS))
shocks = da.clip(shocks, -5, 5)
profit = shocks.map_blocks(reprice, drop_axis=1, meta=np.empty(0))
losses = (-profit).persist()

mean, spread = da.compute(losses.mean(), losses.std())
print(f"mean loss {mean:.2f}, standard deviation {spread:.2f}")

sample = losses[::200].compute()
low, high = confidence(sample, resamples=10_000)
worst = losses.max().compute()
print(f"99% value at risk between {low:.2f} and {high:.2f}, worst case {worst:.2f}")
