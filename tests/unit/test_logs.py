"""`doctor --log`, on look-alikes of what GPU machines print."""

import gzip
import re
import tracemalloc
from pathlib import Path

import pytest

import gpuscale
from gpuscale.capacity.logs.xids import XIDS
from tests import gpu_logs as made
from tests.helpers import HOSTILE

FORMATS = (
    made.table,
    made.report,
    made.xml,
    made.query,
    made.dmon,
    made.dcgmi,
    made.exporter,
    made.exporter_4_9,
)
DETAILED = (made.report, made.xml, made.query)


def read(*texts, **options):
    for n, text in enumerate(texts):
        Path(f"{n}.log").write_bytes(text if isinstance(text, bytes) else text.encode())
    return gpuscale.read_logs(*(f"{n}.log" for n in range(len(texts))), **options)


def problems(result):
    return {c.name: c.status for c in result.checks if c.status in ("failed", "warning")}


def figures(result):
    return [
        (g.index, round(g.utilization, 6), g.peak_memory_bytes, g.temperature_c)
        for g in result.gpus
    ]


SOUND = [(0, 0.9, 1000 * 2**20, 60), (1, 0.8, 1000 * 2**20, 60)]


@pytest.mark.parametrize("log", FORMATS)
def test_every_format_gives_the_same_figures_however_it_was_saved(log, monkeypatch):
    text = log(busy=80)
    saved = (
        text.replace("\n", "\r\n").encode("utf-16"),
        f"me@host:~$ cat log\n{text}\n\n$ ",
        text.strip(),
    )
    for each in (text, *saved):
        result = read(each)
        assert figures(result) == SOUND and not problems(result) and not result.warnings
    Path("log.gz").write_bytes(gzip.compress(text.encode()))
    assert figures(gpuscale.read_logs("log.gz")) == SOUND
    whole = read(text * 3).to_dict()
    for block in (260, 333, 411):  # Records then straddle the blocks.
        monkeypatch.setattr("gpuscale.core.files.text.BLOCK", block)
        cut = read(text * 3)
        assert figures(cut) == SOUND
        assert [gpu.samples for gpu in cut.gpus] == [gpu["samples"] for gpu in whole["gpus"]]


@pytest.mark.parametrize(
    ("change", "found", "formats"),
    [
        ({"heat": 91}, {"temperature": "failed"}, FORMATS),
        ({"ecc": 2}, {"uncorrectable ECC errors": "failed"}, FORMATS),
        ({"busy": 0}, {"utilisation": "warning", "even load": "warning"}, FORMATS),
        ({"busy": 55}, {"even load": "warning"}, (made.query, made.dmon, made.dcgmi)),
        ({"busy": 55}, {}, (made.table, made.report)),
        ({"used": 40000}, {"memory use": "warning"}, set(FORMATS) - {made.dmon}),
        ({"slow": "Active"}, {"throttling": "failed"}, DETAILED),
        ({"lanes": 8}, {"PCIe link": "warning"}, DETAILED),
        ({"lanes": 4}, {"PCIe link": "failed"}, DETAILED),
    ],
)
def test_each_fault_trips_its_own_check_and_names_its_gpu(cli, change, found, formats):
    for log in formats:
        result = read(log(**change))
        assert problems(result) == found, log.__name__
        assert all("GPU 1" in c.observed for c in result.checks if c.name in found)
        assert cli("doctor", "--log", "0.log").status == ("failed" in found.values())


def test_what_is_not_given_is_unknown_and_never_zero(cli):
    read(made.exporter(busy=9223372036854775794, heat=2147483634))
    _, gpu = cli("doctor", "--log", "0.log", "--format", "json").json()["gpus"]
    assert [gpu[key] for key in ("utilization", "temperature_c", "memory_temperature_c")] == [
        None
    ] * 3
    blank = read(made.query().replace("90 %", "[N/A]").replace(", 60,", ", [Unknown Error],"))
    assert {c.status for c in blank.checks if c.name in ("temperature", "utilisation")} == {
        "unknown"
    }
    assert read(made.dcgmi(samples=1)).gpus[0].utilization == 0.9  # Beside a sample of N/A.
    assert "nothing here by which to judge" in read(made.listing()).summary


def test_a_query_with_no_header_needs_its_fields(cli):
    Path("bare.csv").write_text(
        "".join(f"{made.stamp(5 * n)}, {n} %, 2 MiB, 98 MiB\n" for n in range(11))
    )
    asked = cli("doctor", "--log", "bare.csv")
    assert asked.status == 2 and "4 columns" in asked.err and "--fields" in asked.err
    fields = "timestamp,utilization.gpu,memory.used,memory.free"
    (gpu,) = gpuscale.read_logs("bare.csv", fields=fields).gpus
    assert (gpu.utilization, gpu.memory_bytes, gpu.seconds) == (
        pytest.approx(0.05),
        100 * 2**20,
        50,
    )
    for wrong, words in (
        (
            "timestamp,memory.used,utilization.gpu,memory.free",
            "'2 MiB' is no value of utilization.gpu",
        ),
        ("timestamp,utilization.gpu", "names 2 fields"),
        ("a,b,c,d", "names no field"),
    ):
        assert words in cli("doctor", "--log", "bare.csv", "--fields", wrong).err


