"""Jobs that lose their time in how they build and submit graphs. `NAME_cured` is each one's cure."""

import time
import uuid

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import get_worker, wait

from tests.corpus.cures.files import made, rows

WEIGHTS = np.random.default_rng(0).random(2_000_000)


def predict(weights, batch):
    time.sleep(0.04)
    return float(weights[batch])


def weights_in_graph(client):
    return [client.submit(predict, WEIGHTS, n, pure=False) for n in range(32)]


def weights_in_graph_cured(client):
    weights = client.scatter(WEIGHTS, hash=False)
    return [client.submit(predict, weights, n, pure=False) for n in range(32)]


def data_in_graph():
    values = np.random.default_rng(0).random((4000, 8000))
    return da.from_array(values, chunks=(500, -1)).sum()


def data_in_graph_cured():
    return da.random.default_rng(0).random((4000, 8000), chunks=(500, -1)).sum()


def load_table():
    time.sleep(0.15)
    return np.arange(1600.0)


def standardise(table, n):
    time.sleep(0.01)
    return table[n::8] / 1600


def gradient(block, weight):
    time.sleep(0.02)
    return float((block - weight).mean())


def fit(blocks):
    weight = 0.0
    for _ in range(6):
        steps = [dask.delayed(gradient)(block, weight) for block in blocks]
        weight += 0.5 * dask.delayed(np.mean)(steps).compute()
    return weight


def blocks():
    table = dask.delayed(load_table)()
    return [dask.delayed(standardise)(table, n) for n in range(8)]


def no_persist():
    return fit(blocks())


def no_persist_cured():
    return fit(dask.persist(*blocks()))


def clean(part):
    time.sleep(0.12)
    return part


def three_answers():
    table = made(1000).map_partitions(clean, meta=rows(0, 0))
    total = table.c0.sum().compute()
    top = table.c1.max().compute()
    return total, top, len(table)


def three_answers_cured():
    table = made(1000).map_partitions(clean, meta=rows(0, 0))
    return dask.compute(table.c0.sum(), table.c1.max(), table.shape[0])


def simulate(seed):
    time.sleep(0.1)
    return seed


def one_by_one(client):
    return [client.submit(simulate, seed, pure=False).result() for seed in range(16)]


def one_by_one_cured(client):
    return client.gather([client.submit(simulate, seed, pure=False) for seed in range(16)])


def slice_by_slice():
    cube = da.ones((12, 100), chunks=(1, 50)).map_blocks(clean, dtype=float)
    return [cube[n].sum().compute() for n in range(12)]


def slice_by_slice_cured():
    cube = da.ones((12, 100), chunks=(1, 50)).map_blocks(clean, dtype=float)
    return dask.compute(*[cube[n].sum() for n in range(12)])


def add_columns(table):
    for n in range(60):
        table[f"d{n}"] = table["c0"] * n + table["c1"]
    return table


def built_in_a_loop():
    return add_columns(made(1000)).sum()


def built_in_a_loop_cured():
    return made(1000).map_partitions(add_columns).sum()


def tiny_chunks():
    return (da.ones((2000, 2000), chunks=50) * 2).sum()


def tiny_chunks_cured():
    return (da.ones((2000, 2000), chunks=1000) * 2).sum()


def called_not_delayed():
    return [dask.delayed(simulate(seed)) for seed in range(16)] + [dask.delayed(simulate)(0)]


def called_not_delayed_cured():
    return [dask.delayed(simulate)(seed) for seed in range(17)]


def slow_total(table):
    time.sleep(len(table) * 2e-4)
    return pd.Series([table.c0.sum()])


def collection_to_delayed():
    return dask.delayed(slow_total)(made(1000))


def collection_to_delayed_cured():
    return made(1000).map_partitions(slow_total, meta=(None, "f8")).sum()


def build_model():
    time.sleep(0.6)
    return np.ones(100)


def embed(name, batch):
    worker = get_worker()
    if getattr(worker, "model_name", None) != name:
        worker.model, worker.model_name = build_model(), name
    time.sleep(0.04)
    return float(worker.model[batch])


