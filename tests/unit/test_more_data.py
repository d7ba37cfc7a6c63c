"""Predictions and plans for more data, from runs that can be worked out on paper."""

from pathlib import Path

import pytest

import gpuscale
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.growth import Need, assumed_growth
from gpuscale.capacity.cost.catalogue import load_catalogue
from gpuscale.capacity.cost.ranking import plan_cost
from gpuscale.capacity.cost.results import Measurement, Needs
from gpuscale.run.store.single import store_once
from tests.helpers import STORED_RUN
from tests.paper import Paper

MB, START = 1e6, 100e6


def stored(
    name, parts=8, size=1.0, seconds=None, then="sum-aggregate", limit=1e9, leak=0, group="load"
):
    """Two workers load partitions, each in a second with 50 MB of temporaries. One task takes them all."""
    seconds, keeps = seconds or size, then == "concat"
    each = {"memory_limit": int(limit), "host_memory_bytes": 2**36}
    paper = Paper(end := parts / 2 * seconds + 0.01, 2, each=each)
    result, used = 20 * MB * size if keeps else 8, [START, START]
    for worker in range(2):
        paper.reading(worker, -0.01, START)
    for part in range(parts):
        worker, start = part % 2, part // 2 * seconds
        task = paper.task(worker, start, start + seconds, group, nbytes=result, cpu=seconds)
        paper.reading(worker, start + seconds / 2, used[worker] + 50 * MB * size)
        used[worker] += result * keeps + leak
        paper.reading(worker, start + seconds, used[worker])
        if keeps:
            paper.holds(worker, task, start + seconds, end, result)
    paper.task(0, end - 0.01, end, then, after=range(parts), nbytes=parts * result if keeps else 8)
    if keeps:
        paper.reading(0, end - 0.005, used[0] + parts * result)
    store_once(Path(name), paper.trace, "job.py")
    return name


def predicted(runs, scale=10, **options):
    series = gpuscale.predict(runs, data_scale=scale, **options).series[0]
    return series, series.points[0]


def test_a_scan_grows_with_the_data_and_its_memory_does_not():
    series, point = predicted(stored("one"))
    assert point.seconds == pytest.approx(40, rel=0.03) and point.low < 40 < point.high
    assert (point.peak_bytes, point.fits, series.trusted) == (150 * MB, True, True)
    assert series.data.assumed and "twice the data" in series.next_run


def test_one_run_does_not_say_that_a_job_fits_if_larger_partitions_would_kill_it():
    result = gpuscale.predict(stored("one", limit=500 * MB), data_scale=10)
    (memory,) = result.series[0].points[0].memory
    assert (memory.fits, memory.least_bytes_if_larger) == (None, 600 * MB)
    assert "may not fit" in " ".join(result.render().split())


def test_a_second_size_settles_it_either_way():
    whole = stored("whole", limit=500 * MB)
    series, point = predicted([whole, stored("fewer", parts=4)])
    assert (series.data.partitions, series.data.sizes, point.fits) == ("more", (0.5, 1), True)
    series, point = predicted([stored("smaller", size=0.5), whole], sizes="1GB, 2GB")
    assert (series.data.partitions, point.fits) == ("larger", False)
    assert point.peak_bytes == pytest.approx(600 * MB)


def test_a_task_that_takes_all_the_data_does_not_fit():
    _, point = predicted(stored("one", then="concat"))
    assert point.fits is False and point.peak_bytes > 10 * 160 * MB


def test_growth_that_no_task_returns_is_shared_among_more_workers():
    points = gpuscale.predict(stored("one", leak=20 * MB), [2, 16], data_scale=10).series[0].points
    assert points[0].fits is False and points[1].peak_bytes < 300 * MB


def test_work_that_grows_faster_than_the_data_is_named():
    runs = [stored(f"of-{n}", parts=n, seconds=n / 8) for n in (4, 8, 16)]
    series, point = predicted(runs)
    assert series.growth[0].faster_than_the_data and series.growth[0].power == pytest.approx(2)
    assert point.seconds == pytest.approx(1600, rel=0.05)
    assert "twice the data takes 4.0 times the time" in " ".join(
        gpuscale.predict(runs, data_scale=10).render().split()
    )


def test_a_run_of_an_earlier_release_gives_a_time_and_no_word_on_fitting():
    result = gpuscale.predict(STORED_RUN, data_scale=4)
    point = result.series[0].points[0]
    assert point.seconds > 2 * point.measured_seconds
    assert (point.peak_bytes, point.fits) == (None, None) and "not known" in result.render()


