"""Tables of timings and of demand, as people keep them."""

import datetime
import re
import shlex
import zipfile

import openpyxl
import pandas as pd
import pytest

import gpuscale
from gpuscale.capacity.tables.demand import read_demand
from gpuscale.capacity.tables.table import Reading
from tests.corpus.reading import folder
from tests.helpers import FIXTURES, codes
from tests.tables import parse_demand, parse_timings

TABLES = FIXTURES / "tables"


def efficiencies(plan):
    return {(point.source, point.workers): round(point.efficiency, 3) for point in plan.points}


def test_no_row_is_dropped_for_its_label():
    plan = gpuscale.plan(TABLES / "labels.csv")
    assert [point.seconds for point in plan.points] == [100, 55, 30, 20]


def test_a_row_that_is_left_out_is_named():
    text = "where,gpus,seconds\na,1,10\n# b,2,7\nb,2,6\nb,4,OOM\nb,8,\nTotal,15,16\nSource: me\n"
    found, findings = parse_timings(text, "t.csv")
    (said,) = (each.message for each in findings if each.code == "rows_left_out")
    assert [each.seconds for each in found] == [10, 6]
    assert all(f"line {line} (" in said for line in (3, 5, 6, 7, 8))


def test_thousands_or_decimals_are_asked_about():
    with pytest.raises(gpuscale.InputError, match=r"'1\.800'; that is ambiguous"):
        gpuscale.plan(TABLES / "german_tab.tsv")
    plan = gpuscale.plan(TABLES / "german_tab.tsv", decimal=",")
    assert [point.throughput for point in plan.points] == [950, 1800, 3200]
    with pytest.raises(gpuscale.InputError, match="ambiguous"):
        parse_timings("gpus,throughput\n1,950\n2,1.800", "t.csv")
    assert parse_timings("gpus,seconds\n1,10\n2,5.125", "t.csv")[0][1].seconds == 5.125


def test_steps_are_series_and_growing_data_is_weak_scaling(cli):
    plan = gpuscale.plan(table := TABLES / "two_steps_weak.csv", price=1)
    assert efficiencies(plan) == {
        ("smooth", 1): 1,
        ("smooth", 4): 0.8,
        ("total", 1): 1,
        ("total", 4): 0.5,
    }
    assert (
        plan.choice is None and "weak scaling" in plan.render() and "table_reading" in codes(plan)
    )
    one = cli("plan", table, "--where", "step=Total", "--scaling", "strong", "--format", "json")
    assert [point["efficiency"] for point in one.json()["points"]] == [1, 0.125]
    assert "There are: smooth, total" in cli("plan", table, "--where", "step=sum").err
    assert "--where" in cli("plan", table, "--deadline", "1h").err
    assert "--where" in cli("autoscale", table, "--startup", 5).err


def test_each_series_is_named_on_its_table_and_its_chart(tmp_path):
    (tmp_path / "t.csv").write_text("step,gpus,seconds\nload,1,8\nLoad,2,5\njoin,1,9\njoin,2,6")
    gpuscale.plan("t.csv", price=1).save("plan.html")
    page = (tmp_path / "plan.html").read_text()
    for name in ("load", "join"):
        assert page.count(f"From your table: {name} (device unknown)") >= 2
    assert "warm jobs" not in page


@pytest.mark.parametrize(
    ("text", "series"),
    [
        ("run,gpus,seconds\n1,1,8\n2,1,8\n1,2,5\n2,2,5", 1),
        ("gpus,seconds,memory\n1,8,31\n1,8,32\n2,5,17\n2,5,16", 1),
        ("batch,gpus,seconds\n32,1,8\n64,1,16\n32,2,5\n64,2,10", 2),
        ("gpu,gpus,seconds\nA100,1,8\nH100,1,16\nA100,2,5\nH100,2,10", 2),
        ("rows,gpus,seconds\n10,1,8\n20,1,16\n10,2,5\n20,2,10", 2),
        ("rows,gpus,seconds\n10,1,8\n30,1,24\n20,2,10\n60,2,30", 2),
    ],
)
def test_repeats_are_told_from_series(tmp_path, text, series):
    (tmp_path / "t.csv").write_text(text)
    assert sorted(efficiencies(gpuscale.plan("t.csv")).values()) == [0.8] * series + [1] * series


