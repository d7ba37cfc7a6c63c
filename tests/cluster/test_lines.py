"""Tasks keep their lines through Dask's optimiser and fusion, on a real cluster.

Each job sleeps on the line that ends in `# here`, so what is judged is not the machine's speed.
"""

import inspect
import time

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask._expr import Expr
from dask.highlevelgraph import HighLevelGraph
from distributed import Client, span, wait

import gpuscale
from gpuscale.capture.recording.one_run import OneRun
from tests.helpers import codes

pytestmark = [pytest.mark.slow, pytest.mark.dask]
NAP = 1.0


def frame(partitions=4, rows=400):
    rows = np.arange(rows)
    return dd.from_pandas(pd.DataFrame({"x": rows * 1.0, "key": rows % 50}), partitions)


def slow_first(part):
    """For the partition of a frame, an array or a bag that starts at zero."""
    values = np.ravel(part)
    time.sleep(NAP * (len(values) > 5 and not values[0]))
    return part


def slow_zero(value):
    time.sleep(NAP * (value == 0))
    return value


def slow(part):
    time.sleep(NAP * (np.size(part) > 5))
    return part


def dataframe(client):
    rows = frame()
    rows = rows[rows.x >= 0]
    rows = rows.map_partitions(slow_first)  # here
    rows = rows.assign(y=rows.x + 1)
    rows[rows.y > 3].groupby("key").y.sum().nlargest(3).compute()


def fused_dataframe(client):
    rows = frame().assign(y=1)
    rows = rows.map_partitions(slow_first)  # here
    wait(rows[rows.x > 3].fillna(0).persist())


def one_partition(client):
    rows = frame().assign(y=1)
    rows = rows.repartition(npartitions=1)  # here
    rows.map_partitions(slow).x.sum().compute()


def array(client):
    values = da.arange(400, chunks=100) * 2
    values = values.map_blocks(slow_first, dtype=int)  # here
    (np.sqrt(values) + 1).sum().compute()


def one_chunk(client):
    values = da.ones(400, chunks=400)  # here
    values.map_blocks(slow, dtype=float).sum().compute()


def rechunked(client):
    values = da.ones(400, chunks=100) + 1
    values = values.rechunk(-1)  # here
    values.map_blocks(slow, dtype=float).sum().compute()


def after_a_reduction(client):
    means = da.ones((40, 40), chunks=(10, 40)).mean(axis=0)
    means = means.map_blocks(slow, dtype=float)  # here
    means.compute()


def bag(client):
    numbers = db.from_sequence(range(40), npartitions=4).map(abs)
    numbers = numbers.map(slow_zero)  # here
    numbers = numbers.filter(lambda value: value > 3)
    numbers.map(float).sum().compute()


def delayed(client):
    loaded = [dask.delayed(abs)(each) for each in range(6)]
    worked = [dask.delayed(slow_zero)(each) for each in loaded]  # here
    dask.delayed(sum)(worked).compute()


def futures(client):
    loaded = client.map(abs, range(6), pure=False)
    worked = client.map(slow_zero, loaded)  # here
    client.submit(sum, worked).result()


def one_at_a_time(client):
    for _ in range(4):
        future = client.submit(time.sleep, NAP / 4, pure=False)
        future.result()  # here


def on_the_client(client):
    local = frame().compute()
    local.groupby(local.key > 99).x.apply(slow)  # here
    frame().x.sum().compute()


def labelled_array(client):
    import xarray

    values = xarray.DataArray(da.arange(400.0, chunks=100), dims="t") * 2
    options = {"dask": "parallelized", "output_dtypes": [float]}
    values = xarray.apply_ufunc(slow_first, values, **options)  # here
    (values + 1).mean("t").compute()


def marked(function):
    source, first = inspect.getsourcelines(function)
    return first + next(i for i, text in enumerate(source) if "# here" in text)


def recorded(client, job):
    with gpuscale.record(client, store=False) as recording:
        job(client)
    return recording


@pytest.fixture(scope="module")
def client(client):
    """Its workers have done their imports."""
    for _ in range(2):
        frame().map_partitions(slow_first).shuffle("key").x.sum().compute()
    client.run(lambda: da.ones(1).shape)
    return client


JOBS = [dataframe, one_partition, array, one_chunk, after_a_reduction, bag, delayed, futures]


@pytest.mark.parametrize(
    "job", [*JOBS, fused_dataframe, rechunked, one_at_a_time, on_the_client, labelled_array]
)
def test_the_line_that_left_a_worker_idle_is_charged_with_that(client, job):
    if job is labelled_array:
        client.run(lambda: __import__("xarray") and None)
        labelled_array(client)
    recording = recorded(client, job)
    line = next(each for each in recording.lines if each.line == marked(job))
    assert line.file.endswith("test_lines.py") and line.code
    # On a busy machine the other worker may spend part of the nap on an input, short of a core.
    starved = min(recording.account["contention"] / 2, 0.2 * NAP)
    assert line.loss["scheduling"] > 0.3 * NAP - starved, recording.render()
    for parts in (recording.lines, recording.steps):
        assert sum(each.seconds for each in parts) == pytest.approx(recording.seconds)
        for kind, seconds in recording.account.items():
            lost = sum(each.loss.get(kind, 0) for each in parts)
            assert kind == "useful" or lost == pytest.approx(seconds / 2, abs=1e-6)


