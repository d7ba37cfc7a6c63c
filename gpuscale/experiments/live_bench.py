"""Inside the driver process: resizes the live cluster and feeds its dashboard page."""

import time
from functools import partial
from typing import Any

from gpuscale.experiments.bench import Bench
from gpuscale.model.errors import GpuscaleError
from gpuscale.onsite.dask_internals import add_dashboard_page
from gpuscale.render.dashboard import PAGE, build_page

RESIZE_SECONDS = 120


def show(bench: Bench, html: str) -> None:
    if bench.page is None:
        cluster = bench.client.cluster

        async def add() -> None:
            add_dashboard_page(
                cluster.scheduler, PAGE, partial(build_page, lambda: bench.page or "")
            )

        cluster.sync(add)
    bench.page = html


def resize(bench: Bench, workers: int) -> None:
    client: Any = bench.client
    deadline = time.monotonic() + RESIZE_SECONDS
    if len(client.cluster.worker_spec) != workers:
        client.cluster.scale(workers)
    while len(joined := client.nthreads()) != workers:
        if time.monotonic() > deadline:
            raise GpuscaleError(f"The cluster has {len(joined)} workers, not {workers}.")
        time.sleep(0.05)
    bench.workers = sorted(joined)