def test_means_beside_their_deviations():
    assert list(efficiencies(gpuscale.plan(TABLES / "mean_and_std.csv")).values()) == [1, 0.8]


def test_any_header_can_be_named(cli, tmp_path):
    (tmp_path / "t.csv").write_text("Nodes,Dauer (min)\n1,2\n2,1.25")
    assert "--column workers=nodes --column 'seconds=dauer (min)'" in cli("plan", "t.csv").err
    flags = ("--column", "workers=Nodes", "--column", "seconds=Dauer (min)", "--format", "json")
    assert [p["seconds"] for p in cli("plan", "t.csv", *flags).json()["points"]] == [120, 75]


@pytest.mark.parametrize("name", ["crashes_at_4", "gpu_kernels", "first_contact"])
def test_gpuscale_reads_its_own_csv(name):
    run = gpuscale.load(folder(name))
    run.save("run.csv")
    plan, measured = gpuscale.plan("run.csv"), [p for s in run.series for p in s.measured]
    assert [p.efficiency for p in plan.points] == pytest.approx([p.efficiency for p in measured])
    left_out = len(measured) < sum(len(series.points) for series in run.series)
    assert ("rows_left_out" in codes(plan)) == left_out
    assert ("stand_in" in codes(plan)) == run.series[0].stand_in


def job_seconds(table):
    return gpuscale.autoscale(table, startup=1, duration="1m", rate=1, ceiling=1).service.seconds[1]


def test_a_throughput_is_read_in_its_unit(tmp_path):
    assert job_seconds(TABLES / "per_second.csv") == pytest.approx(0.1)
    for header, value in (("Jobs per minute", 600), ("qps", 10), ("seconds,rows/s", "0.1,5000")):
        (tmp_path / "t.csv").write_text(f"gpus,{header}\n1,{value}")
        assert job_seconds("t.csv") == pytest.approx(0.1)
    (tmp_path / "t.csv").write_text("gpus,throughput (MB/s)\n1,10")
    with pytest.raises(gpuscale.InputError, match="is in mb/s"):
        job_seconds("t.csv")


def test_midnight_and_milliseconds_since_1970():
    night = read_demand(TABLES / "midnight.csv", Reading())
    assert (night.times, night.rates) == ((0, 1800, 3600, 5400, 7200), (0.2, 0.5, 0.1, 0.05))
    assert read_demand(TABLES / "epoch_ms.csv", Reading()).times == (0, 60, 120, 180)


@pytest.mark.parametrize(
    "times",
    [
        "23:30|00:00|00:30",
        "11:30 PM|12:00 AM|12:30 AM",
        "28.02.2026 23:30|01.03.2026 00:00|01.03.2026 00:30",
        "2/28/2026 11:30 PM|3/1/2026 12:00 AM|3/1/2026 12:30 AM",
        "28/02/26 23:30|01/03/26 00:00|01/03/26 00:30",
        "28 Feb 2026 23:30|1 Mar 2026 00:00|1 March 2026 0:30",
        "2026/02/28 23:30|2026/03/01 00:00|2026/03/01 00:30",
        "2026-03-29T01:00+01:00|2026-03-29T01:30+01:00|2026-03-29T03:00+02:00",
        "Dec 31 23:30|Jan 1 00:00|Jan 1 00:30",
        "2330|0000|0030",
        "202602282330|202603010000|202603010030",
        "1772614800|1772616600|1772618400",
        "1772614800000000000|1772616600000000000|1772618400000000000",
    ],
)
@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_half_hours_however_they_are_written(times, order):
    rows = [f"{time},{rate}" for rate, time in enumerate(times.split("|"))][::order]
    demand = parse_demand("\n".join(["time,rate", *rows]), "d.csv")
    assert demand.times == pytest.approx((0, 1800, 3600, 5400)) and demand.rates == (0, 1, 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,rate\n22:00,1\n01:00,1\n23:00,1\n00:30,1\n00:10,1", "out of order"),
        ("time,rate\n2026-01-01 09:00Z,1\n2026-01-01 10:00,1", "time zone"),
        ("time,rate\n0,1\n2026-01-01,1", "write dates as"),
        ("time,rate\n11:00,1\n12:00,1\n1:00,1", "afternoon"),
        ("time,rate (MB/s)\n0,1\n60,1", "not one of time"),
    ],
)
def test_a_demand_that_could_be_misread_is_refused(text, words):
    with pytest.raises(gpuscale.InputError, match=words):
        parse_demand(text, "d.csv")


