"""The autoscaling simulator, against queueing theory."""

import math

import numpy as np
import pytest

from gpuscale.capacity.autoscale.demand import shaped
from gpuscale.capacity.autoscale.results import Policy, Service
from gpuscale.capacity.autoscale.search import Judge


@pytest.mark.parametrize(("workers", "rate"), [(1, 0.5), (4, 3.0), (8, 6.5)])
def test_fixed_capacity_agrees_with_m_m_c(workers, rate):
    queued = rate**workers / math.factorial(workers) / (1 - rate / workers)
    waits = queued / (queued + sum(rate**k / math.factorial(k) for k in range(workers)))
    drain = workers - rate
    demand, service = (
        shaped("steady", rate, 60_000 / rate),
        Service(seconds={1: 1}, startup_seconds=0),
    )
    policy = Policy(signal="fixed", floor=workers, ceiling=workers, interval=100)
    outcomes = [Judge(demand, service, 9, 1, seed).outcome(policy) for seed in range(8)]
    mean, p95 = np.mean([(each.mean_seconds, each.p95_seconds) for each in outcomes], axis=0)
    assert mean == pytest.approx(1 + waits / drain, rel=0.02)
    own, queue = math.exp(-p95), math.exp(-drain * p95)
    beyond = own + waits * (own - queue) / (drain - 1) if drain != 1 else own * (1 + waits * p95)
    assert beyond == pytest.approx(0.05, abs=0.007)
    assert outcomes[0].cost == pytest.approx(workers * demand.times[-1] / 3600, rel=0.01)
