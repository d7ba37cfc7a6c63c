"""The account of GPUs that have device records, for traces small enough to solve on paper."""

import numpy as np
import pytest

from gpuscale.analysis.account import account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.transport import gpu_usage
from gpuscale.capture.device_table import device_table, joined
from gpuscale.capture.probes.device_log import DeviceLog, readable
from gpuscale.report.explain import explain
from gpuscale.report.loss import loss
from tests.paper import Paper
from tests.unit.test_gpu_account import causes
from tests.unit.test_lines import with_code

RECORDED = {"device_records": "cupti"}
SAMPLED = {"gpu_uuid": "GPU-0", "used_gpu": True}


def shares(paper):
    time = explain(paper.trace).gpu_time
    return [time.kernel, time.communication, time.copy, time.idle]


def test_a_kernel_belongs_to_the_task_that_launched_it_and_hides_the_next_ones_python():
    paper = Paper(4, 1, each=RECORDED)
    paper.record(0, "kernel", 0.1, 2, paper.task(0, 0, 0.1, "first"), launched=0.1)
    paper.record(0, "kernel", 3, 4, paper.task(0, 0.1001, 3, "second"), launched=3)
    inside = account(paper.trace).inside
    assert list(inside["kernel"]) == pytest.approx([1.9, 1])
    assert list(inside["starved"]) == pytest.approx([0.1, 1], abs=1e-3)
    assert shares(paper) == pytest.approx([0.725, 0, 0, 0.275])


def test_idle_time_goes_to_what_the_host_did_then_and_not_to_what_it_did_meanwhile():
    paper = Paper(4, 1, each=RECORDED)
    task = paper.task(0, 0, 4, doing={"plain_io": 3, "compiling": 2, "to_host": 5})
    paper.record(0, "kernel", 2, 3.5, task)
    paper.record(0, "to-host", 3.5, 4, task)
    expected = {"storage": 1.2, "compilation": 0.8, "kernel": 1.5, "host_device": 0.5}
    assert causes(paper) == pytest.approx(expected, abs=1e-6)


def test_of_records_that_overlap_a_kernel_counts_first_then_communication_then_a_copy():
    paper = Paper(10, 1, each=RECORDED)
    task = paper.task(0, 0, 10)
    for kind, start, stop in (("kernel", 0, 2), ("kernel", 1, 3), ("peer", 2, 5), ("memset", 4, 6)):
        paper.record(0, kind, start, stop, task)
    paper.record(0, "allocating", 5, 8, task)
    assert shares(paper) == pytest.approx([0.3, 0.2, 0.1, 0.4])
    assert causes(paper)["allocation"] == pytest.approx(2)


def test_gaps_between_many_kernels_are_their_launches_and_one_long_gap_is_not():
    paper = Paper(1, 1, each=RECORDED)
    task = paper.task(0, 0, 1)
    for n in range(10_000):
        paper.record(0, "kernel", n * 30e-6, n * 30e-6 + 5e-6, task)
    assert causes(paper) == pytest.approx({"kernel": 0.05, "launch": 0.25, "starved": 0.7})


@pytest.mark.parametrize(
    ("stall", "doing", "cause"),
    [
        ("device-copy", "compute", "transfer"),
        ("spill-host", "compute", "spill"),
        ("paused", "compute", "host_device"),
        ("paused", "cudf_io", "decode"),
    ],
)
def test_another_threads_copy_is_a_transfers_a_spills_or_the_running_tasks(stall, doing, cause):
    paper = Paper(2, 1, each=RECORDED)
    paper.record(0, "kernel", 0, 1, paper.task(0, 0, 2, doing={doing: 10}))
    paper.stall(0, stall, 0.9, 2)
    paper.record(0, "to-device", 1, 2)
    assert causes(paper) == pytest.approx({"kernel": 1, cause: 1})


def test_a_busy_gpu_is_no_loss_for_a_thread_without_a_task():
    def trial(threads):
        paper = Paper(2, 1, threads, each=RECORDED)
        paper.record(0, "kernel", 0, 2, paper.task(0, 0, 0.5))
        return paper

    assert causes(trial(2)) == pytest.approx({"kernel": 4})
    lost = loss(account(trial(2).trace), account(trial(1).trace))
    assert sum(lost.causes.values()) == pytest.approx(lost.seconds)


@pytest.mark.parametrize("skew", [0, 0.2])
def test_in_a_collective_the_early_gpu_waits_for_its_peer(skew):
    paper = Paper(5, 2, each=RECORDED)
    early, late = paper.task(0, 0, 5), paper.task(1, 0, 5)
    paper.record(0, "collective", 1, 4, early, name="ncclDevKernel_AllReduce")
    paper.record(1, "collective", 3 + skew, 4 + skew, late, name="ncclDevKernel_AllReduce")
    paper.record(1, "collective", 4.5, 4.6, late, name="ncclDevKernel_AllReduce")
    found = causes(paper)
    assert (found["imbalance"], found["collective"]) == pytest.approx((2, 2.1))
    assert [gpu.waiting_seconds for gpu in explain(paper.trace).gpu_time.gpus] == [2, 0]


def test_workers_that_share_a_gpu_have_one_account_of_it():
    paper = Paper(4, 2, each=RECORDED | SAMPLED)
    paper.record(0, "kernel", 0, 2, paper.task(0, 0, 4))
    paper.record(1, "kernel", 1, 3, paper.task(1, 0, 4))
    (gpu,) = explain(paper.trace).gpu_time.gpus
    assert (gpu.workers, gpu.kernel) == ((0, 1), 0.75)


