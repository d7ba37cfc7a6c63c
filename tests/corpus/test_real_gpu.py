"""The analysis, on runs that were recorded on one NVIDIA H100.

To keep them small, warm-ups were left out and neighbouring device records were merged, as a worker
merges them in a long job. Each `_fixed` script is the one of its name, with its mistake mended.
"""

import re
from dataclasses import replace
from functools import cache

import pytest

import gpuscale
from gpuscale.core.counts import counts_of, kernel_share
from gpuscale.remedies.table import table
from tests.corpus.planted import GPU_FIXES
from tests.corpus.reading import folder
from tests.corpus.record import merged
from tests.helpers import FIXTURES, ROOT, codes


@cache
def recorded(name):
    return gpuscale.load(folder(name, FIXTURES / "h100"))


def test_the_array_workloads_were_right_and_are_labelled_as_a_gpus():
    run = recorded("cupy_first_contact")
    measured = [series for series in run.series if series.measured]
    assert [each.workload for each in measured] == ["matmul", "transpose-sum", "svd", "train"]
    assert run.passed and not any(each.stand_in for each in measured)
    assert not {"gpu_unused", "gpu_unproven"} & {
        c for each in measured for c in codes(each.measured[0])
    }
    assert "NVIDIA H100" in run.render()


def test_its_page_opens_with_the_gpus_time_and_the_jobs_that_ran():
    page = recorded("cupy_first_contact").render("html").partition("<body")[2]
    before, _, after = page.partition('class="timeline"')
    assert "the GPUs ran kernels for 1% to 2% of the time" in before[:600]
    assert "The GPU ran kernels for 1% of 0.43 s, by NVML" in before
    assert not [word for word in ("Skipped", "100%<", "none<", "groupby") if word in before]
    assert "<td" in after and after.count("Skipped:") == 5 and "GPU utilisation<" not in before
    matmul = page.partition("seconds, and those in each class")[2].partition("</table>")[0]
    assert ">0.23<" in matmul  # Scheduling.


