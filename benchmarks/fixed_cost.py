"""python -m benchmarks.fixed_cost: where a sweep of a job that does nothing spends its time."""

import contextlib
import io
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import psutil

from gpuscale.cli import main
from gpuscale.run.driver.process import Driver

PHASES = {
    "runner.start": "starting four clusters",
    "runner.trial": "four trials: attaching, the job, and collecting the events",
    "runner.stop": "stopping the clusters",
}
IMPORTS, STORING = "imports, in three processes", "storing the trials"


def profile() -> Counter[str]:
    seconds: Counter[str] = Counter()
    send, last = Driver._send, psutil.Process().create_time()

    def timed(driver: Driver, timeout: float, call: Any) -> Any:
        nonlocal last
        began, reply = time.time(), send(driver, timeout, call)
        seconds[STORING if PHASES["runner.start"] in seconds else IMPORTS] += began - last
        last = time.time()
        seconds[PHASES.get(call.path, IMPORTS)] += last - began
        return reply

    Driver._send = timed
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        (job := Path(folder, "nothing.py")).write_text("job = lambda client: client.submit(int)")
        flags = ("--device", "cpu", "--repeats", "1", "--warmup", "0", "--out", f"{folder}/run")
        assert main.run(["sweep", "--workload", f"{job}:job", *flags]) == 0
    seconds["the analysis, the text and the page"] = time.time() - last
    return seconds


if __name__ == "__main__":
    for phase, spent in profile().most_common():
        print(f"{spent:5.2f} s  {phase}")
