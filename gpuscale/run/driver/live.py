"""Inside the driver process: resizes the live cluster and feeds its dashboard page."""

import time
from functools import partial
from typing import Any

from gpuscale.capture.probes.scheduler_internals import add_dashboard_page
from gpuscale.capture.probes.worker_internals import threads_busy
from gpuscale.core.errors import GpuscaleError
from gpuscale.run.driver.dashboard import PAGE, build_page
from gpuscale.run.driver.runner import TrialRunner

RESIZE_SECONDS = 120
SETTLE_SECONDS = 0.5


class LiveCluster:
    def __init__(self, runner: TrialRunner) -> None:
        self.runner = runner
        self.page: str | None = None

    def show(self, html: str) -> None:
        if self.page is None:
            cluster = self.runner.client.cluster

            async def add() -> None:
                add_dashboard_page(
                    cluster.scheduler, PAGE, partial(build_page, lambda: self.page or "")
                )

            cluster.sync(add)
        self.page = html

    def is_idle(self, workers: int) -> bool:
        """Whether all these workers answer, and none is still in a task of the last round."""
        time.sleep(SETTLE_SECONDS)
        running = self.runner.client.run(threads_busy)
        return len(running) == workers and not any(running.values())

    def resize(self, workers: int) -> None:
        client: Any = self.runner.client
        deadline = time.monotonic() + RESIZE_SECONDS
        if len(client.cluster.worker_spec) != workers:
            client.cluster.scale(workers)
        while len(joined := client.nthreads()) != workers:
            if time.monotonic() > deadline:
                raise GpuscaleError(f"The cluster has {len(joined)} workers, not {workers}.")
            time.sleep(0.05)
        self.runner.workers = sorted(joined)