def test_seconds_that_may_be_a_spreadsheets_days_are_asked_about():
    with pytest.raises(gpuscale.InputError, match=r"spreadsheet's date.*add \(s\)"):
        parse_demand("time,rate\n46093.375,1\n46095.5,2", "d.csv")
    assert parse_demand("time (s),rate\n46093.375,1\n46095.5,2", "d.csv").times[1] == 2.125


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_tables_in_a_workbook(cli):
    timings = [
        ["Scaling"],
        [],
        [None, "GPUs", "Time"],
        [None, 1, 2.125],
        [None, 2, datetime.time(0, 0, 2)],
    ]
    day = datetime.datetime(2026, 2, 28)
    demand = [["Date", "Time", "Jobs per minute"], [day, datetime.time(23, 59), 30]]
    demand.append([day + datetime.timedelta(1), datetime.time(0, 0), 60])
    workbook("book.xlsx", Timings=timings, Demand=demand)
    flags = ("--demand", "book.xlsx", "--startup", 1, "--format", "json")
    result = cli("autoscale", "book.xlsx", *flags).json()
    assert result["service"]["seconds"] == {"1": 2.125, "2": 4}
    assert (result["demand"]["times"], result["demand"]["rates"]) == ([0, 60, 120], [0.5, 1])
    workbook("two.xlsx", May=timings, June=timings[:4])
    assert "--sheet 'May'" in cli("plan", "two.xlsx").err
    assert len(gpuscale.plan("two.xlsx", sheet="june").points) == 1


def test_input_past_a_limit_is_refused(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("gpuscale.capacity.tables.grids.MAX_UNPACKED_BYTES", 1000)
    monkeypatch.setattr("gpuscale.capacity.tables.timings.MAX_ROWS", 300)
    with zipfile.ZipFile("large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(1001))
    (tmp_path / "rows.csv").write_text("gpus,seconds\n" + "1,1\n" * 301)
    (tmp_path / "across.csv").write_text("model,1 GPU,2 GPUs\n" + "a,8s,5s\n" * 151)
    (tmp_path / "wide.csv").write_text("gpus,seconds" + ",x" * 999 + "\n1,1" + ",1" * 999)
    series = "".join(f"s{n},{size},1\n" for n in range(101) for size in (1, 2))
    (tmp_path / "series.csv").write_text(f"step,gpus,seconds\n{series}")
    for name in ("large.xlsx", "rows.csv", "across.csv", "wide.csv", "series.csv"):
        assert "the limit of" in cli("plan", name).err
    (tmp_path / "text.xlsx").write_text("gpus,seconds\n1,1")
    assert "not a readable workbook" in cli("plan", "text.xlsx").err


def test_a_topology_with_the_peer_matrix_below_it(cli):
    found = cli("doctor", "--topo", TABLES / "topo_then_p2p.txt", "--format", "json").json()[
        "topology"
    ]
    assert found["gpus"] == 2 and found["links"] == [["X", "PHB"], ["PHB", "X"]]


def seconds_in(text):
    return [each.seconds for each in parse_timings(text, "t.csv")[0]]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("status", "ok", "OUT_OF_MEMORY"),
        ("State", "COMPLETED", "CANCELLED by 12"),
        ("status", "done", "lost"),
        ("exit_code", "0", "137"),
        ("success", "True", "False"),
        ("error", "", "CUDA out of memory"),
        ("trial", "1", "warmup"),
    ],
)
def test_the_time_of_a_run_that_failed_does_not_count(header, good, bad):
    assert seconds_in(f"gpus,seconds,{header}\n1,100,{good}\n2,3,{bad}") == [100]


