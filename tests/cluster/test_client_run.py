"""Jobs that work through `client.run`, as cudf-polars does."""

import time

import pytest

import gpuscale
from tests.helpers import JOBS, codes

pytestmark = pytest.mark.slow


def test_it_is_timed_and_its_loss_is_said_to_be_unknown(sweep):
    run = sweep("through_client_run", params={"serial": 1.2, "shared": 0.0})
    one, two = run.series[0].points
    assert min(one.seconds, two.seconds) > 1.2 and (one.tasks, two.tasks) == (0, 0)
    assert (two.verdict, two.advice, two.task_p50_seconds) == ("unknown", None, None)
    assert "answer_differs" not in codes(two)
    assert two.loss["unexplained"] > two.lost_seconds / 2
    for form in ("text", "html", "csv"):
        assert "cannot be attributed" in " ".join(run.render(form).split())
    with pytest.raises(gpuscale.InputError, match="no graph of that work"):
        run.predict()


def test_on_part_of_a_running_cluster_its_speed_up_is_not_believed(sweep, client):
    run = sweep("through_client_run", cluster={"address": client.scheduler.address})
    one, two = run.series[0].points
    assert "stray_tasks" in codes(one) and (one.verdict, two.verdict) == ("unknown", "unknown")


def test_a_short_call_is_not_the_jobs_work(sweep):
    (point,) = sweep(workload=f"{JOBS}:only_sets_up", workers=1).series[0].points
    assert point.status == "failed" and "ran no task" in point.reason


@pytest.mark.dask
def test_a_recording_says_the_same(client):
    with gpuscale.record(client) as recorded:
        client.run(time.sleep, 0.4)
    assert codes(recorded) == {"client_run"} and recorded.verdict == "unknown"
    assert "run" not in vars(client)
