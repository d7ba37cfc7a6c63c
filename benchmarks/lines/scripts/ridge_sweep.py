"""Choose a ridge penalty on embedded product descriptions."""

import time

import dask
import numpy as np
from dask import delayed
from dask.distributed import Client


def embed(shard):
    time.sleep(0.16)
    rng = np.random.default_rng(shard)
    x = rng.normal(size=(100, 12))
    return np.column_stack([x, x @ np.arange(12) + rng.normal(0, 4, 100)])


def fit(data, penalty):
    x, y = data[:, :-1], data[:, -1]
    return np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ y)


def validate(train, test, penalty):
    time.sleep(0.15)
    return float(np.mean((test[:, :-1] @ fit(train, penalty) - test[:, -1]) ** 2))


def predict(shard, weights):
    time.sleep(0.04)
    return shard[:, :-1] @ weights


def main():
    with Client(n_workers=4, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        shards = dask.persist(*[delayed(embed)(shard) for shard in range(16)])
        train, test = dask.compute(delayed(np.vstack)(shards[:12]), delayed(np.vstack)(shards[12:]))

        penalties = np.logspace(-2, 3, 12)
        errors = [delayed(validate)(train, test, penalty).compute() for penalty in penalties]
        best = penalties[np.argmin(errors)]
        print(f"best penalty {best:.3g}, error {min(errors):.2f}")

        weights = delayed(fit)(train, best)
        predictions = dask.compute(*[delayed(predict)(shard, weights) for shard in shards])
        print(f"mean prediction {np.concatenate(predictions).mean():.3f}")


if __name__ == "__main__":
    main()