def test_queries_as_loops_and_spreadsheets_save_them():
    head, *rows = made.query(busy=80).splitlines(keepends=True)
    looped = "".join(head + row for row in rows)
    no_units = re.sub(r"(\d) (%|MiB)", r"\1", made.query(busy=80))
    german = "Messung\n" + made.query(busy=80).upper().replace(", ", ";").replace("40960", "40.960")
    for text in (looped, no_units, german, made.query(busy=80) + rows[0][:40]):
        assert figures(read(text)) == SOUND
    assert "1 line" in read(made.query() + rows[0][:40]).warnings[0]


def test_gpus_with_no_index_are_told_apart_or_the_doubt_is_said():
    head = "timestamp, utilization.gpu [%]\n"
    timed = head + "".join(
        f"{made.stamp(s, 3 * n)}, {n * 40} %\n" for s in range(9) for n in range(3)
    )
    looped = "utilization.gpu [%]\n0 %\n40 %\n80 %\n" * 9
    for text in (timed, looped):
        assert [gpu.utilization for gpu in read(text).gpus] == pytest.approx([0, 0.4, 0.8])
    assert "do not say which GPU" in read("utilization.gpu [%]\n0 %\n40 %\n80 %\n").warnings[0]


def test_mig_slices_do_not_stand_for_their_gpu():
    device = (
        "    MIG Device\n      Volatile\n        SRAM Uncorrectable : 0\n      FB Memory Usage\n"
    )
    device += "        Total : 4864 MiB\n        Used : 4860 MiB\n"
    text = made.report().replace("    PCI\n", device * 2 + "    PCI\n", 1)
    listed = made.listing().replace("\n", "\n  MIG 1g.5gb  Device  0: (UUID: MIG-1)\n", 1)
    result = read(listed + text)
    gpu = result.gpus[0]
    assert (gpu.mig, gpu.memory_bytes, gpu.peak_memory_bytes) == (True, 40960 * 2**20, 1000 * 2**20)
    assert [(s.profile, s.memory_bytes >> 20) for s in gpu.mig_slices] == [
        ("1g.5gb", 4864),
        (None, 4864),
    ]
    assert len(result.gpus) == 2 and not problems(result)


def test_files_of_one_machine_are_joined_and_those_of_two_are_not(cli):
    one = read(made.table(), made.listing(), made.dmon(), made.kernel("79, fell"))
    assert [(gpu.name, gpu.samples) for gpu in one.gpus] == [(made.NAME, 13)] * 2
    assert one.xids[0].gpu == "GPU 1"
    assert len(cli("doctor", "--log", "0.log", "2.log", "--format", "json").json()["gpus"]) == 2
    two = read(made.dmon(), made.dmon(heat=95))
    assert len(two.gpus) == 4 and "GPU 1 of 1.log: 95 C" in two.render()
    assert len(read(made.query(), made.table().replace("A100-SXM...", "T4")).gpus) == 4


@pytest.mark.parametrize(
    ("errors", "status", "words"),
    [
        (["119, pid=1, Timeout"] * 5, "failed", "5 of Xid 119"),
        (["31, pid='<unknown>', MMU Fault"], "warning", "compute-sanitizer"),
        (["13, Exception", "79, GPU has fallen off the bus."], "failed", "Reboot the machine"),
        (["145, RLW_REMAP Nonfatal XC0"], "warning", "Nothing is needed"),
        (["145, RLW_REMAP Nonfatal XC0", "145, RLW_REMAP Fatal XC0"], "failed", "links checked"),
        (["999, new"], "warning", "lacks this code"),
        ([], "ok", "Passed: Xid errors"),
    ],
)
def test_each_xid_has_its_meaning_and_only_the_machines_own_are_faults(errors, status, words):
    result = read(made.kernel(*errors))
    assert result.checks[0].status == status and words in " ".join(result.render().split())
    assert sum(xid.count for xid in result.xids) == len(errors)


def test_errors_in_other_formats():
    assert len(XIDS) == 109  # The codes in use in the catalogue.
    (xid,) = read(made.exporter(samples=3, xid=48)).xids
    assert (xid.code, xid.count, xid.fault, xid.gpu) == (48, None, True, "GPU 1")
    assert not read(made.table(ecc="ERR!")).passed
    assert problems(read(made.table().replace("| N/A ", "| ERR! "))) == {
        "reported errors": "warning"
    }
    assert not read("Unable to determine the device handle for GPU0: Unknown Error").passed