@pytest.mark.parametrize(
    "text",
    [
        "All times in minutes\ngpus,time\n1,2\n2,1",
        "gpus,time\n,min\n1,2\n2,1",
        "Host,Start time\ndgx01,10:00\n\ngpus,time (min)\n1,2\n2,1",
        "gpus,time,unit\n1,2,min\n2,60,s",
        "gpus,time per epoch (min)\n1,2 ± 0.1\n2,1 ± 0.1",
    ],
)
def test_a_unit_is_found_wherever_it_stands(text):
    assert seconds_in(text) == [120, 60]


@pytest.mark.parametrize(
    "text",
    [
        "model,gpus,seconds\na,1,100\n,2,55\nb,1,500\n,2,300",
        "gpus,seconds\nA100,\n1,100\n2,55\nH100,\n1,500\n2,300",
        "## A100\n|gpus|seconds|\n|-|-|\n|1|100|\n|2|55|\n\n## H100\n|gpus|seconds|\n|1|500|\n|2|300|",
    ],
)
def test_series_whose_label_is_written_once(text):
    assert seconds_in(text) == [100, 55, 500, 300]


@pytest.mark.parametrize(
    "text", ["gpus,rows per gpu,seconds\n1,9,8\n4,9,10", "Weak scaling\ngpus,seconds\n1,8\n4,10"]
)
def test_other_signs_of_weak_scaling(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert gpuscale.plan("t.csv").points[1].efficiency == pytest.approx(0.8)


def test_times_that_could_be_something_else_are_asked_about():
    pd.DataFrame({"gpus": [1], "time": pd.to_timedelta([100], "s")}).to_excel("t.xlsx")
    with pytest.raises(gpuscale.InputError, match="may be days"):
        gpuscale.plan("t.xlsx")
    with pytest.raises(gpuscale.InputError, match="has no unit"):
        seconds_in("gpus,time\n1,2 min\n2,1.1")
    with pytest.raises(gpuscale.InputError, match="when it ran"):
        seconds_in("time,gpus,throughput\n10:00:00,1,10\n10:15:00,2,18")


def test_a_demand_by_the_days_of_the_week():
    demand = parse_demand("day,time,rate\nSat,09:00,1\nSun,09:00,2\nMon,09:00,3", "d.csv")
    assert (demand.times, demand.rates) == ((0, 86400, 172800, 259200), (1, 2, 3))


@pytest.mark.parametrize(
    ("text", "series"),
    [
        ("Nodes,Elapsed\n1,8\n2,5", 1),
        ("n_procs;trial;train_time_ms\n1;1;7900\n1;2;8100\n2;1;5000\n2;2;5000", 1),
        ("ranks,time_total\n4,8\n8,5", 1),
        ("nodes,duration_sec\n1,8\n2,5", 1),
        ("Run time on 8 GPUs\n# driver 550\n# cuda 12\n# dask 2026\nnodes,seconds\n1,8\n2,5", 1),
        ("nodes,ranks,seconds\n1,2,8\n1,4,5\n", 1),
        ("epoch,workers,wall_sec\n1,1,7\n2,1,9\n1,2,5\n2,2,5", 1),
        ("|GPUs|small|large|\n|1|0 min 8 sec|0 hours 8 seconds|\n|2|0 days 5 s|5 s|", 2),
        ("threads,tcp_time_s,tcp_time_std,ucx_time_s,speedup\n1,8,1,8,1\n2,5,1,5,1.6", 2),
        ("|model|threads|wall (s)|\n|-|-|-|\n|a|1|8|\n|a|2|5|\n|b|1|8|\n|b|2|5|", 2),
    ],
)
def test_other_peoples_headers_load_unchanged(tmp_path, text, series):
    (tmp_path / "t.csv").write_text(text)
    plan = gpuscale.plan("t.csv")
    assert [p.seconds for p in plan.points] == pytest.approx([8, 5] * series)
    assert [p.efficiency for p in plan.points] == pytest.approx([1, 0.8] * series)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("1,8\n2,5", 0),
        ("p\tscore\n1\t100\n2\t160", 1),
        ("gpus,tcp,ucx\n1,8,9\n2,5,9", 0),
        ("nodes,threads,runtime\n1,1,8\n2,1,5\n1,4,4\n2,4,2.5", 0),
        ("| model | 1 GPU | 2 GPUs |\n|---|---|---|\n| resnet | 8 | 5 |", 0),
    ],
)
def test_a_refusal_prints_flags_that_load_the_table(cli, tmp_path, text, answer):
    (tmp_path / "t.csv").write_text(text)
    answers = re.findall(r"(?:--column [\w=]+ ?)+", cli("plan", "t.csv").err)
    points = cli("plan", "t.csv", *answers[answer].split(), "--format", "json").json()["points"]
    assert [point["efficiency"] for point in points[:2]] == pytest.approx([1, 0.8])


