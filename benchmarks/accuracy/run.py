"""Runs the cases and stores their sweeps. Scoring is apart, so a better analysis needs no rerun."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.accuracy import blind_jobs, jobs
from benchmarks.accuracy.case import Case, Setup
from gpuscale.core.progress import Progress
from gpuscale.core.spec import Spec
from gpuscale.run.driver.process import Drivers
from gpuscale.run.sweep.protocol import with_default_protocol
from gpuscale.run.sweep.trials import run_sweeps

CASES = {case.name: case for case in (*jobs.CASES, *blind_jobs.CASES)}
BLIND = {case.name for case in blind_jobs.CASES}
QUICK = ("collect_embeddings",)
"""Its link is really shaped, which the tour, with its sleeps, does not test."""


def shape_loopback(mbit: int) -> None:
    """One rate for all packets of 1 KiB or more. Call it only in a namespace of your own."""
    for command in (
        "ip link set lo up mtu 9000",
        "tc qdisc add dev lo root handle 1: htb default 2",
        "tc class add dev lo parent 1: classid 1:1 htb rate 40gbit quantum 60000",
        f"tc class add dev lo parent 1: classid 1:2 htb rate {mbit}mbit burst 32k quantum 60000",
        "tc filter add dev lo parent 1: protocol ip u32 match u16 0 0xfc00 at 2 flowid 1:1",
    ):
        subprocess.run(command.split(), check=True, capture_output=True)


def _sweeps(case: Case, setup: Setup, folder: Path, names: list[str]) -> None:
    if setup.link_mbit:
        shape_loopback(setup.link_mbit)
    if setup.cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: setup.cores])
    params = dict(setup.params)
    if "scratch" in inspect.signature(case.job).parameters:
        params["scratch"] = str(folder / "scratch")
    protocols = {
        "with": {"workers": case.workers},
        "control": {"workers": case.workers, "repeats": 3},
        "without": {"workers": case.workers[-1]},
        "rerun": {"workers": (case.workers[0], case.workers[-1]), "repeats": 1},
        "quick": {"workers": (case.workers[0], case.workers[-1]), "repeats": 1},
        "full": {"workers": (case.workers[0], case.workers[-1])},
    }
    with Drivers() as drivers:
        for name in names:
            values = with_default_protocol(
                {
                    "workload": f"{case.job.__module__}:{case.job.__name__}",
                    "params": params,
                    "device": "cpu",
                    "rounds": 1,
                    "warmup": int("rerun" not in name or case.warning == "cold_start"),
                    "timeout": 120,
                    "repeat_writes": True,
                    "out": str(folder / name),
                    **protocols[name.partition("-")[0]],
                    **setup.config,
                }
            )
            run_sweeps([Spec.model_validate(values)], Progress(), resume=True, drivers=drivers)


def run_case(case: Case, out: Path, names: list[str]) -> None:
    """Each setup gets a process of its own, and a network namespace if its link is shaped.

    A name is that of a protocol, and may end in a dash and a number.
    """
    folder = out / case.name
    if not folder.exists():
        (folder / "scratch").mkdir(parents=True)
        if case.prepare:
            case.prepare(folder / "scratch")
    wanted = [name for name in names if not (folder / name).exists()]
    for setup, missing in (
        (case.with_cause, [name for name in wanted if name != "without"]),
        (case.without_cause, [name for name in wanted if name == "without"]),
    ):
        if setup and missing:
            command = [sys.executable, "-m", __name__, case.name, str(folder), *missing]
            subprocess.run(["unshare", "-n"] * bool(setup.link_mbit) + command, check=True)


if __name__ == "__main__":
    chosen, where, *wanted = sys.argv[1:]
    setup = CASES[chosen].without_cause if wanted == ["without"] else CASES[chosen].with_cause
    assert setup is not None
    _sweeps(CASES[chosen], setup, Path(where), wanted)
