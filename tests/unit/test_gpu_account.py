"""The account and its cures on GPUs, for traces small enough to solve on paper."""

import pytest

from gpuscale.analysis.account import account
from gpuscale.core.hardware import GpuMemory
from gpuscale.core.spec import GpuOptions, Spec
from gpuscale.remedies import RunContext
from gpuscale.report.explain import explain
from gpuscale.studies.tune import with_setting
from tests.paper import Paper

CUPY = {"result_types": ("cupy.ndarray",), "memory_limit": 2**34}
CUDF = CUPY | {"result_types": ("cudf.core.dataframe.DataFrame",)}


def causes(paper):
    return {cause: s for cause, s in account(paper.trace).causes.items() if s > 1e-6}


def ours(limit_gib=7, linked=False, **options):
    memory = GpuMemory(
        usable_bytes=10 * 2**30, pool_bytes=None, spill_limit_bytes=limit_gib * 2**30
    )
    return RunContext("gpu", nvlink_present=linked, gpu=GpuOptions(**options), gpu_memory=memory)


def packing(each):
    """Worker 0 packs a result for 2 s while its next task is ready; worker 1 waits for it."""
    paper = Paper(3, 2, each=each)
    made = paper.task(0, 0, 0.5)
    paper.task(1, 0, 0.5)
    paper.stall(0, "serialize", 0.5, 2.5)
    paper.task(0, 2.5, 3)
    paper.transfer(paper.task(1, 2.5, 3, after=[made]), 1, 0, 0.5, 2.5, 1e9)
    return paper


def test_over_tcp_the_copy_off_the_device_is_part_of_the_transfer():
    assert causes(packing(CUPY)) == pytest.approx({"compute": 2, "transfer": 4})
    assert causes(packing({})) == pytest.approx({"compute": 2, "transfer": 2, "serialization": 2})


@pytest.mark.parametrize(
    ("context", "value", "words"),
    [
        (ours(linked=True), "nvlink", "over NVLink"),
        (ours(), "ucx", "only a part"),
        (RunContext("gpu"), None, "Start the cluster with UCX"),
    ],
)
def test_its_cure_is_the_best_transport_that_the_gpus_have(context, value, words):
    advice = explain(packing(CUPY).trace, context).advice
    assert advice.value == value and words in advice.text and "GPU to the host" in advice.text


def test_no_transport_cures_a_transfer_that_queues_behind_kernels():
    paper = packing(CUPY)
    paper.stall(0, "behind-kernel", 0.5, 2)
    advice = explain(paper.trace, ours(linked=True)).advice
    assert advice.setting is None and "For 75% of that time a copy queued behind" in advice.text


def test_host_data_on_gpu_workers_is_not_sent_to_ucx():
    assert "UCX" not in explain(packing({}).trace, ours()).advice.text


def test_a_closing_wait_for_another_threads_copy_is_not_the_kernel():
    paper = Paper(4, 1, each=CUPY)
    paper.task(0, 0, 4, sync=3.5)
    paper.stall(0, "device-copy", 0.25, 1.5)
    paper.stall(0, "spill-host", 1.75, 2.5)
    paper.stall(0, "device-copy", 2, 2.5)
    assert causes(paper) == pytest.approx(
        {"compute": 0.5, "transfer": 1, "spill": 0.5, "kernel": 2}
    )


def test_packing_that_queues_behind_the_kernel_takes_none_of_its_time():
    paper = Paper(4, 1, each=CUPY)
    paper.task(0, 0, 4, sync=3.5)
    paper.stall(0, "serialize", 0.25, 4)
    assert causes(paper) == pytest.approx({"compute": 0.5, "kernel": 3.5})


def cudf_spilling(doing):
    paper = Paper(4, 1, each=CUDF)
    paper.task(0, 0, 4, doing=doing)
    paper.stall(0, "spill-cudf", 0, 0.5)
    for name, unit, value in (
        ("gpu-to-cpu", "seconds", 2),
        ("cpu-to-gpu", "seconds", 1.5),
        ("gpu-to-cpu", "bytes", 2**32),
    ):
        paper.rows["metrics"].append((0, f"cudf-spill/{name}", unit, value))
    return paper


@pytest.mark.parametrize("doing", [{"compute": 10}, {"cudf_spill": 5, "compute": 5}])
def test_cudfs_own_spilling_is_memory_and_counts_once(doing):
    assert causes(cudf_spilling(doing)) == pytest.approx({"compute": 1, "spill": 3})
    result = explain(cudf_spilling(doing).trace, ours(cudf_spill=True))
    assert (result.verdict, result.advice.setting) == ("memory", None)
    assert "cuDF moved 4.00 GiB" in result.advice.text and "host memory" not in result.advice.text


@pytest.mark.parametrize(
    ("each", "context", "disk", "setting", "words"),
    [
        (CUPY, ours(limit_gib=1), 0, "gpu.device_memory_limit", "starts at 1.00 GiB of the 10.00"),
        (CUDF, ours(), 0, "gpu.cudf_spill", "Let cuDF spill"),
        (CUDF, RunContext("gpu"), 0, None, "enable_cudf_spill"),
        (CUPY, ours(), 0, None, "GPUs with more memory"),
        (CUPY, ours(), 2.5, None, "host memory"),
    ],
)
def test_dask_cudas_spilling_gets_the_cure_that_fits(each, context, disk, setting, words):
    paper = Paper(4, 1, each=each)
    paper.stall(0, "spill-host", 0, 3, 2**30)
    paper.stall(0, "spill-disk", 0, disk)
    paper.task(0, 3, 4)
    advice = explain(paper.trace, context).advice
    assert advice.setting == setting and words in advice.text
    if setting:
        changed = Spec.model_validate(with_setting({}, setting, advice.value))
        assert changed.params == {}


@pytest.mark.parametrize(
    ("reader", "cause"), [("cudf_io", "storage"), ("plain_io", "storage"), ("io", "decode")]
)
def test_only_a_reader_that_has_helpers_gets_their_time(reader, cause):
    paper = Paper(2, 1)
    paper.task(0, 0, 2, doing={reader: 10})
    paper.rows["load"] += [(0, time, 0, 0, time, 0) for time in (0, 2)]
    assert causes(paper) == pytest.approx({cause: 2})
