"""Starting a driver takes longer than most sweeps here do, so these tests share their drivers.

A driver keeps its working folder and serves one folder of jobs. The tests therefore share that
folder too, and it is emptied before each.
"""

import contextlib
from functools import partial

import pytest

from gpuscale.api.runs import Run
from gpuscale.config.spec_files import load_spec
from gpuscale.core.files.atomic import remove
from gpuscale.core.progress import Progress
from gpuscale.run.driver.process import Drivers
from gpuscale.run.sweep.trials import run_sweeps
from tests.helpers import JOBS


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture
def tmp_path(shared_folder):
    for each in shared_folder.iterdir():
        remove(each)
    return shared_folder


@pytest.fixture(scope="session")
def drivers(cache):
    with Drivers() as shared:
        yield shared


@pytest.fixture(autouse=True)
def shared_drivers(request, drivers, tmp_path, monkeypatch):
    """Lends them to the sweeps that commands and the Python interface start."""
    if not request.node.get_closest_marker("own_driver"):
        lend = partial(contextlib.nullcontext, drivers)
        monkeypatch.setattr("gpuscale.run.sweep.trials.Drivers", lend)
    yield
    # The next test's job.py is another file, so a driver that has imported this one must go.
    modules = [each.stem for each in tmp_path.glob("*.py")]
    for key, driver in drivers.running.items():
        if str(tmp_path) in key and driver.alive and driver.remote(60).runner.imported(modules):
            driver.close()


@pytest.fixture
def sweep(tmp_path_factory):
    """Runs a real sweep. A name with no colon is in tests/jobs.py."""

    def run(job=None, **settings):
        values = {"device": "cpu", "workers": [1, 2], "repeats": 1, "warmup": 0, "rounds": 1}
        values |= {"workload": f"{JOBS}:{job}"} if job else {}
        values |= {"out": str(tmp_path_factory.mktemp("run"))} | settings
        return Run(run_sweeps([load_spec(None, values)], Progress())[0])

    return run
