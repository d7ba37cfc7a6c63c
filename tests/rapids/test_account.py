"""What the probes record on GPU workers, with copies that take 16 MB a second."""

import json
from pathlib import Path

import pytest

from gpuscale.analysis.account import account
from gpuscale.report.explain import explain
from gpuscale.report.point import context_of
from gpuscale.run.store.runs import open_run
from tests.corpus.reading import folder
from tests.helpers import GPUSCALE, ROOT, codes, execute, fake_driver_environment

pytestmark = [pytest.mark.rapids, pytest.mark.slow]
JOBS = Path(__file__).with_name("jobs.py")
NAMES = (
    "kernel_behind_a_copy",
    "copy_behind_a_kernel",
    "outgrows_the_limit",
    "cudf_spills_to_receive",
    "launches_through_client_run",
    "listening_addresses",
)


@pytest.fixture(scope="module")
def swept(on_stand_ins):
    flags = " ".join(f"--workload {JOBS}:{name}" for name in NAMES)
    flags += " --workers 2 --set share_clusters=true --set gpu.cudf_spill=true"
    flags += " --set gpu.device_memory_limit=17MB --param report=listening"
    return on_stand_ins("nvlink", flags, FAKE_COPY_RATE="16e6")


def trial(swept, name):
    index, stored = NAMES.index(name), open_run(swept.run.path)
    (point,) = swept.run.series[index].points
    return (
        point,
        stored.trace(point.trial),
        context_of(stored, index, stored.info.series[index].points[0]),
    )


def test_a_kernel_behind_a_copy_waits_for_communication(swept):
    _, trace, context = trial(swept, "kernel_behind_a_copy")
    inside = account(trace).inside.loc["kernel"]
    assert inside["transfer"] > inside["kernel"]
    assert "nvlink" in {each.value for each in explain(trace, context).remedies}


def test_a_copy_behind_a_kernel_leaves_the_kernel_its_time(swept):
    _, trace, _ = trial(swept, "copy_behind_a_kernel")
    inside = account(trace).inside.loc["kernel"]
    assert inside["kernel"] > max(1.0, inside["transfer"])
    (wait,) = trace["stalls"].query("kind == 'behind-kernel'").itertuples()
    assert wait.stop > wait.start


def test_dask_cudas_spilling_is_memory(swept):
    _, trace, context = trial(swept, "outgrows_the_limit")
    result = explain(trace, context)
    assert result.account["memory"] > 0.4
    assert "gpu.device_memory_limit" in {each.setting for each in result.remedies}


def test_cudfs_spilling_is_found_in_tasks_and_beside_them(swept):
    _, trace, _ = trial(swept, "cudf_spills_to_receive")
    assert list(trace["stalls"]["kind"]) == ["spill-cudf"] * 2
    assert account(trace).inside["spill"].sum() == pytest.approx(0.3, abs=0.01)


def test_kernels_launched_through_client_run_are_waited_for(swept):
    point, _, _ = trial(swept, "launches_through_client_run")
    assert point.seconds > 0.7 and "client_run" in codes(point) and "gpu_unused" not in codes(point)


def test_trials_and_tasks_are_nvtx_ranges(swept):
    ranges = [each for each in swept.logged("ranges") if each["domain"] == "gpuscale"]
    label = "jobs.py:copy_behind_a_kernel, tcp, 2 workers: timed"
    trials = {each["pid"]: each for each in ranges if each["message"] == label}
    assert len(trials) == 3  # The client and both workers.
    (task,) = [
        each
        for each in ranges
        if each["message"] == "kernel"
        and trials[each["pid"]]["start"]
        < each["start"]
        < each["stop"]
        < trials[each["pid"]]["stop"]
    ]
    assert trials[task["pid"]]["stop"] - task["start"] > 1.4  # The trial outlasts its kernel.


def test_gpu_workers_over_tcp_listen_on_loopback(swept):
    assert set((swept.run.path.parent / "listening").read_text().split()) == {"127.0.0.1"}


def test_tune_raises_the_spill_limit_on_the_workers():
    tune = ["tune", folder("gpu_low_spill_limit"), "--set", "gpu.device_memory_limit=0.7"]
    env = fake_driver_environment(FAKE_MACHINE="nvlink", FAKE_COPY_RATE="32e6")
    env["PYTHONPATH"] += f":{ROOT}"
    done = execute([*GPUSCALE, *tune, "--repeats", 1, "--format", "json"], env=env)
    assert done.returncode == 0, done.stderr
    (point,) = json.loads(done.stdout)["comparison"]["series"][0]["points"]
    assert point["change"]["memory"] < -0.1
