import inspect

import pandas as pd
import pytest
from distributed.deploy import Adaptive

import gpuscale
from gpuscale.capacity.autoscale.search import Judge
from tests.helpers import STORED_RUN, codes
from tests.tables import parse_demand

SPIKE = {"service_time": "4s", "rate": 0.5, "slo": "20s", "demand": "spike", "duration": "1h"}


def test_slow_starts_make_a_cheap_policy_break_p95_in_a_spike():
    plan = gpuscale.autoscale(startup="2m", ceiling=10, cooldown="30s", **SPIKE)
    assert plan.given.worker_hours < plan.fixed.worker_hours
    assert plan.fixed.meets_slo and not plan.given.meets_slo and plan.given.seconds_outside_slo > 60
    assert "with instant starts it would hold" in plan.summary
    assert plan.best.meets_slo and plan.best.worker_hours <= plan.fixed.worker_hours
    assert set(plan.adaptive) <= set(inspect.signature(Adaptive).parameters)


def test_it_says_when_no_policy_can():
    plan = gpuscale.autoscale(startup="10s", quota=3, signal="latency", **SPIKE)
    assert plan.best is plan.adaptive is None and "No policy with up to 3 workers" in plan.summary
    assert max(plan.given.workers_over_time) == pytest.approx(3)


def test_a_run_and_a_demand_file(cli, tmp_path):
    (tmp_path / "d.csv").write_text(
        "Time;Jobs per minute\n2026-01-01 09:00;6\n2026-01-01 09:10;30,5\n"
    )
    result = cli(
        "autoscale", STORED_RUN, "--demand", "d.csv", "--signal", "utilization", "--format", "json"
    )
    assert result.json()["demand"]["times"] == [0, 600, 1200]
    assert result.json()["demand"]["rates"] == pytest.approx([0.1, 30.5 / 60])
    assert result.json()["service"]["device"] == "cpu"


def test_bad_input(cli):
    with pytest.raises(gpuscale.InputError, match="write dates as"):
        parse_demand("time,rate\n01/02/2026,1\n01/03/2026,1", "d")
    with pytest.raises(gpuscale.InputError, match="spreadsheet's date"):
        parse_demand("time,rate\n46035.375,1\n46035.382,1", "d")
    assert "--startup" in cli("autoscale", "--service-time", "1s").err
    assert "above ceiling" in cli("autoscale", STORED_RUN, "--floor", 9).err


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_every_policy_takes_the_same_test_of_the_slo(seed):
    table = pd.DataFrame({"workers": [1, 2], "seconds": [0.39, 0.2062]})
    plan = gpuscale.autoscale(table, demand="spike", startup="90s", slo="5s", price=1, seed=seed)
    judges = [Judge(plan.demand, plan.service, 5, 1, seed + draw) for draw in range(3)]
    for outcome in (plan.given, plan.fixed, plan.best):
        worst = max(judge.outcome(outcome.policy).p95_seconds for judge in judges)
        assert (outcome.p95_seconds, outcome.meets_slo) == (worst, worst <= 5)
        assert outcome.cost >= plan.best.cost or not outcome.meets_slo
    assert ("meets the SLO" in plan.summary) == plan.given.meets_slo


def test_a_demand_that_no_ceiling_serves_is_said_to_pile_up():
    settings = {
        "service_time": 10,
        "startup": 10,
        "demand": "steady",
        "duration": "5m",
        "slo": "10m",
    }
    plans = [gpuscale.autoscale(rate=0.2, ceiling=ceiling, **settings) for ceiling in (1, 4)]
    assert ["overloaded" in codes(plan) for plan in plans] == [True, False]
