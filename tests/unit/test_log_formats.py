"""Newer releases of the formats that `doctor --log` reads, and what it says of those it does not know."""

import re

import pytest

from gpuscale.capacity.logs.view import log_charts
from tests import gpu_logs as made
from tests.unit.test_logs import problems, read

H100 = "NVIDIA H100 80GB HBM3"
PER_ITERATION = {"i_min": "93012.9", "i_max": "94891.9", "i_p99": "94891.9", "i_cv%": "0.45"}


def scrape(labels="", **values):
    return "".join(
        f'DCGM_{name}{{gpu="0",hostname="n1"{labels}}} {value}\n' for name, value in values.items()
    )


def status(result, name):
    return next(check.status for check in result.checks if check.name == name)


def test_dcgm_exporter_4_9_has_its_faults_and_its_units(cli):
    result = read(
        scrape(
            ',DCGM_FI_SYSTEM_DRIVER_VERSION="590.1"',
            FI_DEV_GPU_TEMP_CELSIUS=97,
            FI_DEV_ROW_REMAP_FAILED=1,
            FI_DEV_GPU_UTIL_RATIO=0.9,
            FI_DEV_MEMORY_UTIL_RATIO=0.25,
            FI_DEV_FB_USED_BYTES=2**31,
            FI_DEV_FB_CAPACITY_BYTES=8.5e10,
            FI_DEV_SM_CLOCK_HERTZ=1.98e9,
            FI_DEV_BOARD_POWER_WATTS=612.5,
        )
    )
    (gpu,) = result.gpus
    assert problems(result) == {"memory repair": "failed", "temperature": "failed"}
    assert (gpu.host, gpu.utilization, gpu.memory_utilization) == ("n1", 0.9, 0.25)
    assert (gpu.peak_memory_bytes, gpu.memory_bytes) == (2**31, 85 * 10**9)
    assert (gpu.sm_clock_mhz, gpu.power_watts, result.logs[0].driver) == (1980, 612.5, "590.1")
    assert cli("doctor", "--log", "0.log").status == 1


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (scrape(',health_watch="MEM"', EXP_GPU_HEALTH_STATUS=20), {"reported errors": "failed"}),
        (scrape(',health_watch="MEM"', EXP_GPU_HEALTH_STATUS=10), {"reported errors": "warning"}),
        (scrape(EXP_GPU_HEALTH_STATUS=0, FI_DEV_GPU_RECOVERY_ACTION=0), {}),
        (scrape(FI_DEV_GPU_RECOVERY_ACTION=1), {"reported errors": "failed"}),
        (scrape(',clock_event="hw_thermal"', EXP_CLOCK_EVENTS_COUNT=3), {"throttling": "failed"}),
        (scrape(',clock_event="power_cap"', EXP_CLOCK_EVENTS_COUNT=3), {}),
        (scrape(FI_DEV_ROW_REMAP_UNCORRECTABLE_TOTAL=2), {"earlier ECC errors": "warning"}),
        (scrape(FI_DEV_NVLINK_CRC_DATA_ERROR_TOTAL=2), {"NVLink errors": "warning"}),
        ("#Entity NRELT NRCLT\nGPU 0 5 0\n", {"NVLink errors": "warning"}),
        ("#Entity RPCTR\nGPU 0 5\nGPU 0 5\n", {}),
        ("#Entity RPCTR\nGPU 0 5\nGPU 0 900\n", {"PCIe replays": "warning"}),
    ],
)
def test_what_else_dcgm_reports(text, found):
    assert problems(read(text)) == found


def in_dcgmi(name):
    return lambda totals: f"#Entity GPUTL {name}\nID\n" + "".join(f"GPU 0 98 {n}\n" for n in totals)


def in_exporter(name):
    return lambda totals: "".join(scrape(**{f"FI_DEV_{name}": n}) for n in totals)


def in_query(totals):
    head = "index, clocks_event_reasons_counters.hw_thermal_slowdown [us]\n"
    return head + "".join(f"0, {n} us\n" for n in totals)


@pytest.mark.parametrize(
    "log",
    [
        *map(in_dcgmi, ("TVIOL", "CLKSWTHNS", "CLKHWTHNS", "CLKEPBSNS")),
        *map(in_exporter, ("THERMAL_VIOLATION", "GPU_THERMAL_THROTTLE_SECONDS_TOTAL")),
        in_exporter("CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN_NS"),
        in_query,
    ],
)
def test_a_counter_shows_throttling_only_while_it_grows(log, monkeypatch):
    monkeypatch.setattr("gpuscale.core.files.text.BLOCK", 200)
    for totals, expected, share in (
        ([1200000] * 3, "ok", 0),
        ([0], "ok", 0),
        ([1200000], "unknown", None),
        ([1200000, 0, 0], "ok", 0),
        ([4 * 10**15] * 20 + [4 * 10**15 + 10**9], "failed", 0.05),
    ):
        result = read(log(totals))
        assert (status(result, "throttling"), result.gpus[0].throttled_share) == (expected, share)


def test_the_power_cap_is_no_fault_and_says_nothing_of_heat():
    assert status(read(in_dcgmi("PVIOL")([5, 900])), "throttling") == "unknown"
    assert status(read("#Entity TVIOL PVIOL\nGPU 0 7 5\nGPU 0 7 900\n"), "throttling") == "ok"