MISTAKES = {
    "basin_levels": ("launch", "waits for the GPU in every round"),
    "frame_turns": ("compilation", "compiles a Numba kernel in every call"),
    "hot_cells": ("starved", "takes each chunk to the host, for NumPy"),
    "hourly_peak": ("starved", "uses pandas on a GPU worker"),
    "plate_counts": ("spill", "has a spill limit far under the card's memory"),
    "region_revenue": ("dispatch", "reads partitions that are far too small"),
    "sensor_roots": ("allocation", "has no RMM pool"),
    "store_gaps": ("launch", "applies a function to each group in cuDF"),
    "tile_scores": ("launch", "gives PyTorch batches of one"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_the_gpu_was_idle_for_the_mistake_that_the_job_has(name):
    (point,) = recorded(name).series[0].points
    cause = MISTAKES[name][0]
    assert (point.gpu_time.source, point.gpu_time.reasons[0].cause) == ("cupti", cause)
    assert ("slowed_launches" in codes(point)) == (cause == "launch")


@pytest.mark.parametrize("name", ["beam_spread", "radar_bands_fixed"])
def test_a_job_that_keeps_its_gpu_busy_gets_no_remedy(name):
    (point,) = recorded(name).series[0].points
    assert point.gpu_time.kernel > 0.7 and not (point.remedies or point.largest_cost)


@pytest.mark.parametrize(("name", "code", "text"), GPU_FIXES)
def test_the_first_remedy_is_the_fix_and_the_fixed_job_does_not_get_it(name, code, text):
    (point,), (fixed,) = (recorded(each).series[0].points for each in (name, f"{name}_fixed"))
    assert (point.advice.code, point.advice.line) == (code, point.lines[0].line)
    assert text in point.lines[0].code
    # Its fixed form still launches two kernels of 2 µs in each round.
    left = ["fuse_the_kernels"] * (name == "basin_levels")
    assert [each.code for each in fixed.remedies] == left
    # This recording has no line numbers, so much of the guilty line's time has no line.
    error = abs(point.advice.gain_seconds - (point.seconds - fixed.seconds)) / point.seconds
    assert error < 0.4 or name == "basin_levels"


def test_sizes_follow_the_card_and_a_recorded_saving_reads_as_one():
    tiny, pool, host = (
        recorded(name).series[0].points[0].advice
        for name in ("region_revenue", "sensor_roots", "hourly_peak")
    )
    assert "room for 2.49 GiB" in tiny.text and "at most 67.70 GiB" in pool.text
    assert "idle for 1.17 s" in pool.evidence and "That saves about 1.17 s" in pool.text
    assert (pool.assumed, host.assumed) == (False, True)
    assert "may save" in host.text and "assumed" in host.text and "saves about" not in host.text


def test_the_manual_names_the_remedies_that_these_recordings_get():
    names = (path.name.removesuffix(".tar.xz") for path in (FIXTURES / "h100").glob("*.tar.xz"))
    series = (each for name in names for each in recorded(name).series)
    fired = {remedy.code for each in series for point in each.points for remedy in point.remedies}
    section = (ROOT / "docs/gpu-remedies.md").read_text().partition("## On a real GPU")[2]
    real, _, others = section.partition("These have not")
    assert set(re.findall(r"`(\w+)`", real)) & set(table()) == fired
    gpu_rows = {code for code, row in table().items() if row.detector.__module__.endswith(".gpu")}
    assert gpu_rows - fired <= set(re.findall(r"`(\w+)`", others))


@pytest.mark.parametrize("name", ["hot_cells", "hourly_peak", "region_revenue", "store_gaps"])
def test_a_fix_is_faster_with_the_same_answer(name):
    comparison = gpuscale.compare(recorded(name), recorded(f"{name}_fixed"), force=True)
    assert (comparison.series[0].points[0].result, comparison.same_answer) == ("faster", True)


def test_single_precision_is_another_answer():
    comparison = gpuscale.compare(
        recorded("radar_bands"), recorded("radar_bands_fixed"), force=True
    )
    assert (comparison.passed, comparison.same_answer) == (False, False)


def test_merged_records_do_not_turn_gaps_between_tasks_into_launches():
    run = recorded("region_revenue")._run
    rows = merged((trace := run.trace(0))["device"], 0.25)
    run = replace(run, trace=lambda _: trace.with_table("device", rows))
    first = gpuscale.Run(run).series[0].points[0].gpu_time.reasons[0]
    assert (first.cause, first.seconds) == ("dispatch", pytest.approx(13.2, rel=0.05))


def test_a_rehearsal_proves_cuda_ipc_and_gives_one_answer_on_both_transports():
    tcp, ipc = recorded("rehearsal").series
    assert [each.points[-1].transport_used for each in (tcp, ipc)] == ["tcp", "ucx:cuda_ipc"]
    assert tcp.same_answer and ipc.same_answer


def test_cudf_polars_has_kernels_on_the_lines_that_collect():
    (point,) = recorded("polars_join").series[0].points
    assert {line.line for line in point.lines if (line.gpu_seconds or 0) > 0.05} == {15, 18}


def test_the_default_matmul_keeps_the_gpu_busy_and_groupby_waits_for_files():
    groupby, matmul = (each.points[0].gpu_time for each in recorded("default_sweep").series)
    assert matmul.kernel > 0.7 and groupby.reasons[0].kind == "io"


@pytest.mark.parametrize("name", ["beam_spread", "hot_cells", "sensor_roots"])
def test_a_historys_gpu_share_and_counts_are_those_of_the_report(name):
    trace, time = recorded(name)._run.trace(0), recorded(name).series[0].points[0].gpu_time
    copies = (each.bytes for each in time.copies if each.kind in ("to-host", "to-device"))
    assert kernel_share(trace) == pytest.approx(time.kernel, abs=0.01)
    assert counts_of(trace).bytes_copied == pytest.approx(sum(copies))
    assert counts_of(trace).kernel_launches >= sum(each.count for each in time.kernels) > 0
