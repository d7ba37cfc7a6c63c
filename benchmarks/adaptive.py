"""python -m benchmarks.adaptive: the autoscaling simulator beside a real adaptive Dask cluster."""

import logging
import time

import numpy as np
from distributed import Client, LocalCluster, wait

from gpuscale.capacity.autoscale.demand import shaped
from gpuscale.capacity.autoscale.results import Policy, Service
from gpuscale.capacity.autoscale.search import Judge, adaptive_settings
from gpuscale.render.blocks import Table, as_markdown

DEMAND = shaped("spike", rate=2, seconds=80)
JOB_SECONDS = 0.5
POLICY = Policy(signal="queue", target=2, floor=1, ceiling=4, cooldown=5, interval=0.5)


def serve(arrived: float) -> float:
    time.sleep(JOB_SECONDS)
    return time.monotonic() - arrived


def main() -> None:
    options = {"dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        began = time.monotonic()
        cluster.scale(2)
        client.wait_for_workers(2)
        startup = time.monotonic() - began
        client.gather(client.map(serve, [0, 1]))  # Lets Dask learn how long a job takes.
        cluster.scale(1)
        time.sleep(2)
        service = Service(seconds={1: JOB_SECONDS}, startup_seconds=startup, variability="fixed")
        judge = Judge(DEMAND, service, slo=3, price=None, seed=1)
        cluster.adapt(**adaptive_settings(POLICY, service)[0])

        began, due, futures, paid = time.monotonic(), list(judge.arrivals), [], []
        while (now := time.monotonic() - began) < DEMAND.times[-1]:
            while due and due[0] <= now:
                futures.append(client.submit(serve, began + due.pop(0)))
            paid.append(len(cluster.worker_spec))
            time.sleep(0.01)
        wait(futures)
        latency = client.gather(futures)
    simulated = judge.outcome(POLICY)
    rows = {
        "simulated": (
            *(simulated.p50_seconds, simulated.p95_seconds, simulated.p99_seconds),
            np.mean(simulated.workers_over_time),
        ),
        "measured, CPU workers": (*np.quantile(latency, [0.5, 0.95, 0.99]), np.mean(paid)),
    }
    caption = f"{len(latency)} jobs; a worker takes {startup:.1f} s to start"
    cells = [(name, *(f"{value:.2f}" for value in values)) for name, values in rows.items()]
    print(as_markdown([Table(caption, ("", "p50 s", "p95 s", "p99 s", "mean workers"), cells)]))


if __name__ == "__main__":
    main()
