"""What recording costs a job that keeps its GPU busy, with long kernels and with short ones."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from dask_cuda import LocalCUDACluster
from distributed import Client

from benchmarks.speed.pairs import Cost, rotate, row, timed
from gpuscale.capture.probes.cuda import wait_for_device
from gpuscale.capture.recording.recorder import Recorder
from gpuscale.report.explain import explain

TARGETS = {1e-3: 1.03, 10e-6: 1.15}
TASKS = 20


def negate(size: int, kernels: int) -> float:
    """Returns when the last kernel has been launched, as a real task does."""
    import cupy

    values, began = cupy.ones(size), time.perf_counter()
    for _ in range(kernels):
        cupy.negative(values, out=values)
    return began


def size_for(seconds: float) -> int:
    """So many elements take a kernel that long, judged from arrays that outgrow the caches."""
    size, kernels = 2**25, 20
    for _ in range(2):  # The first round compiles.
        began = negate(size, kernels)
        wait_for_device()
    return max(int(size * kernels * seconds / (time.perf_counter() - began)), 1)


def cost_rows(pairs: int, seconds: float) -> Iterator[tuple[str, ...]]:
    """A job of several `seconds` fills CUPTI's buffers, so that reading them is part of its time."""
    cluster = LocalCUDACluster(n_workers=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:

        def job(watch: Callable[[], Any], size: int, kernels: int) -> Cost:
            with watch() as recorder, timed() as cost:
                client.gather(client.map(negate, [size] * TASKS, kernels=kernels, pure=False))
                type(client).run(client, wait_for_device)
            if recorder:
                found = explain(recorder.trace)
                if not (found.gpu_time and found.gpu_time.kernels):
                    raise SystemExit(f"CUPTI gave no records. {' '.join(found.warnings)}")
                means.append(found.gpu_time.kernels[0].seconds / found.gpu_time.kernels[0].count)
            return cost

        for kernel, target in TARGETS.items():
            means: list[float] = []
            work = client.submit(size_for, kernel).result(), max(int(seconds / kernel / TASKS), 1)
            watchers = {"recorded": lambda: Recorder(client), "plain": contextlib.nullcontext}
            sides = {name: partial(job, each, *work) for name, each in watchers.items()}
            rotate(sides, 1)
            costs = rotate(sides, pairs)
            what = f"recorded, kernels of {means[-1] * 1e6:,.0f} µs, against unrecorded"
            yield row(what, *costs.values(), target)