def test_nvidia_smis_tviol_is_a_switch():
    assert status(read("# gpu pviol tviol\n0 0 1\n0 0 1\n"), "throttling") == "failed"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (made.exporter().replace("GPU_TEMP", "CORE_TEMP_KELVIN"), "DCGM_FI_DEV_CORE_TEMP_KELVIN"),
        (scrape(FI_DEV_XID_ERROR=0, FI_DEV_A=97, FI_DEV_B=1), "DCGM_FI_DEV_A and DCGM_FI_DEV_B"),
        (made.exporter(heat=370), "the values of temperature"),
        (made.dmon().replace("gtemp", "coretemp"), "coretemp"),
        (made.query().replace("temperature.gpu", "temperature.core"), "temperature.core"),
        (made.report().replace("GPU Current Temp", "Core Temp"), "core temp"),
        (made.xml().replace("gpu_temp>", "core_temp>"), "core temp"),
        (made.dmon(samples=2) + " 10:00:02 0 80 97\n" * 9, "9 lines"),
        (made.kernel() + "[ 9.000000] NVRM: Xid 79 on GPU 0\n", "1 line"),
        (made.dmon() + made.nccl().replace(" 50.1", " 50.1 7"), "5 lines"),
    ],
)
def test_a_log_of_which_too_little_was_understood_never_gets_no_fault(text, words):
    result = read(text)
    assert result.summary.startswith("Too little of 0.log was understood")
    assert words in " ".join(result.warnings)
    assert read(text, made.table(heat=95)).summary.startswith("A fault was found")


def test_no_fault_needs_a_reading_of_health_and_no_more():
    unrelated = scrape(FI_DEV_ENC_UTIL_RATIO=0, FI_DEV_SLOWDOWN_TEMP=89)
    for text in (made.exporter_4_9() + unrelated, made.table(ecc="Off"), made.table(ecc="On")):
        assert read(text).summary.startswith("No fault")
    assert "nothing here by which to judge" in read("index, utilization.gpu\n0, 90 %\n").summary


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: re.sub("(?m)^", "[1,0]<stdout>: ", text),
        lambda text: text.replace(" time ", " cputime "),
        lambda text: text.replace("%\n", "% timestamp\n").replace(
            "45\n", "45 2026-07-09 16:03:21\n"
        ),
        lambda text: re.sub("(0.45) 50.1", r"\1 n1:7:7 [0] NCCL INFO Connected\n 50.1", text),
    ],
)
def test_nccls_columns_are_found_by_their_header(change):
    result = read(change(made.nccl(peak=20, name=H100, more=PER_ITERATION)))
    (run,) = result.collectives
    assert (run.operation, run.peak_bytes_per_second, run.wrong_values) == ("all_reduce", 20e9, 0)
    assert problems(result) == {"all-reduce bandwidth": "failed"} and not result.warnings


def test_nccls_rows_without_a_header_are_read_only_in_their_usual_form():
    usual, longer = (re.sub("# size.*\n", "", made.nccl(more=more)) for more in ({}, PER_ITERATION))
    assert read(usual).collectives[0].peak_bytes_per_second == 230e9
    assert read(longer).collectives[0].peak_bytes_per_second is None
    assert not read(made.nccl(wrong="1.2e+06")).passed
    assert read(made.nccl(wrong="2e-07").replace("#wrong", "error")).passed


@pytest.mark.parametrize(
    ("peak", "links", "expected", "ceiling"),
    [
        (330, None, "ok", 450),
        (120, None, "warning", 450),
        (40, None, "failed", 450),
        (330, "NV18", "ok", 450),
        (120, "NV18", "failed", 450),
        (120, "NV6", "ok", 150),
    ],
)
def test_two_gpus_on_an_nvswitch_have_all_their_links(peak, links, expected, ceiling):
    logs = [made.topology(4, links)] if links else []
    check = read(made.nccl(peak=peak, ranks=2, name=H100), *logs).checks[-1]
    assert check.status == expected and f"of the {ceiling} GB/s" in check.expected


@pytest.mark.parametrize("gpus", [8, 16])
def test_the_gpus_of_a_topology_are_counted(gpus):
    alone = read(made.topology(gpus))
    assert alone.summary.endswith(f"shows {gpus} GPUs.") and alone.topology.gpus == gpus
    assert read(made.topology(gpus), made.dmon()).summary.endswith(f"the links between {gpus}.")


def test_every_gpu_is_charted():
    rows = "GPU 7 N/A\nGPU 0 N/A\nGPU 7 499346\nGPU 0 498931\nGPU 7 499343\n"
    (chart,) = log_charts(read(f"#Entity PCITX\n{rows}"))
    assert all(words in chart.figure for words in ("GPU 7", "GPU 0", 'title="0.499"'))
    many = read("# gpu sm\n" + 3 * "".join(f"{n} 90\n" for n in range(20)))
    shown = re.findall(r"GPU (\d+)<", "".join(chart.figure for chart in log_charts(many)))
    assert shown == [str(n) for n in range(20)]