def lines_by_group(recording):
    trace = recording._events
    operations = trace["operations"].iloc[trace["origins"]["operation"]]
    lines = trace["frames"]["line"].to_numpy()[operations["input_frame"]]
    return pd.Series(lines).groupby(trace["tasks"]["group"].astype(str)).agg(set).to_dict()


@pytest.mark.parametrize("method", ["p2p", "tasks"])
def test_the_tasks_of_a_shuffle_belong_to_the_merge(client, method):
    def job(client):
        left, right = frame(), frame(3).rename(columns={"x": "y"})
        both = left.merge(right, on="key", shuffle_method=method, broadcast=False)  # here
        both = both[both.x > both.y]
        (both.x * both.y).sum().compute()

    groups = lines_by_group(recorded(client, job))
    moving = [name for name in groups if "shuffle" in name or "hash" in name or "split" in name]
    assert len(moving) >= 2
    assert {line for name in moving for line in groups[name]} == {marked(job)}


def test_a_name_that_two_lines_make_belongs_to_each_in_turn(client):
    def job(client):
        rows = frame()
        rows.map_partitions(slow_first).x.sum().compute()
        rows.map_partitions(slow_first).x.max().compute()  # here

    seconds = {each.line: each.seconds for each in recorded(client, job).lines}
    assert min(seconds[marked(job)], seconds[marked(job) - 1]) > 0.8 * NAP


def test_steps_are_calls_loops_spans_and_client_work(client):
    def total(values):
        return values.sum().compute()

    def job(client):
        values = da.ones(40, chunks=10).persist()  # here
        wait(values)
        for factor in range(3):
            total(values * factor)
            (values + factor).max().compute()
        time.sleep(NAP)
        total(values - 1)
        total(values - 2)
        with span("score"):
            built = values.map_blocks(slow, dtype=float)[:10]
        built.compute()
        with span("plot"):
            time.sleep(0.1)

    steps = [each for each in recorded(client, job).steps if each.line]
    steps = [each for each in steps if each.name != "client" or each.seconds > NAP / 2]
    assert [(each.name, each.line - marked(job), each.count) for each in steps] == [
        ("persist", 0, 1),
        ("loop", 2, 3),
        ("client", 5, 1),
        ("compute", 6, 1),
        ("compute", 7, 1),
        ("compute", 10, 1),
        ("score", 9, 1),
        ("plot", 12, 1),
    ]
    assert steps[2].verdict == steps[6].verdict == "scheduling"


def test_dask_is_left_as_it_was_found(client):
    def state():
        return (
            vars(Expr)["__new__"],
            dict(vars(HighLevelGraph)),
            dict(vars(da.Array)),
            dask.annotate,
            set(vars(client)),
        )

    before = state()
    with pytest.raises(ZeroDivisionError), gpuscale.record(client, store=False):
        assert state() != before
        client.submit(divmod, 1, 0).result()
    assert state() == before


def test_on_a_dask_that_cannot_be_followed_tasks_go_to_the_line_that_computed(client, monkeypatch):
    def job(client):
        values = da.arange(400, chunks=100).map_blocks(slow_first, dtype=int)
        values.sum().compute()  # here

    monkeypatch.delattr(Expr, "rewrite")
    with gpuscale.record(client, store=False) as recording:
        monkeypatch.undo()
        job(client)
    assert "coarse_lines" in codes(recording)
    assert max(recording.lines, key=lambda line: line.seconds).line == marked(job)


def test_a_recording_is_stored_as_a_run(client, tmp_path):
    with gpuscale.record(client, out="kept") as recording:
        client.gather(client.map(time.sleep, [0.1] * 8, pure=False))
    (point,) = gpuscale.load("kept").series[0].points
    assert (point.lines, point.verdict) == (recording.lines, recording.verdict)
    assert gpuscale.predict(recording, 8).series[0].points[0].seconds < recording.seconds
    assert gpuscale.compare(recording, recording.run).series[0].points[0].ratio == 1
    assert gpuscale.plan(recording, price=1).points[0].workers == 2
    with pytest.raises(gpuscale.InputError, match="already"), gpuscale.record(client, out="kept"):
        pytest.fail("The block must not run.")
    (tmp_path / "gpuscale-runs").touch()
    with pytest.warns(UserWarning, match="not stored"), gpuscale.record(client) as recording:
        client.submit(abs, 1).result()
    assert recording.tasks == 1


def test_one_run_ends_where_a_second_client_begins(client):
    recording, submit = OneRun("job"), Client.submit
    recording.start()
    client.submit(abs, -7).result()
    with Client(client.scheduler.address, set_as_default=False) as other:
        assert other.submit(abs, -8).result() == 8
    trace = recording.finish().trace(None)
    assert len(trace["tasks"]) == 1 and "second_client" in codes(trace.info)
    assert Client.submit is submit
