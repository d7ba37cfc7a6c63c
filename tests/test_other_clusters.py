"""Clusters that gpuscale did not define."""

import json
import sys

import pytest

from gpuscale.harvest.clocks import measure_offsets
from gpuscale.store.runs import open_run
from tests.helpers import ROOT, codes, execute, need_namespaces


def test_a_cluster_class_from_the_config(sweep):
    options = {"n_workers": 0, "threads_per_worker": 2, "host": "127.0.0.1"}
    run = sweep(
        "even", workers=2, cluster={"class": "distributed.LocalCluster", "options": options}
    )
    assert run.series[0].points[0].slots == 4 and "foreign_cluster" in codes(run)


def test_offsets_are_found_and_a_shared_clock_is_exact():
    from time import monotonic

    offsets = measure_offsets(lambda: {"here": monotonic(), "there": monotonic() + 500})
    assert offsets["here"] == (0, 0) and offsets["there"].seconds == pytest.approx(500, abs=0.01)


@pytest.mark.dask
@pytest.mark.alone
def test_an_existing_cluster_on_hosts_with_other_clocks_and_no_gpuscale(tmp_path):
    need_namespaces()
    private = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    result = execute([*private, sys.executable, ROOT / "tests/three_hosts.py"])
    assert result.returncode == 0, result.stdout + result.stderr
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen["before"] == seen["after"]
    for series in seen["report"]["series"]:
        assert [(p["status"], p["slots"]) for p in series["points"]] == [
            ("ok", 1),
            ("ok", 2),
            ("skipped", None),
        ]
        assert not any(f["severity"] == "unsound" for p in series["points"] for f in p["findings"])
    stored = open_run("run")
    for trace in map(stored.trace, stored.trials):
        tasks = trace["tasks"]
        assert tasks["start"].min() > 0 and tasks["stop"].max() < trace.seconds
        assert all(0 < worker.clock_error < 0.05 for worker in trace.info.workers)
