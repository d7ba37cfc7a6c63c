"""What a trial records of the cores. More load on the machine only strengthens each of these."""

import contextlib
import math
import subprocess
import sys

import pytest

from gpuscale.capture.probes.threads import usable_cores
from gpuscale.run.store.runs import open_run
from tests.helpers import codes

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(usable_cores() > 4, reason="needs at most 4 cores; run under taskset"),
]
TOO_MANY = 2 * math.ceil(usable_cores())


def test_more_workers_than_cores_wait_for_them(sweep):
    run = sweep("busy", workers=TOO_MANY)
    (point,) = run.series[0].points
    tasks = open_run(run.path).trace(point.trial)["tasks"]
    assert tasks["cpu"].min() > 0.09 and tasks["core_wait"].sum() > 0
    assert "oversubscribed" in codes(point) and point.account["contention"] > 0


def test_other_processes_on_the_cores_are_noticed(sweep):
    with contextlib.ExitStack() as stack:
        for _ in range(TOO_MANY):
            hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(hog.kill)
        run = sweep("even", workers=1, params={"seconds": 0.2})
    assert "busy_machine" in codes(run.series[0].points[0]) and "Other processes" in run.render()