@pytest.mark.parametrize(
    ("log", "options", "status"),
    [
        (made.nccl(), {}, "ok"),
        (made.nccl(peak=18), {}, "failed"),
        (made.nccl(peak=18, largest=20), {}, "unknown"),
        (made.nccl(peak=200, ranks=2), {}, "ok"),
        (made.nccl(peak=18, name="NVIDIA A100 80GB PCIe"), {}, "ok"),
        (made.nccl(peak=2, name="NVIDIA L40S"), {}, "warning"),
        (made.nccl(peak=18, name="NVIDIA H200 NVL"), {}, "unknown"),
        (made.nccl(peak=18, hosts=2), {}, "unknown"),
        (made.nccl(peak=18, hosts=2), {"link": "200Gbit/s"}, "ok"),
        (made.nccl(peak=18, hosts=2), {"link": "1600Gbit/s"}, "failed"),
        (made.nccl(peak=18, kind="none -1"), {}, "unknown"),
    ],
)
def test_an_all_reduce_is_judged_by_the_links_that_are_known(log, options, status):
    assert [check.status for check in read(log, **options).checks] == [status]


def test_several_nccl_runs_and_wrong_results():
    result = read(made.nccl() + made.nccl(peak=200, ranks=2, wrong=1))
    assert [(r.ranks, r.peak_bytes_per_second) for r in result.collectives] == [
        (8, 230e9),
        (2, 200e9),
    ]
    assert problems(result) == {"collective results": "failed"}
    assert "Bandwidth by message size" in result.render("html")


def test_a_log_over_time_is_charted_in_memory_that_does_not_grow(monkeypatch):
    monkeypatch.setattr("gpuscale.core.files.text.BLOCK", 2**15)
    peaks = []
    for samples in (1000, 1000, 8000):
        head, *rows = made.query(samples).splitlines(keepends=True)
        later = "".join(rows[samples:]).replace("90 %", "10 %")
        Path("long.csv").write_text(head + "".join(rows[:samples]) + later)
        tracemalloc.start()
        result = gpuscale.read_logs("long.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    history = result.gpus[0].history
    assert peaks[2] < 1.5 * peaks[1] and 100 <= len(history.at) <= 200
    for at, share in zip(history.at, history.values["utilization"], strict=True):
        assert abs(at - 4000) < 64 or share == pytest.approx(0.9 if at < 4000 else 0.1)
    assert result.render("html").count("<polyline") == 6 and result.gpus[0].seconds == 7999


def test_one_reading_gets_no_chart():
    page = read(made.table() + made.query()).render("html")  # Only the table gives the power.
    assert ">Temperature<" in page and ">Power<" not in page
    assert ">Power<" in read(made.dmon()).render("html")


def test_bad_input_is_refused_and_text_stays_text(cli):
    for content, words in (
        (b"", "is empty"),
        (b"hello\n", "has no output of nvidia-smi"),
        (b"x" * 2**22, "line over the limit"),
        (b'<gpu id="1"><a>&bomb;</a></gpu>', "not well-formed"),
    ):
        Path("bad.log").write_bytes(content)
        refused = cli("doctor", "--log", "bad.log")
        assert refused.status == 2 and words in refused.err
    with open("huge.log", "w") as huge:
        huge.write("\n" * 2**22)
        huge.truncate(2**30 + 1)
    assert "the limit is 1.00 GiB" in cli("doctor", "--log", "huge.log").err
    assert "No such file" in cli("doctor", "--log", "missing.log").err
    result = read(made.kernel(f"13, {HOSTILE}"), made.query().replace(made.NAME, HOSTILE))
    assert "<img" not in result.render("html") and "\x1b" not in result.render()
    assert "overwritten" in cli("doctor", "--log", "0.log", "1.log", "-o", "1.log").err


def test_a_remark_beside_a_value_does_not_hide_it():
    rows = (
        "GPU 00000000:52:00.0\n Remapped Rows\n  Pending : {}\n  Remapping Failure Occurred : No\n"
    )
    for pending, status in (
        ("Yes   <=== here", "failed"),
        ("No", "ok"),
        ("Unknown Error", "unknown"),
    ):
        checks = read(rows.format(pending)).checks
        assert next(check.status for check in checks if check.name == "memory repair") == status


def test_times_since_1970():
    result = read("timestamp,utilization.gpu\n1772614800, 50\n1772614860, 60\n1772614920, 70")
    assert result.gpus[0].history.at == (0, 60, 120) and not result.warnings


@pytest.mark.parametrize("log", FORMATS)
def test_a_log_that_was_quoted_in_a_thread(log):
    quoted = re.sub("(?m)^", "> ", log(busy=80)).replace("> #", r"> \#")
    assert figures(read(quoted)) == SOUND


def test_a_header_with_no_sample_is_named():
    with pytest.raises(gpuscale.InputError, match="no sample"):
        read(made.query(samples=0))


def test_an_all_reduce_on_unnamed_gpus_is_doubted_only_below_every_link():
    def bare(**changes):
        return read(re.sub("#  Rank.*\n", "", made.nccl(**changes)))

    assert problems(bare(peak=1.4)) == {"all-reduce bandwidth": "warning"}
    assert not problems(bare(peak=12)) and not problems(bare(peak=1.4, largest=20))
    assert not problems(read(made.nccl(peak=1.4, hosts=2)))
    assert "total MiB" not in bare(peak=12).render()
