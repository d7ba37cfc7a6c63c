"""CUPTI on the stand-ins: whole and broken, and on workers that share a GPU."""

import json
import sys
from pathlib import Path

import pytest

from tests.helpers import codes, execute, fake_driver_environment

pytestmark = [pytest.mark.rapids, pytest.mark.slow]
BROKEN = {
    "missing": "cupti-python is not installed",
    "in_use": "another profiler is using CUPTI",
    "refused": "CUPTI refused (ERROR_INSUFFICIENT_PRIVILEGES",
    "blind": "did not report a known copy",
    "drops": "dropped some of its records",
    "displaced": "stopped sending records during the job",
    "torch": "stopped sending records during the job",
    "off": "GPUSCALE_CUPTI is off",
}


@pytest.fixture(scope="module")
def recorded():
    script = Path(__file__).with_name("broken_cupti.py")
    done = execute([sys.executable, script], env=fake_driver_environment(FAKE_MACHINE="t4"))
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def test_with_cupti_no_task_waits_for_its_kernels(recorded):
    whole = recorded[""]
    assert (whole["answer"], whole["waited"], whole["left_on"]) == (19, 0, False)
    kernel = whole["gpu_time"]["kernels"][0]
    assert kernel == {"name": "stand_in::kernel", "count": 3, "seconds": pytest.approx(0.6)}
    assert whole["gpu_time"]["source"] == "cupti" and "no device records" not in whole["text"]
    assert [each["kind"] for each in whole["gpu_time"]["copies"]] == ["to-host"]


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_cupti_leaves_the_job_alone_and_the_report_says_what_it_lacks(recorded, fault):
    found = recorded[fault]
    assert found["answer"] == 19
    assert BROKEN[fault] in found["text"] and "lacks the kernels' names" in found["text"]
    assert (found["gpu_time"]["source"], found["gpu_time"]["kernels"]) == ("nvml", [])
    if fault != "displaced":
        assert found["waited"] > 0 or fault == "torch"
        assert not found["left_on"] or fault == "missing"  # It follows the profiler's own.


JOB = """\
import cupy

def job(client):
    if client is None:
        import cudf_polars
    workers = list(client.nthreads())
    parts = [client.submit(cupy.ones, 500_000, workers=[w], pure=False) for w in workers]
    return [client.submit(lambda *all: len(all), *parts, workers=[w], pure=False) for w in workers]
"""


def test_a_rehearsal_shares_one_gpu_over_ucx_and_cudf_polars_gets_no_pool(on_stand_ins, tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    flags = f"--workload {tmp_path}/job.py:job --workers 2,4 --workers-per-gpu 2 --transport nvlink"
    swept = on_stand_ins("t4", flags)
    two, four = swept.run.series[0].points
    assert [each.received_bytes for each in two.by_worker] == [4e6, 4e6]
    assert (two.devices, two.speedup, len(two.gpu_time.gpus)) == (("0",), None, 1)
    assert four.reason == "4 workers need 2 GPUs, and 1 can be used here."
    memory = swept.run._run.info.gpu_memory
    assert memory.usable_bytes == (14.75 - 1.5) * 2**30 / 2
    assert "no_pool" in codes(swept.run) and not swept.logged("pools")
