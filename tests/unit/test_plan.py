import pandas as pd
import pytest

import gpuscale
from gpuscale.capacity.cost.catalogue import load_catalogue
from gpuscale.capacity.cost.ranking import plan_cost
from gpuscale.capacity.cost.results import Measurement, Needs
from tests.helpers import STORED_RUN
from tests.tables import parse_timings

TABLE = "gpus,throughput,cost\n1,1000,1.0\n2,1800,2.0\n4,3200,4.2\n"


@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode(),
        TABLE.encode("utf-8-sig"),
        TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        b"GPUs;Throughput;Cost\n1;1.000;1,0\n2;1.800;2,0\n4;3.200;4,2\n",
        b'GPUs,Throughput (rows/s),Cost ($/h)\n1,"1,000",$1.00\n2,"1,800",$2.00\n4,"3,200",$4.20',
        b"Cost, throughput and more\n\n"
        + TABLE.replace("\n2", "\n,,\n\n2").encode()
        + b"Total,6000,7.2",
        b"cost per hour,workers,throughput\n4.2 USD,4 GPUs,3200 img/s\n1,1,1000\n2,2,1700\n2,2,1900",
        b"|gpus|throughput|cost|\n|---|---|---|\n| 1 | 1000 | 1 |\n| 2 | 1800 | 2 |\n| 4 | 3200 | 4.2 |",
        b"gpus,time (ms),price\n1,3600,1\n2,2 s,2\n4,1125,4.2",
    ],
)
def test_a_table_however_it_was_saved(cli, tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    result = cli("plan", "t.csv", "--format", "json").json()
    assert [p["efficiency"] for p in result["points"]] == pytest.approx([1, 0.9, 0.8])
    assert [p["throughput_per_dollar"] for p in result["points"]] == pytest.approx(
        [1000, 900, 761.9], abs=0.01
    )
    assert "Fewer GPUs are the better buy" in result["summary"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('gpus,throughput\n1,"1,000"', "line 2: throughput is '1,000'; that is ambiguous"),
        ("gpus;seconds\n1;1.500", "ambiguous"),
        ("gpus,seconds\n1,1,5", "more cells than the header"),
        ("gpus,seconds\n1,1:30", "ambiguous"),
        ("gpus,seconds\n1.5,3", "whole number"),
        ("gpus,seconds\n1,0", "above zero"),
        ("gpus,seconds\n1,fast", "should be a number"),
        ("gpus,workers,seconds\n1,1,3", "both 'gpus' and 'workers'"),
        ("gpus,seconds,cost\n1,3,1\n1,3,2", "another cost"),
        ("gpus,seconds,cost per query\n1,3,1", "not one of time"),
        ("gpus,throughput\n1,5 MB/s\n2,1 GB/s", "one unit"),
        ("1,1000\n2,1800", "no header"),
    ],
)
def test_what_could_be_misread_is_refused(text, words):
    with pytest.raises(gpuscale.InputError, match=words):
        parse_timings(text, "t.csv")


def test_a_pandas_table_in_and_out():
    typed = pd.DataFrame({"gpus": [1, 2], "time": ["5m30s", "2 min 45 s"]})
    plan = gpuscale.plan(typed, price=2, jobs=100)
    assert plan.to_frame()["seconds"].tolist() == [330, 165] and "4.6 h" in plan.render()
    with pytest.raises(gpuscale.InputError, match="not a list"):
        gpuscale.plan([1, 2])


def test_a_table_may_start_above_one_worker(tmp_path):
    (tmp_path / "t.csv").write_text("workers,seconds\n2,100\n8,50")
    two, eight = gpuscale.plan("t.csv").points
    assert (two.throughput, eight.efficiency, eight.throughput_per_dollar) == (36, 0.5, None)
    assert gpuscale.plan("t.csv", price=2, deadline="1m").choice.workers == 8


def test_a_superlinear_table_gets_a_warning_about_its_baseline():
    def warnings(*seconds):
        return gpuscale.plan(pd.DataFrame({"workers": [1, 2, 4], "seconds": seconds})).warnings

    (warning,) = warnings(200, 30, 28)
    assert "333% at 2 workers" in warning and "The baseline, at 1 worker" in warning
    assert not warnings(200, 98, 49)


def made_up(device="NVIDIA A10G", memory=23028 * 2**20, **needs):
    """Invented times, to test the arithmetic."""
    common = {"source": "job", "device": device, "gpu_memory_bytes": memory, "data_bytes": 10**10}
    sizes = [
        Measurement(workers=n, seconds=s, throughput=3600 / s, startup_seconds=36, **common)
        for n, s in ((1, 3564), (2, 1764), (4, 864))
    ]
    return plan_cost(sizes, load_catalogue(), Needs(**needs))


def test_whole_instances_and_start_up_are_paid_for():
    one, two, four = made_up().points
    assert [p.instance for p in (one, two, four)] == ["g5.xlarge", "g5.12xlarge", "g5.12xlarge"]
    assert (one.cost_per_job, four.cost_per_job, two.gpu_hours) == pytest.approx(
        (1.006, 5.672 / 4, 2)
    )


def test_deadline_budget_quota_and_spot():
    assert made_up().choice.instance == "g5.xlarge"
    hurried = made_up(deadline="20m", spot_discount=0.5)
    assert (hurried.choice.instance, hurried.fallback.instance) == ("g5.12xlarge", "g5.48xlarge")
    assert hurried.choice.total_cost == pytest.approx(5.672 / 8)
    assert made_up(budget=2).choice.workers == 4 and made_up(budget=1.2).choice.workers == 1
    assert made_up(deadline="20m", quota=2).choice is None


def test_times_never_cross_to_another_device():
    status = {each.instance: each for each in made_up().candidates}
    assert (status["p5.4xlarge"].status, status["p5.4xlarge"].total_cost) == ("unmeasured", None)
    assert status["g4dn.xlarge"].status == "unfit"
    for device, mebibytes in (
        ("NVIDIA A10", 23028),
        ("NVIDIA H100 PCIe", 81559),
        ("NVIDIA L40", 46068),
    ):
        assert made_up(device, mebibytes * 2**20).choice is None
    assert made_up("NVIDIA A100-SXM4-80GB", 81920 * 2**20).choice.instance == "p4de.24xlarge"


def test_a_cpu_run_recommends_no_gpu(cli):
    plan = gpuscale.plan(STORED_RUN)
    assert {each.status for each in plan.candidates} == {"unmeasured"} and plan.choice is None
    assert "NVLink (unverified)" in plan.render()
    assert gpuscale.plan(STORED_RUN, price=1).points[2].cost_per_hour == 8
