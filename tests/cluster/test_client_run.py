"""Jobs that work through `client.run`, as cudf-polars does."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpuscale
from tests.helpers import JOBS, codes

pytestmark = pytest.mark.slow


def test_it_is_timed_and_what_every_worker_repeats_is_serial(sweep):
    run = sweep("through_client_run", params={"serial": 1.2, "shared": 0.0})
    one, two = run.series[0].points
    assert min(one.seconds, two.seconds) > 1.2 and (one.tasks, two.tasks) == (0, 0)
    assert (two.verdict, two.advice, two.task_p50_seconds) == ("scheduling", None, None)
    assert "answer_differs" not in codes(two)
    assert two.causes[0].cause == "serial" and "client.run(nap" in two.lines[0].code
    for form in ("text", "html", "csv"):
        assert "no graph to replay" in " ".join(run.render(form).split())
    with pytest.raises(gpuscale.InputError, match="no graph of that work"):
        run.predict()


def test_on_part_of_a_running_cluster_its_speed_up_is_not_believed(sweep, client):
    run = sweep("through_client_run", cluster={"address": client.scheduler.address})
    one, two = run.series[0].points
    assert "stray_tasks" in codes(one) and (one.verdict, two.verdict) == ("unknown", "unknown")


def test_a_short_call_is_not_the_jobs_work(sweep):
    (point,) = sweep(workload=f"{JOBS}:only_sets_up", workers=1).series[0].points
    assert point.status == "failed" and "ran no task" in point.reason


def wait_for_a_pipe():
    with subprocess.Popen(["sleep", "0.5"], stdout=subprocess.PIPE) as process:
        process.stdout.read()


def in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(wait_for_a_pipe).result()


@pytest.mark.dask
def test_a_call_is_accounted_for_by_the_thread_that_works_for_it(client):
    with gpuscale.record(client) as recorded:
        client.run(in_another_thread)
    assert codes(recorded) - {"busy_machine"} == {"client_run"}
    # Not the verdict: beside other tests, waiting for a core can outweigh the half second.
    (storage,) = (each for each in recorded.causes if each.cause == "storage")
    assert list(storage.groups) == ["client.run(in_another_thread)"] and storage.seconds > 0.3
    assert "run" not in vars(client) and recorded.tasks == 0
    handlers = client.run(lambda dask_worker: dask_worker.handlers["run"].__name__)
    assert set(handlers.values()) == {"run"}


class Reader:
    def load(self):
        wait_for_a_pipe()
        return "loaded"

    def name(self):
        return "reader"


@pytest.mark.dask
def test_an_actors_method_is_accounted_for(client):
    with gpuscale.record(client) as recorded:
        reader = client.submit(Reader, actor=True).result()
        assert reader.load().result() == "loaded"
    (storage,) = (each for each in recorded.causes if each.cause == "storage")
    assert list(storage.groups) == ["Reader.load"] and storage.seconds * recorded.slots > 0.3
    assert "reader.load()" in max(recorded.lines, key=lambda line: line.seconds).code


def test_a_short_call_of_an_actor_never_gets_the_line_before_it(client):
    with gpuscale.record(client) as recorded:
        reader = client.submit(Reader, actor=True).result()
        reader.load().result()
        for _ in range(20):
            time.sleep(0.03)
            reader.name().result()
    events = json.loads(recorded.render("perfetto"))["traceEvents"]
    lines = [each["args"].get("code") for each in events if each["name"] == "Reader.name"]
    assert len(lines) == 20 and set(lines) <= {None, "reader.name().result()"}