@pytest.mark.parametrize(
    ("text", "header", "workers"),
    [
        ("nodes,ranks,time_total\n1,4,8\n2,8,5", "ranks", [4, 8]),
        ("nodes,ranks,time_total\n1,4,8\n2,8,5", "nodes", [1, 2]),
        ("nodes,gpus,seconds\n1,4,8\n2,4,5", "nodes", [1, 2]),
    ],
)
def test_which_of_two_counts_is_the_workers_is_asked(tmp_path, text, header, workers):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(gpuscale.InputError, match=f"--column workers={header}"):
        gpuscale.plan("t.csv")
    points = gpuscale.plan("t.csv", columns={"workers": header}).points
    assert [p.workers for p in points] == workers and [p.seconds for p in points] == [8, 5]
    assert [p.efficiency for p in points] == pytest.approx([1, 0.8])


def test_sheets_of_unusual_headers_are_asked_about_too():
    workbook("t.xlsx", a=[["nodes", "time"], [1, 8], [2, 5]], b=[["nodes", "time"], [1, 9], [2, 6]])
    with pytest.raises(gpuscale.InputError, match="--sheet 'a'"):
        gpuscale.plan("t.xlsx")
    assert [p.seconds for p in gpuscale.plan("t.xlsx", sheet="b").points] == [9, 6]


@pytest.mark.parametrize("counted", ["gpus", "nodes"])
@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("ms", 1e-3),
        ("ms_per_step", 1e-3),
        ("time_ms_total", 1e-3),
        ("time / ms", 1e-3),
        ("time/s", 1),
        ("time per epoch (min)", 60),
        ("hours", 3600),
    ],
)
def test_a_times_unit_is_read_anywhere_in_its_header(counted, header, unit):
    assert seconds_in(f"{counted},{header}\n1,8\n2,5") == pytest.approx([8 * unit, 5 * unit])


def test_a_rate_that_a_flag_names_keeps_its_unit():
    demand = parse_demand("t,hits_per_min\n0,30\n60,6", "d.csv", columns={"rate": "hits_per_min"})
    assert demand.rates == (0.5, 0.1)


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [("1-02:03:04", 93784), ("1 day, 2:03:04", 93784), ("1m30,5s", 90.5), ("1 hr 3 mins", 3780)],
)
def test_lengths_of_time_as_schedulers_and_people_write_them(cell, seconds):
    assert seconds_in(f"gpus;time\n1;{cell}") == [seconds]