def model_reload():
    name = uuid.uuid4().hex
    return [dask.delayed(embed)(name, n) for n in range(40)]


def model_reload_cured():
    return [dask.delayed(embed)("encoder", n) for n in range(40)]


def month(block_id=None):
    time.sleep(0.005)
    return np.full((4, 500_000), float(block_id[0]))


def series():
    return da.map_blocks(month, chunks=((4,) * 56, (500_000,)), dtype="f8", meta=np.empty((0, 0)))


def anomaly_spill():
    months = series()
    return abs(months - months.mean()).max()


def anomaly_spill_cured():
    months = series()
    return abs(months - months.mean().compute()).max()


def persists_for_one_use():
    wait(months := series().persist())
    return months.max()


def persists_for_one_use_cured():
    return series().max()


def gathers_everything():
    return made(400_000).compute().c0.sum()


def gathers_everything_cured():
    return made(400_000).c0.sum()


def one_partition():
    table = dd.from_pandas(rows(0, 8000), npartitions=1)
    return table.map_partitions(slow_total, meta=(None, "f8")).sum()


def one_partition_cured():
    table = dd.from_pandas(rows(0, 8000), npartitions=16)
    return table.map_partitions(slow_total, meta=(None, "f8")).sum()


def smooth(block):
    time.sleep(0.2)
    return block


def guesses_types():
    return da.ones(8, chunks=4).map_blocks(smooth).map_blocks(smooth).sum()


def guesses_types_cured():
    meta = np.empty(0)
    return da.ones(8, chunks=4).map_blocks(smooth, meta=meta).map_blocks(smooth, meta=meta).sum()


def hashes():
    return [dask.delayed(len)(dask.delayed(WEIGHTS, pure=True)) for _ in range(60)]


def hashes_cured():
    weights = dask.delayed(WEIGHTS, pure=True)
    return [dask.delayed(len)(weights) for _ in range(60)]


def result_by_result(client):
    futures = client.map(abs, range(180), pure=False)
    wait(futures)
    return [future.result() for future in futures * 3]


def result_by_result_cured(client):
    return client.gather(client.map(abs, range(180), pure=False) * 3)


def prices():
    return da.sin(da.exp(da.random.default_rng(0).random((8000, 1000), chunks=(1000, 1000))) * 9)


def fused_again():
    shared = prices()
    return [(shared * weight).sum().compute() for weight in range(2, 7)]


def fused_again_cured():
    shared = prices()
    return dask.compute(*[(shared * weight).sum() for weight in range(2, 7)])


def scatters_items(client):
    return client.submit(sum, client.scatter(list(range(3000)), hash=False)).result()


def scatters_items_cured(client):
    return client.submit(sum, *client.scatter([list(range(3000))], hash=False)).result()


def all_but_one(words, count):
    return len(words[: count - 1])


def scatters_each_round(client):
    words = [list(range(n, n + 50)) for n in range(1500)]
    count = 1500
    for _ in range(6):
        (sent,) = client.scatter([words], broadcast=True, hash=False)
        count = client.submit(all_but_one, sent, count).result()


def scatters_each_round_cured(client):
    words = [list(range(n, n + 50)) for n in range(1500)]
    (sent,) = client.scatter([words], broadcast=True, hash=False)
    count = 1500
    for _ in range(6):
        count = client.submit(all_but_one, sent, count).result()


def scatters_new_data(client):
    words = [list(range(n, n + 50)) for n in range(1500)]
    for _ in range(6):
        (sent,) = client.scatter([words], broadcast=True, hash=False)
        words.append([client.submit(len, sent, pure=False).result()])


def adds_in_a_chain():
    total = 0
    for number in range(200):
        piece = dask.delayed(float)(number)
        total = total + piece
    return total


def adds_in_a_chain_cured():
    return dask.delayed(sum)([dask.delayed(float)(number) for number in range(200)])


def steps_in_a_chain():
    state = 0.5
    for _ in range(200):
        state = dask.delayed(np.cos)(state)
    return state
