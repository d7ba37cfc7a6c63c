import hashlib
import sys
import threading
import time

import pytest

from gpuscale.capture.probes.threads import LoadLog, SchedStats
from tests.helpers import execute

pytestmark = pytest.mark.slow

STRESS = """
import gc, os, sys, threading, time
from gpuscale.capture.probes.sampler import Sampler
from gpuscale.capture.probes.threads import SchedStats

original = sys._current_frames

def dive(depth):
    return dive(depth - 1) if depth else time.sleep(0)

def task():
    while True:
        dive(600)

def let_others_run(phase, info):  # As a finaliser that closes a file would.
    time.sleep(0.0002)

thread = threading.Thread(target=task, daemon=True)
thread.start()
sampler = Sampler(SchedStats())
sampler.active[thread.ident] = (0, thread.native_id, 0.0, 0.0, 0.0)
gc.callbacks.append(let_others_run)
gc.set_threshold(1, 10**6, 10**6)
sampler.start()
while len(sampler.samples) < 5 * 300:
    time.sleep(0.0001)
    (lambda: sys._current_frames())()  # As Dask's profiler does.
sampler.stop()
print(gc.isenabled(), sys._current_frames is original, flush=True)
os._exit(0)
"""


def test_sampling_beside_a_profiler_survives_collections_that_release_the_gil():
    result = execute([sys.executable, "-c", STRESS], timeout=60)
    assert (result.returncode, result.stdout.split()) == (0, ["True", "True"])


def test_a_thread_that_is_busy_before_any_task_is_no_helper():
    done, idle = threading.Event(), threading.Event()

    def poll():
        while not done.is_set():
            hashlib.sha256(bytes(2**24))  # Without the GIL, as a native thread is.

    threads = [threading.Thread(target=poll), threading.Thread(target=idle.wait)]
    for thread in threads:
        thread.start()
    time.sleep(0.05)
    stats = SchedStats()
    log = LoadLog(stats, threading.get_native_id())
    done.set()
    idle.set()
    stats.close()
    assert [thread.native_id in log.not_helpers for thread in threads] == [True, False]