@pytest.mark.parametrize("typed", ["10", "10x", " 10.0 ", "1e1", "10X"])
def test_the_scale_is_read_as_people_type_it(cli, typed):
    assert (
        cli("predict", stored("one"), "--data-scale", typed, "--format", "json").json()[
            "data_scale"
        ]
        == 10
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("one --data-scale 0", "factor such as 10"),
        ("one --data-scale 1,5", "factor such as 10"),
        ("one --data-scale nan", "factor such as 10"),
        ("one --data-scale 1e9", "at most a million"),
        ("one --sizes 1", "only one was given"),
        ("one same --data-scale 2", "--sizes"),
        ("one same --sizes 1,1", "2 different numbers"),
        ("one other --data-scale 2", "not runs of one job"),
    ],
)
def test_bad_input_names_the_value_and_the_fix(cli, flags, words):
    stored("one"), stored("same"), stored("other", parts=4, group="parse")
    result = cli("predict", *flags.split())
    assert result.status == 2 and words in " ".join(result.err.split())


def test_a_plan_for_more_data_prices_the_prediction_and_asks_for_its_memory():
    runs = [stored("fewer", 4, then="concat"), stored("whole", then="concat")]
    plan = gpuscale.plan(*runs, price=1, data_scale=10)
    assert plan.choice.predicted and plan.choice.total_seconds == pytest.approx(40, rel=0.1)
    assert plan.choice.worker_memory_bytes > 2400 * MB
    megabytes = plan.job_file("slurm").partition("--mem=")[2].partition("M")[0]
    assert int(megabytes) * 2**20 >= 3 * plan.choice.worker_memory_bytes
    with pytest.raises(gpuscale.InputError, match=r"No price applies.* 10 times the data"):
        gpuscale.plan(*runs, data_scale=10).job_file("slurm")


@pytest.mark.parametrize(
    ("needs", "chosen", "ruled_out"),
    [
        ({"host_bytes": 2e9, "gpu_bytes": 8e9}, "g4dn.xlarge", None),
        ({"host_bytes": 20e9, "gpu_bytes": 8e9}, "g4dn.12xlarge", "of host memory"),
        ({"host_bytes": 2e9, "gpu_bytes": 20e9}, None, "on each GPU"),
    ],
)
def test_a_plan_rules_out_instances_whose_memory_is_too_small(needs, chosen, ruled_out):
    card = {"source": "job", "device": "Tesla T4", "gpu_memory_bytes": 2**34, "transport": "tcp"}
    sample = Measurement(**card, workers=1, seconds=10, throughput=360)
    whole = sample.model_copy(
        update={"seconds": 100, "range_seconds": (80, 130), "data_scale": 10} | needs
    )
    plan = plan_cost([sample, whole], load_catalogue(), Needs(data_scale=10))
    by_name = {each.instance: each for each in plan.candidates}
    assert (plan.choice and plan.choice.instance) == chosen
    if ruled_out:
        assert (
            by_name["g4dn.xlarge"].status == "unfit" and ruled_out in by_name["g4dn.xlarge"].reason
        )
    assert ("does not fit" in plan.summary) == (chosen is None)
    assert by_name["p5.4xlarge"].reason.startswith("fits")


def after(first, second):
    """Eight tasks, and then eight that each take one of those and what `second` adds."""
    paper = Paper(9.0, 2)
    made = [paper.task(n % 2, n // 2, n // 2 + 1, first[0], nbytes=first[1][n]) for n in range(8)]
    more = second(paper, made)
    for n, task in enumerate(made):
        paper.task(n % 2, 5 + n // 2, 6 + n // 2, "score", after=[task, *more])
    growth = assumed_growth(Evidence(paper.trace), "more")
    return list(zip(growth.count[-8:], growth.work[-8:], strict=True))


def test_tasks_that_each_take_all_the_data_grow_with_its_square():
    def joined(nbytes):
        return lambda paper, made: [paper.task(0, 4, 5, "join", after=made, nbytes=nbytes)]

    assert after(("load", [MB] * 8), joined(8 * MB)) == [(1, 1)] * 8
    assert after(("load", [MB] * 8), joined(8)) == [(1, 0)] * 8


def test_more_partitions_do_not_divide_one_that_a_single_key_fills():
    found = after(("p2pshuffle", [90 * MB] + [5 * MB] * 7), lambda *_: [])
    assert found == [(0, 1)] + [(1, 0)] * 7


@pytest.mark.parametrize("reading", [True, False])
def test_storage_that_never_queued_may_be_a_limit_just_beyond(reading):
    paper = Paper(8.0, 2)
    for n in range(16):
        paper.task(n % 2, n // 2, n // 2 + 1, doing={"io" if reading else "compute": 10})
    store_once(Path("run"), paper.trace, "job.py")
    series = gpuscale.predict("run", [8]).series[0]
    assert (series.points[0].high > 3 * series.points[0].seconds) == reading
    assert ("One run on 8 workers" in (series.next_run or "")) == reading


def test_a_gpu_spills_at_the_runs_own_limit():
    need = Need(whole=9e9, least=1e9, lasting=0, spillable=8e9, place=0)
    assert need.spilled(10e9, "device") == 0
    assert need._replace(spill_limit=5e9).peak(10e9, "device") == 6e9
