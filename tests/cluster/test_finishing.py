"""A trial is ok only if its job finished well, and it leaves nothing to the next."""

import os

import dask
import pytest
from distributed import Event, fire_and_forget, wait

import gpuscale
from tests import careless_jobs as jobs
from tests.helpers import CARELESS_JOBS, codes


def sweep_of(sweep, *names, **settings):
    workloads = [f"{CARELESS_JOBS}:{name}" for name in names]
    return sweep(workload=workloads, share_clusters=len(names) > 1, **settings)


@pytest.mark.slow
def test_errors_and_queued_work_fail_a_trial(sweep):
    run = sweep_of(sweep, "half_raise", "persist_without_wait", workers=1)
    raised, queued = (series.points[0] for series in run.series)
    assert (raised.status, queued.status, run.passed) == ("failed", "failed", False)
    assert "4 of 8 tasks failed" in raised.reason and "ValueError: on a worker" in raised.reason
    assert "in broken" in raised.traceback and codes(raised) == {"tasks_failed"}
    assert codes(queued) == {"unfinished"} and "distributed.wait" in queued.reason
    assert queued.seconds is None and run.render().count("distributed.wait") == 1


@pytest.mark.slow
def test_trials_start_alike_and_their_answers_are_compared(sweep, tmp_path):
    names, notes = ("list_column", "answer_changes", "moves", "starts_helpers"), tmp_path / "pids"
    run = sweep_of(sweep, *names, repeats=2, params={"notes": str(notes)}, repeat_writes=True)
    assert not run.passed and not any(series.failures for series in run.series)
    about = {"answer_differs", "answer_not_compared"}
    found = [codes(series.points[1]) & about for series in run.series]
    assert found == [set(), {"answer_differs"}, set(), set()]
    pids = notes.read_text().split()
    assert len(pids) == 16 and not any(os.path.exists(f"/proc/{pid}/cwd") for pid in pids)


def persisted_error(client):
    wait(dask.delayed(jobs.broken, pure=False)(1).persist())


def forgotten_error(client):
    fire_and_forget(future := client.submit(jobs.broken, 1, pure=False))
    wait(future)


def dropped_on_return(client):
    futures = client.map(jobs.nap, range(40), seconds=0.05, pure=False)
    return futures[0].result()


def never_runnable(client):
    return client.submit(jobs.nap, 1, resources={"none": 1}, pure=False)


def cancelled(client):
    futures = client.map(jobs.nap, range(40), seconds=0.05, pure=False)
    futures[0].result()
    client.cancel(futures)


def retried(client):
    def second_time(event):
        if not event.is_set():
            event.set()
            raise OSError

    return client.submit(second_time, Event(), retries=1, pure=False).result()


@pytest.mark.dask
@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (persisted_error, {"tasks_failed"}),
        (forgotten_error, {"tasks_failed"}),
        (dropped_on_return, {"unfinished"}),
        (never_runnable, {"unfinished"}),
        (cancelled, set()),
        (retried, set()),
    ],
)
def test_every_task_that_a_job_started_is_looked_at(client, job, expected):
    with gpuscale.record(client) as recording:
        kept = job(client)
    del kept
    assert codes(recording) & {"tasks_failed", "unfinished"} == expected
    assert recording.run.passed == (not expected)
    assert not (expected and recording.remedies)
