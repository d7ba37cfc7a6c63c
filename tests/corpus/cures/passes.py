"""Jobs that go over their data more often than they need to. `NAME_cured` is each one's cure."""

import gzip
import time
import zlib

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

DAYS, ROWS, BLOCK = 12, 1000, 2**20


def day(number):
    time.sleep(0.1)
    return pd.DataFrame({"tick": np.arange(ROWS) + number * ROWS, "load": 1.0})


def days():
    meta = pd.DataFrame({"tick": np.zeros(0, int), "load": 0.0})
    return dd.from_map(day, range(DAYS), meta=meta)


def finds_quantiles():
    return days().set_index("tick").load.rolling(3).mean().max()


def finds_quantiles_cured():
    edges = list(range(0, DAYS * ROWS + 1, ROWS))
    return days().set_index("tick", sorted=True, divisions=edges).load.rolling(3).mean().max()


def finds_categories():
    table = days().categorize("load")
    return table.map_partitions(len)


def finds_categories_cured():
    return days().astype({"load": pd.CategoricalDtype([1.0])}).map_partitions(len)


def write_archives(folder):
    for n in range(4):
        text = np.random.default_rng(n).integers(48, 58, 10 * BLOCK, dtype="u1").tobytes()
        (folder / f"{n}.gz").write_bytes(gzip.compress(text, 1))


def checksum(n, start, size):
    with gzip.open(f"scratch/{n}.gz") as file:
        file.seek(start)
        return zlib.crc32(file.read(size))


def seeks_in_gzip():
    return [dask.delayed(checksum)(n, at * BLOCK, BLOCK) for n in range(4) for at in range(10)]


def seeks_in_gzip_cured():
    return [dask.delayed(checksum)(n, 0, 10 * BLOCK) for n in range(4)]


def embed(fold, width=8):
    time.sleep(0.1)
    return np.full(width, fold)


def rate(vectors, penalty):
    return float(vectors.sum() * penalty)


def candidate(fold, penalty):
    vectors = embed(fold)
    return rate(vectors, penalty)


def same_first_step():
    return [dask.delayed(candidate)(fold, penalty) for fold in range(4) for penalty in range(5)]


def same_first_step_cured():
    folds = [dask.delayed(embed)(fold) for fold in range(4)]
    return [dask.delayed(rate)(fold, penalty) for fold in folds for penalty in range(5)]


def widened(fold, penalty):
    width = 8 + penalty
    vectors = embed(fold, width)
    return rate(vectors, penalty)


def own_first_step():
    return [dask.delayed(widened)(fold, penalty) for fold in range(4) for penalty in range(5)]


def signal():
    return da.random.default_rng(0).random((1500, 8000), chunks=(1500, 500))


def every_window():
    windows = da.lib.stride_tricks.sliding_window_view(signal(), 400, 0, automatic_rechunk=False)
    return windows.sum(axis=-1).max()


def moving_sum(block):
    total = block.cumsum(axis=0)
    return total[400:] - total[:-400]


def every_window_cured():
    return signal().map_blocks(moving_sum, chunks=(1100, 500), dtype=float).max()


def month(number):
    time.sleep(0.5)
    return day(number)


def finds_columns():
    table = dd.from_delayed([dask.delayed(month)(n) for n in range(4)])
    return table.load.sum()


def finds_columns_cured():
    meta = {"tick": int, "load": float}
    return dd.from_delayed([dask.delayed(month)(n) for n in range(4)], meta).load.sum()


def positive():
    waves = np.sin(da.random.default_rng(0).random(24_000_000, chunks=3_000_000) * 9)
    return waves[waves > 0.99]


def finds_sizes():
    return positive().compute_chunk_sizes()[::2].sum()


def finds_sizes_cured():
    return positive().persist().compute_chunk_sizes()[::2].sum()


def same_task():
    return [dask.delayed(rate)(dask.delayed(embed)(0), penalty) for penalty in range(20)]


def same_task_cured():
    vectors = dask.delayed(embed)(0)
    return [dask.delayed(rate)(vectors, penalty) for penalty in range(20)]


def draw(count):
    time.sleep(0.1)
    return np.random.default_rng().random(count)


def random_draws():
    return dask.delayed(len)([dask.delayed(draw)(8) for _ in range(20)])


def count_above(numbers, least):
    return sum(each > least for each in numbers)


def long_list():
    numbers = list(range(20_000))
    return [dask.delayed(count_above)(numbers, least) for least in range(12)]


def long_list_cured():
    numbers = np.arange(20_000)
    return [dask.delayed(count_above)(numbers, least) for least in range(12)]


def noise(seed):
    return np.random.default_rng(seed).random(2 * BLOCK)


def there_and_back(client):
    arrays = client.gather(client.map(noise, range(8), pure=False))
    return [client.submit(np.std, each, pure=False) for each in arrays]


def there_and_back_cured(client):
    arrays = client.map(noise, range(8), pure=False)
    return [client.submit(np.std, each, pure=False) for each in arrays]


def numpy_computes():
    return np.sort(np.asarray(signal()), axis=0)[750].sum()


def numpy_computes_cured():
    return signal().map_blocks(np.sort, axis=0, dtype=float)[750].sum()


def relax(keep):
    state, sizes = da.random.default_rng(0).random((400, 400), chunks=(100, -1)), []
    for _ in range(8):
        state = keep(state - 0.1 * state.mean(axis=0))
        sizes.append(float(state.max()))
    return sizes


def grows_each_round():
    return relax(lambda state: state)


def grows_each_round_cured():
    return relax(lambda state: state.persist())


def slow_block(seed):
    time.sleep(0.06)
    return np.full(100, float(seed))


def stacked():
    blocks = [dask.delayed(slow_block)(seed) for seed in range(8)]
    return da.stack([da.from_delayed(block, (100,), float) for block in blocks])


def settle(values):
    level = 0.0
    for _ in range(6):
        level = values.map_blocks(np.subtract, level, dtype=float).compute().mean() + 1
    return level


def stacked_again():
    return settle(stacked())


def stacked_again_cured():
    return settle(stacked().persist())


def slow_rows(seed):
    time.sleep(0.1)
    return pd.DataFrame({"x": np.random.default_rng(seed).random(1000)})


def sift(progress):
    table = dd.from_map(slow_rows, range(8), meta={"x": float})
    for least in (0.1, 0.2, 0.3):
        table = table[table.x > least]
        if progress:
            print(len(table))
    return table.x.sum()


def logs_progress():
    return sift(True)


def logs_progress_cured():
    return sift(False)
