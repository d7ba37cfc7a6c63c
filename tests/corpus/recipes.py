"""How each recording is made. `python -m tests.corpus.record NAME` makes one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.jobs import write_files
from benchmarks.accuracy.run import CASES
from tests.helpers import ROOT


@dataclass(frozen=True)
class Recipe:
    config: dict = field(default_factory=dict)
    """Of the sweep. A recording with none is made by the function of its name in scenes.py."""
    prepare: Callable[[Path], None] | None = None
    """Writes the job's files into the folder `scratch`."""
    link_mbit: int | None = None
    cores: int | None = None
    busy_processes: int = 0
    environment: dict = field(default_factory=dict)
    """With FAKE_MACHINE, the recording is of stand-ins for GPUs, and needs the cu12 or cu13 extra."""


def sweep(job, workers=(1, 4), params=None, **config):
    """A job is in tests/corpus/jobs.py, unless it is a built-in or names its module."""
    own = ":" not in job and job not in ("scan", "join", "sort")
    protocol = {"device": "cpu", "repeats": 1, "warmup": 1, "rounds": 1, "timeout": 60}
    named = {"workload": f"tests.corpus.jobs:{job}" if own else job, "workers": list(workers)}
    return Recipe(protocol | named | {"params": params or {}} | config)


def script(path, workers, **config):
    return Recipe(
        sweep("scan", workers, **config).config | {"workload": [], "script": str(ROOT / path)}
    )


def benchmark(name, **config):
    """A job of the accuracy benchmark, with its cause present."""
    case = CASES[name]
    setup, sizes = case.with_cause, (case.workers[0], case.workers[-1])
    params = setup.params | ({"scratch": "scratch"} if case.prepare else {})
    made = sweep(f"{case.job.__module__}:{case.job.__name__}", sizes, params, **setup.config)
    return Recipe(made.config | config, case.prepare, setup.link_mbit, setup.cores)


def on_stand_ins(job, machine="nvlink", workers=(2,), environment=None, **config):
    variables = {"FAKE_MACHINE": machine, "FAKE_COPY_RATE": "16e6"} | (environment or {})
    return replace(sweep(job, workers, device="gpu", **config), environment=variables)


def reading(recipe, files, rows, groups=1):
    config = recipe.config | {"data": "scratch" if files > 1 else "scratch/0.parquet"}
    return replace(recipe, config=config, prepare=lambda to: write_files(to, files, rows, groups))


def write_csv(folder):
    pd.DataFrame(np.random.default_rng(0).random((60_000, 8))).to_csv(folder / "rows.csv.gz")