def test_a_refusal_prints_the_flags_that_choose_a_series(cli, tmp_path):
    (tmp_path / "t.csv").write_text(
        "the step,nodes,a_time,b_time\nx y,1,8,2\nx y,2,5,1\nz,1,9,2\nz,2,6,1"
    )
    needs = ("plan", "t.csv", "--price", 1, "--deadline", 6)
    flags = shlex.split(cli(*needs).err.partition("as with: ")[2])
    assert cli(*needs, *flags, "--format", "json").json()["choice"]["total_seconds"] == 5


def test_each_throughput_is_a_series_and_other_counts_are_no_repeats(tmp_path):
    for text, sources in (
        ("gpus,throughput fp32,throughput mixed\n1,5,10\n2,8,16", 2),
        ("workers,threads,seconds\n1,1,8\n1,2,5\n1,4,3\n2,4,2", 3),
    ):
        (tmp_path / "t.csv").write_text(text)
        assert len({point.source for point in gpuscale.plan("t.csv").points}) == sources


def test_a_time_and_a_rate_together_show_weak_scaling(tmp_path):
    (tmp_path / "t.csv").write_text("ranks,cpu time used,cells/cpu_second\n1,8,100\n4,10,320")
    plan = gpuscale.plan("t.csv", price=1)
    assert plan.points[1].efficiency == pytest.approx(0.8) and plan.choice is None
    (tmp_path / "t.csv").write_text("ranks,seconds\n1,8\n4,10")
    assert "give --scaling weak" in gpuscale.plan("t.csv").warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "# a title\n#nproc \t#nproc_xi\t#total time (s)\n1\t1\t\t\t1600\n4\t2\t\t500\n",
        "num_procs,mean_time_s\n-,s\n1,1600\n4,500\n",
        "num_procs;mean_time_s\n1;1 600,0\n4;500,0\n",
        "threads,mean_s,ci95_s,cpu_s,load_s\n1,1600,3,1590,9\n4,500,2,1900,8\n",
    ],
)
def test_the_time_is_found_among_tabs_units_and_other_times(text, tmp_path):
    (tmp_path / "t.txt").write_text(text)
    plan = gpuscale.plan("t.txt")
    assert [point.seconds for point in plan.points] == [1600, 500]
    assert "80% at 4 workers" in plan.summary


def test_an_empty_cell_between_tabs_stays_empty(tmp_path):
    (tmp_path / "t.tsv").write_text("gpus\tnote\tseconds\tcost\n1\t\t8\t1\n2\t\t5\t2\n")
    assert [point.seconds for point in gpuscale.plan("t.tsv").points] == [8, 5]


def test_a_label_or_the_files_name_says_that_scaling_is_weak(tmp_path):
    def last(name, text, **options):
        (tmp_path / name).write_text(text)
        return gpuscale.plan(name, **options).points[-1].efficiency

    rows = "gpus,seconds\n1,8\n4,10\n"
    assert last("weak_scaling.csv", rows) == pytest.approx(0.8)
    assert last("t.csv", "study,gpus,seconds\nweak,1,8\nweak,4,10") == pytest.approx(0.8)
    assert last("weak_scaling.csv", rows, scaling="strong") == pytest.approx(0.2)
    for name in ("tweak.csv", "weak_gpus.csv", "strong_and_weak_scaling.csv"):
        assert last(name, rows) == pytest.approx(0.2)
        assert "--scaling weak" in gpuscale.plan(name).summary


def test_the_summary_of_many_series_is_short_and_passes_over_single_sizes(tmp_path):
    rows = "".join(f"m{n},1,8\nm{n},2,5\n" for n in range(9))
    (tmp_path / "t.csv").write_text(f"model,gpus,seconds\nalone,2,3\n{rows}")
    summary = gpuscale.plan("t.csv").summary
    assert summary.count("80%") == 3 and "other 6" in summary and "alone" not in summary
