"""The analysis, on runs that were recorded on one NVIDIA H100."""

import gpuscale
from tests.corpus.reading import folder
from tests.helpers import FIXTURES, codes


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
