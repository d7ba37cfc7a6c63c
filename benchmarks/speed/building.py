"""What noting each operation's line costs a client that builds a graph of 1,000 operations."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import pandas as pd
from distributed import Client

from benchmarks.speed.pairs import Cost, rotate, row, timed
from gpuscale.capture.recording.recorder import Recorder

OPERATIONS = 1000
CHAIN = 10
"""Operations on one collection. Longer chains are slower in Dask itself, which would hide our cost."""


def chains(start: Any, step: Callable[[Any, int], Any]) -> list[Any]:
    ends = []
    for first in range(0, OPERATIONS, CHAIN):
        value = start
        for number in range(first, first + CHAIN):
            value = step(value, number)
        ends.append(value)
    return ends


def building_rows(client: Client, pairs: int) -> Iterator[tuple[str, ...]]:
    column = dd.from_pandas(pd.Series(range(100)), 4)
    builders = {
        "dataframe": partial(chains, column, lambda value, number: value + number),
        "array": partial(chains, da.ones(100, chunks=25), lambda value, number: value + number),
        "bag": partial(chains, db.range(100, 4), lambda value, number: value.map(max, number)),
        "delayed": partial(chains, 0, lambda value, number: dask.delayed(max)(value, number)),
    }

    def build(watch: Callable[[], Any], builder: Callable[[], Any]) -> Cost:
        with watch():
            gc.collect()
            with timed() as cost:
                builder()
        return cost

    watchers = {"plain": contextlib.nullcontext, "recorded": partial(Recorder, client)}
    for name, builder in builders.items():
        sides = {side: partial(build, watch, builder) for side, watch in watchers.items()}
        rotate(sides, 1)
        gc.freeze()  # Or each pair would spend longer collecting than building.
        costs = rotate(sides, 8 * pairs)
        what = f"recorded, building {OPERATIONS:,} {name} operations, against unrecorded"
        yield row(what, costs["recorded"], costs["plain"], 1.10)
