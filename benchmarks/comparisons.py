"""python -m benchmarks.comparisons: how often `compare` cries wolf, and how often it misses one."""

import tempfile
from typing import Any

import dask

from gpuscale.analysis.compare import compare
from gpuscale.experiments.driver import Drivers
from gpuscale.experiments.sweep import run_sweeps
from gpuscale.model.run import StoredRun
from gpuscale.model.spec import Spec
from gpuscale.render.progress import Progress

TRIES = 20


def count(rounds: int) -> int:
    return sum(number % 3 for number in range(rounds))


def job(tasks: int) -> list[Any]:
    """Real computing, so that the machine's noise counts."""
    return [dask.delayed(count, pure=False)(1_500_000) for _ in range(tasks)]


def main() -> None:
    with Drivers() as drivers, tempfile.TemporaryDirectory() as folder:

        def sweep(tasks: int) -> StoredRun:
            """With the default protocol; one after another, as users' runs are."""
            where = {"out": tempfile.mkdtemp(dir=folder), "device": "cpu", "workers": 1}
            what = {"workload": "benchmarks.comparisons:job", "params": {"tasks": tasks}}
            return run_sweeps([Spec.model_validate(where | what)], Progress(), drivers=drivers)[0]

        alarms = caught = 0
        for _ in range(TRIES):
            before, same, slower = sweep(4), sweep(4), sweep(6)
            alarms += compare(before, same).series[0].points[0].result != "no measurable difference"
            caught += compare(before, slower).series[0].points[0].result == "slower"
    print(
        f"Measured on one CPU worker, {TRIES} tries: {alarms} false alarms; {caught} slowdowns caught"
    )


if __name__ == "__main__":
    main()
