"""Planted causes on real clusters of eight workers, and the cures for them."""

import contextlib
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gpuscale
from gpuscale.capture.probes.threads import usable_cores
from gpuscale.config.spec_files import load_spec
from tests.helpers import STORED_RUN, codes

pytestmark = pytest.mark.alone
PROTOCOL = {"workers": [1, 8], "warmup": 1}


def largest(run):
    point = run.series[0].points[-1]
    assert point.status == "ok", point.reason
    assert sum(point.loss.values()) == pytest.approx(point.lost_seconds)
    return point


@pytest.mark.dask
def test_slow_transfers(sweep):
    assert largest(sweep("slow_transfers", **PROTOCOL)).verdict == "communication"


def test_more_workers_than_cores(sweep):
    if usable_cores() > 4:
        pytest.skip("needs at most 4 cores; run under taskset")
    run = sweep("busy", **PROTOCOL)
    assert largest(run).verdict == "contention" and "oversubscribed" in codes(largest(run))
    assert "8 workers share" in run.render() and "busy_machine" not in codes(largest(run))


def test_other_processes_on_the_cores_are_noticed(sweep):
    if usable_cores() > 4:
        pytest.skip("needs at most 4 cores; run under taskset")
    with contextlib.ExitStack() as stack:
        for _ in range(2 * math.ceil(usable_cores())):
            hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(hog.kill)
        run = sweep("even", params={"seconds": 0.2})
    assert "busy_machine" in codes(largest(run))
    assert "Other processes" in run.render()


def test_tune_wins_time_back_from_too_few_partitions(sweep, shared_drivers):
    pd.DataFrame({"a": np.arange(50_000.0)}).to_parquet("one.parquet", row_group_size=3125)
    run = sweep("partitions", data="one.parquet", workers=[1, 4], warmup=1)
    assert largest(run).advice.evidence.startswith(
        "The 'crunch' stage has 1 partition for 4 workers."
    )
    tuned = gpuscale.tune(run, repeats=4, progress=False)
    assert tuned.setting == "partition_size" and tuned.helped
    assert tuned.observed_gain_seconds > 0.3 and tuned.expected_gain_seconds > 0.3
    assert tuned.comparison.series[0].points[0].moved == "scheduling"
    assert "config.params.partition_size" in tuned.comparison.differences
    assert tuned.steps[0].kept and tuned.steps[0].promised_seconds == tuned.expected_gain_seconds
    assert load_spec(tuned.config_file, {}).params == tuned.settings


def test_tune_wins_time_back_from_small_files(sweep, shared_drivers, tmp_path):
    (tmp_path / "r.yaml").write_text("rows: 3000\nfiles: 200")
    run = sweep(workload="scan", dataset="r.yaml", workers=[1, 4], warmup=1)
    tuned = gpuscale.tune(run, repeats=4, progress=False)
    assert (tuned.setting, tuned.value) == ("files_per_partition", 13) and tuned.helped


def test_compare_and_criteria(sweep, cli):
    quick = sweep("even", params={"seconds": 0.1}, workers=1, repeats=4, warmup=1)
    criteria = {"max_slowdown": 1.3, "baseline": str(quick.path), "min_efficiency": 0.5}
    slow = sweep(
        "even", params={"seconds": 0.25}, workers=1, repeats=4, warmup=1, criteria=criteria
    )
    (point,) = gpuscale.compare(quick, slow).series[0].points
    assert (point.result, point.moved) == ("slower", "useful") and point.low > 1
    assert "no measurable difference" in cli("compare", quick.path, quick.path).out
    assert {c.name: c.passed for c in slow.criteria} == {
        "max_slowdown": False,
        "min_efficiency": True,
    }
    assert not slow.passed
    refused = cli("compare", quick.path, STORED_RUN)
    assert refused.status == 2 and "--force" in refused.err
    assert cli("compare", quick.path, STORED_RUN, "--force").status == 0
