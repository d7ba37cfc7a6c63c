"""Advice on delayed calls and futures. A case that takes `client` gets one in this process."""

import operator
import time
from functools import reduce

import dask

from tests.advice.cases import changes, keeps, rows

ITEMS = [3, None, "b", 3, 1.5, None, "a", 3]


@keeps("scatter_in_batches", "loop over a batch")
@keeps("batch_tasks", "batch of the inputs")
@keeps("send_fewer_messages", "joining several small results")
def batches(client):
    apart = client.gather(client.map(repr, client.scatter(ITEMS)))
    scattered = client.scatter([ITEMS[:5], ITEMS[5:]])
    together = client.gather(client.map(lambda batch: [repr(e) for e in batch], scattered))
    yield apart, [each for batch in together for each in batch]


@keeps("gather_at_once compute_once", "client.gather(futures)")
def gathered(client):
    futures = client.map(lambda each: each, ITEMS)
    yield [each.result() for each in futures], client.gather(futures)


@keeps("pass_results_on", "pass the futures")
def passed_on(client):
    made = client.map(rows, [9, 4, 9])
    steps = (client.map(lambda part: part.x * 2, each) for each in (client.gather(made), made))
    yield tuple(map(client.gather, steps))


@keeps("scatter_large_argument", "[x] = client.scatter([x])")
def scattered_whole(client):
    """Scattered bare, a list or a dict would become many futures."""
    for argument in (ITEMS, {"b": None, "a": 1}, rows()):
        [future] = client.scatter([argument])
        yield tuple(client.submit(repr, each).result() for each in (argument, future))


@keeps("skip_hashing", "hash=False")
def unhashed(client):
    yield tuple(client.gather(client.scatter([rows(21)], hash=each)) for each in (True, False))


@keeps("spread_the_inputs", "client.replicate", "client.amm.stop()")
def replicated(client):
    """The copies are still there once Dask's memory manager has had several turns."""
    future = client.submit(rows, 30)
    before = client.submit(len, future, pure=False).result()
    assert client.amm.running()
    client.amm.stop()
    client.replicate(future)
    time.sleep(0.2)
    holders = client.who_has(future)[future.key]
    client.amm.start()
    assert len(holders) == 2
    for worker in holders:
        yield before, client.submit(len, future, workers=[worker], pure=False).result()


def texts():
    return [dask.delayed(repr)(each) for each in ITEMS]


@keeps("combine_in_one_task", "in one task, in the same order")
def one_task():
    yield reduce(operator.add, texts()).compute(), dask.delayed("".join)(texts()).compute()
    lengths = [dask.delayed(len)(each) for each in texts()]
    yield reduce(operator.add, lengths).compute(), dask.delayed(sum)(lengths).compute()


@changes("combine_in_one_task split_serial_stage reduce_before_sending", "associative")
def a_tree():
    a, b, c, d = map(dask.delayed, (9, 4, 2, 1))
    yield (a - b - c - d).compute(), ((a - b) - (c - d)).compute()


@changes("make_the_task_once load_once_for_each_worker", "share one object")
def a_shared_list():
    def grown(items):
        items.append(0)
        return len(items)

    def sizes(made):
        return sorted(dask.compute(*(dask.delayed(grown)(each) for each in made)))

    yield sizes([dask.delayed(list)() for _ in range(3)]), sizes([dask.delayed(list)()] * 3)