PLAIN_CLUSTER = {
    "class": "distributed.LocalCluster",
    "options": {"n_workers": 0, "threads_per_worker": 1, "host": "127.0.0.1"},
}
RECIPES = {
    # Jobs that scale, or whose loss cannot be judged.
    "even_on_8": sweep("tests.jobs:even", (1, 8), {"seconds": 1.0, "tasks": 16}),
    "weak_scaling": sweep("graph_grows", (1, 2), scaling="weak"),
    "noisy": sweep("uneven_repeats", (1, 4), repeats=3, warmup=0),
    "first_contact": benchmark("first_contact", workers=[2]),
    "client_run": sweep("tests.jobs:through_client_run", (1, 2), {"serial": 1.0}),
    "short": sweep("tests.jobs:even", (1, 2), {"seconds": 0.01}, check_answers=True),
    # Scripts.
    "script": script("examples/nightly_etl.py", (1, 2)),
    "script_times_out": script("tests/corpus/threads_then_hangs.py", (2,), warmup=0, timeout=3),
    # I/O.
    "one_volume": benchmark("one_volume"),
    "footers": benchmark("footers", workers=[1, 4]),
    "decodes": replace(sweep("decodes", (2,), {"path": "scratch/rows.csv.gz"}), prepare=write_csv),
    "small_files": reading(sweep("scan"), 200, 15),
    # Kept from a run in which more cores promise a little more than fewer tasks do.
    "small_files_on_full_cores": reading(sweep("scan"), 200, 15),
    "small_files_own_job": reading(sweep("reads_each_file"), 200, 15),
    "lasting_thread": reading(
        sweep("one_volume_beside_a_thread", (1, 8), {"lasting": True}, warmup=0), 1, 100
    ),
    "passing_threads": reading(
        sweep("one_volume_beside_a_thread", (1, 8), {"lasting": False}), 1, 100
    ),
    # Communication.
    "all_to_all": benchmark("all_to_all"),
    "costly_messages": benchmark("costly_messages"),
    "p2p_on_a_slow_link": benchmark("regroup_p2p", workers=[1, 4]),
    "repacks": sweep("repacks", (2,)),
    "slow_results": sweep("slow_results", (2,)),
    "collects": benchmark("collect_embeddings", workers=[1, 4]),
    # Scheduling.
    "straggler": sweep("tests.jobs:straggler", (1, 2, 8), repeats=2),
    "straggler_on_small_files": reading(sweep("straggler_on_small_files"), 200, 15),
    "long_among_28": sweep("long_among", (1, 8), {"short": 28, "long": 3}),
    "long_among_29": sweep("long_among", (1, 8), {"short": 29, "long": 3}),
    "two_long_tasks_last": sweep("two_long_tasks_last", (1, 8)),
    "two_partitions": sweep("two_partitions"),
    "large_partitions": reading(sweep("tests.jobs:partitions"), 1, 48_000, 16),
    "one_row_group": reading(sweep("one_row_group"), 1, 48_000),
    "loop_of_computes": sweep("loop_of_computes"),
    "slow_graphs": sweep("slow_graphs"),
    "serial_end": sweep("serial_end_unsplit"),
    "serial_end_with_split_out": sweep("serial_end"),
    "client_steps": benchmark("client_steps", workers=[1, 4]),
    "pinned": sweep("pinned"),
    "stays_with_its_data": sweep("stays_with_its_data"),
    "graph_grows": sweep("graph_grows"),
    "tiny_tasks": benchmark("tiny_tasks", workers=[1, 2]),
    # Memory.
    "spills": benchmark("search_index", workers=[1, 4]),
    "pauses": sweep("pauses", (1,), threads=2, memory_limit="640MB"),
    # Contention.
    "more_workers_than_cores": sweep("tests.jobs:busy", (1, 8)),
    "threads_share_a_core": replace(sweep("burns", (1,), threads=4), cores=1),
    "python_threads": benchmark("python_threads"),
    "blas_threads": benchmark("blas_threads"),
    "shared_lock": benchmark("shared_lock", workers=[1, 4]),
    "busy_machine": replace(sweep("burns", (1, 2)), busy_processes=4),
    "two_causes": benchmark("score_and_fit"),
    # Trials that fail.
    "crashes_at_4": sweep("crashes_at", (1, 2, 4), {"size": 4}, repeats=2),
    "crashes_at_2": sweep("crashes_at", (1, 2, 4), {"size": 2}, repeats=2),
    "crashes_nowhere": sweep("crashes_at", (1, 2, 4), {"size": 0}, repeats=2),
    "wrong_answer": sweep("loses_rows", (1, 2, 4)),
    # Other clusters.
    "foreign_cluster": replace(
        sweep("tests.jobs:even", (2,), {"seconds": 0.2}, device="auto", cluster=PLAIN_CLUSTER),
        environment={"FAKE_MACHINE": "nvlink"},
    ),
    "foreign_gpu_workers": sweep("two_partitions", (2,), device="gpu", cluster=PLAIN_CLUSTER),
    # Stand-ins for GPUs: every figure in these is made up.
    "gpu_kernels": on_stand_ins(
        "kernels", workers=(1, 2), environment={"FAKE_FAULTY": "1"}, ignore_checks=True
    ),
    "gpu_copies_to_host": on_stand_ins("copies_to_host"),
    "gpu_tcp_beside_nvlink": on_stand_ins("copies_between_gpus", workers=(1, 2)),
    "gpu_tcp_without_nvlink": on_stand_ins("copies_between_gpus", "four-t4", (1, 2)),
    "gpu_copy_behind_a_kernel": on_stand_ins(
        "tests.rapids.jobs:copy_behind_a_kernel", environment={"FAKE_COPY_RATE": "1e9"}
    ),
    "gpu_low_spill_limit": on_stand_ins(
        "tests.rapids.jobs:outgrows_the_limit", workers=(1,), gpu={"device_memory_limit": "17MB"}
    ),
    "gpu_frames_spill": on_stand_ins(
        "frames_outgrow_the_limit", workers=(1,), gpu={"device_memory_limit": "17MB"}
    ),
    "gpu_cudf_spills": on_stand_ins("cudf_spills", workers=(1,), gpu={"cudf_spill": True}),
    "gpu_host_data": replace(on_stand_ins("tests.jobs:exchange", workers=(1, 2)), link_mbit=200),
    "gpu_shared_and_false_nvlink": on_stand_ins(
        "tests.jobs:exchange",
        environment={"FAKE_BOUND_TO": "0", "FAKE_TEMPERATURE": "95"},
        transport="nvlink",
        ignore_checks=True,
    ),
    "gpu_p2p": replace(
        on_stand_ins(
            "benchmarks.accuracy.blind_jobs:regroup", workers=(1, 2), params={"method": "p2p"}
        ),
        link_mbit=20,
    ),
    **dict.fromkeys(
        (
            "no_tasks",
            "begins_and_ends_mid_task",
            "stray_tasks",
            "worker_dies",
            "result_is_lost",
            "other_clock",
            "spills_with_no_limit",
            "stream_with_gaps",
            "stream_with_transfers",
        ),
        Recipe(),
    ),
}
