"""python -m benchmarks.comparisons [REPEATS]: the false alarms and misses of `compare`."""

import sys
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


def main(repeats: int) -> None:
    with Drivers() as drivers, tempfile.TemporaryDirectory() as folder:

        def sweep(tasks: int) -> StoredRun:
            """One after another, as users' runs are."""
            where = {"out": tempfile.mkdtemp(dir=folder), "device": "cpu", "workers": 1}
            what = {"workload": "benchmarks.comparisons:job", "params": {"tasks": tasks}}
            return run_sweeps(
                [Spec.model_validate(where | what | {"repeats": repeats})],
                Progress(),
                drivers=drivers,
            )[0]

        alarms = caught = 0
        same = sweep(4)
        for _ in range(TRIES):
            before, slower, same = same, sweep(6), sweep(4)
            alarms += compare(before, same).series[0].points[0].result != "no measurable difference"
            caught += compare(before, slower).series[0].points[0].result == "slower"
    print(
        f"Measured on one CPU worker, {TRIES} tries: {alarms} false alarms; {caught} slowdowns caught"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4)