def test_without_records_a_copy_behind_a_kernel_is_not_called_a_loss():
    paper = Paper(10, 1, each=SAMPLED)
    paper.task(0, 0, 10, doing={"to_host": 10})
    paper.nvml(0, [1] * 50)
    result = explain(paper.trace)
    assert (result.verdict, result.remedies, result.gpu_time.reasons) == ("none", (), ())
    assert (result.gpu_time.source, result.gpu_time.copy, result.gpu_time.kernel) == (
        "nvml",
        None,
        1,
    )


def test_without_records_only_what_nvml_shows_to_be_idle_is_starved():
    paper = Paper(10, 1, each=SAMPLED)
    paper.task(0, 0, 5, "python")
    paper.task(0, 5, 10, "kernels")
    paper.nvml(0, [0] * 28 + [1] * 22)
    assert account(paper.trace).inside["starved"].to_dict() == pytest.approx(
        {"python": 4.6, "kernels": 0}, abs=0.21
    )


def test_with_neither_records_nor_samples_nothing_is_claimed():
    paper = Paper(1, 1, each=SAMPLED)
    paper.task(0, 0, 1)
    assert explain(paper.trace).gpu_time is None and causes(paper) == {"compute": 1}


@pytest.mark.parametrize("busy", [0.3, 0.97])
def test_merged_records_stay_few_and_keep_the_shares_and_each_kernels_sums(busy):
    """Two streams run the same kernels side by side, and a copy overlaps each."""
    log, count = DeviceLog(most_rows=2_000), 40_000
    labels = [log.kernel(f"kernel_{n}") for n in range(50)]
    for n in range(count):
        start, stop = n * 1e-4, (n + busy) * 1e-4
        log.records.extend((labels[n % 50], start, stop, n, 0, 0) * 2)
        log.records.extend((log.label("to-host"), start, stop + 2e-6, n, 8, 8))
        log.launches.extend((n, 7, start))
        log.settle_if_full()
        assert len(log.records) <= 6 * 4_003 and len(log.launches) <= 3 * 4_001
    rows = log.finish()
    assert len(rows["start"]) <= 2_000 and set(rows["thread"]) == {7}
    paper = Paper(4, 1, each=RECORDED)
    paper.task(0, 0, 4)
    trace = paper.trace.with_table("device", joined([device_table(rows, 0, 0)], 4))
    time = explain(trace).gpu_time
    assert (time.kernel, time.copy) == pytest.approx((busy, 0.02), abs=0.01)
    assert time.kernels[0].count == 1_600 and time.copies[0].pinned_bytes == 8 * count
    assert time.kernels[0].seconds == pytest.approx(0.16 * busy)
    assert np.sum(list(Evidence(trace).inside.values())) == pytest.approx(4)


def test_a_launch_may_come_long_after_its_record_or_never():
    log = DeviceLog(most_rows=10)
    for n in range(21):
        log.records.extend((log.kernel("k"), n, n + 0.5, n, 0, 0))
    log.settle_if_full()
    log.launches.extend((20, 7, 19.9))
    rows = log.finish()
    assert (rows["thread"][-1], rows["launched"][-1], sum(rows["count"])) == (7, 19.9, 21)
    assert set(rows["thread"][:-1]) == {-1}


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("_ZN4cudf6detail6gatherIfLi3EEEvPKT_PS2_i", "cudf::detail::gather"),
        ("void at::(anonymous namespace)::fill<4, f(int)::{lambda()#1}>(int, char*)", "at::fill"),
        ("void cutlass::Kernel<cutlass_80_gemm_nn>(cutlass_80_gemm_nn::Params)", None),
        ("cupy_add__float32_float32", "cupy_add__float32_float32"),
        ("cub::CUB_300102_SM_750_900::detail::reduce<float>(int)", "cub::detail::reduce"),
        ("__main__::turn::_3clocals_3e::kernel(Array<long long, 1>)", "__main__::turn::kernel"),
        ("_Znot mangled", "_Znot mangled"),
    ],
)
def test_a_kernel_gets_a_readable_name(name, short):
    assert readable(name) == (short or "cutlass::Kernel<cutlass_80_gemm_nn>")


@pytest.mark.parametrize(("seconds", "verdict"), [(10, "scheduling"), (2, "unknown")])
def test_a_gpu_that_nvml_shows_half_idle_is_not_without_fault(seconds, verdict):
    paper = Paper(seconds, 1, each=SAMPLED)
    paper.task(0, 0, seconds)
    paper.nvml(0, [0, 1] * (5 * seconds // 2))
    assert explain(paper.trace).verdict == verdict


def test_without_records_the_line_that_runs_kernels_is_not_blamed_for_the_idle_time():
    paper = Paper(10, 1, each=SAMPLED)
    paper.task(0, 0, 6, "kernels")
    paper.task(0, 6, 10, "python")
    paper.nvml(0, [1] * 30 + [0] * 20)
    paper.client(("gather", 0, 10))
    trace = with_code(paper, [(2, 2, 2, "kernels"), (3, 3, 3, "python")])
    (reason,) = explain(trace).gpu_time.reasons
    assert (reason.seconds, reason.line) == (pytest.approx(4), trace["frames"]["line"][3])


def test_workers_that_share_a_gpu_count_its_energy_once():
    paper = Paper(1, 2, each=SAMPLED)
    paper.rows["telemetry"] += [(w, t, *[0] * 6, 100 * t, 0) for w in (0, 1) for t in (0, 1)]
    assert gpu_usage(paper.trace).energy_joules == 100
