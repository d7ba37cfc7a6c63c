"""A setting that changes nothing is named."""

import pandas as pd
import pytest

import gpuscale
from gpuscale.core.snapshot import Recipe
from gpuscale.core.spec import Spec
from gpuscale.run.preflight import machine
from gpuscale.run.snapshots.generate import make
from gpuscale.run.sweep.inputs import Inputs
from gpuscale.run.sweep.no_effect import without_effect
from gpuscale.run.sweep.resources import local_resources
from gpuscale.run.workloads.jobs import find_job


def named(findings):
    return [each.message.split()[0] for each in findings if each.code == "no_effect"]


@pytest.mark.parametrize(
    ("settings", "row_groups", "expected"),
    [
        ({"params": {"partition_size": "1MB"}, "repeats": 1}, 2, []),
        ({"params": {"partition_size": "1MB", "files_per_partition": 2}}, 2, ["partition_size"]),
        ({"params": {"partition_size": "1MB"}}, 1, ["partition_size"]),
        ({"gpu": {"cudf_spill": True}, "ucx": {"infiniband": True}}, 1, ["gpu", "ucx"]),
        ({"rounds": 5, "share_clusters": True}, 1, ["rounds", "share_clusters"]),
    ],
)
def test_in_a_sweep(settings, row_groups, expected):
    spec, data = (
        Spec(device="cpu", **settings),
        make(Recipe(rows=8, files=2, row_groups=row_groups)),
    )
    inputs = Inputs(spec, find_job("scan"), {"partition_size": False}, data, spec.workers)
    assert named(without_effect(local_resources(spec, machine.hardware()), [inputs])) == expected


def test_in_plan_and_autoscale():
    table = pd.DataFrame({"gpus": [1, 2], "throughput": [10, 18]})
    assert named(gpuscale.plan(table, price=1).findings) == []
    assert named(gpuscale.plan(table, price=1, jobs=5, memory="1GB").findings) == ["jobs", "memory"]
    fixed = gpuscale.autoscale(
        service_time=1, startup=1, signal="fixed", cooldown=5, rate=1, duration=60
    )
    assert named(fixed.findings) == ["cooldown"]
