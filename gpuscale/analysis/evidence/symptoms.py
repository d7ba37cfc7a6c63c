"""Findings about one trace that the account alone would not show."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.core.codes import Code
from gpuscale.core.finding import STAND_IN, Finding
from gpuscale.core.intervals import spans, union_seconds
from gpuscale.core.local_scheduler import local_scheduler
from gpuscale.core.trace import Trace
from gpuscale.core.units import plural

THROTTLES = {8: "hardware", 32: "heat", 64: "heat", 128: "power brake"}
"""Not the power cap, 4: a loaded card such as a T4 runs at it by design."""
OUTSIDE_TASKS = Finding(
    code=Code.CLIENT_RUN,
    message="The job works through client.run, outside Dask's tasks. That work is timed, and "
    "counts in the speed-up, but what it loses cannot be attributed: it is `unexplained`.",
    fix="To look inside it, use Nsight Systems or the library's own profiler.",
)


def oversubscribed(trace: Trace) -> bool:
    """Whether any host has more slots than usable cores."""
    slots: Counter[str | None] = Counter()
    cores: dict[str | None, float] = {}
    for worker in trace.info.workers:
        slots[worker.host] += worker.threads
        # Workers pinned to a few cores each may share them or not; assume the better case.
        cores[worker.host] = cores.get(worker.host, 0) + (worker.cores or np.inf)
    if trace.info.cores is not None:
        return trace.slots > trace.info.cores
    return any(slots[host] > cores[host] for host in slots)


def starved_loops(trace: Trace) -> float:
    """0 unless it is the workers' own upkeep that fills the cores, and not tasks or their data."""
    tasks, load = trace["tasks"], trace.load_totals
    running, waiting = float(load["loop_cpu"]), float(load["loop_wait"])
    work = max(float(tasks["cpu"].sum()), thresholds.UPKEEP_FOR_A_TASK * len(tasks))
    moved = float(tasks["nbytes"].sum()) + trace.shuffled_bytes + trace["payloads"]["nbytes"].sum()
    small = moved < thresholds.SMALL_RESULT * len(tasks)
    offered = trace.seconds * (trace.info.cores or np.inf)
    if waiting > offered and running > max(work, thresholds.UPKEEP_SHARE * offered) and small:
        return waiting / (waiting + running)
    return 0.0


def _threads(trace: Trace) -> Iterator[Finding]:
    tasks = trace["tasks"]
    if len(tasks) and tasks["core_wait"].isna().all() and tasks["cpu"].notna().any():
        yield Finding(
            code=Code.NO_RUN_QUEUE,
            message="This system does not report how long threads wait for a core, so contention "
            "is estimated from thread CPU time.",
        )
    start, stop = spans(tasks)
    in_tasks, cpu = float((stop - start).sum()), float(tasks["cpu"].sum())
    waited = float(tasks["core_wait"].sum())
    if any(worker.threads > 1 for worker in trace.info.workers):
        busy = sum(union_seconds(*spans(rows)) for _, rows in tasks.groupby("worker"))
        least, most = (cores * busy for cores in thresholds.GIL_CORES)
        overlapping = in_tasks - waited > thresholds.GIL_TASKS_AT_ONCE * busy
        if overlapping and least < cpu + waited and cpu < most:
            yield Finding(
                code=Code.GIL,
                message=f"Each worker ran {in_tasks / busy:.1f} tasks at once on about one core: "
                "its threads take turns, probably on the GIL.",
                fix="Use more workers with threads: 1.",
            )
    helpers = trace.load_totals[["helper_cpu", "helper_wait"]]
    computing = cpu > thresholds.COMPUTING_SHARE * (in_tasks - waited)
    if computing and helpers.min() > max(thresholds.HELPER_SHARE * cpu, thresholds.HELPER_SECONDS):
        yield Finding(
            code=Code.NATIVE_THREADS,
            message=f"Threads that libraries started inside the tasks computed for "
            f"{helpers['helper_cpu']:.1f} s and waited {helpers['helper_wait']:.1f} s for a core.",
            fix="Limit BLAS and OpenMP to one thread (OMP_NUM_THREADS=1). That wins only the time "
            "that they waste; their work still needs cores.",
        )


def _devices(trace: Trace) -> Iterator[Finding]:
    workers = trace.info.workers
    users = Counter(worker.gpu_uuid for worker in workers if worker.gpu_uuid)
    if shared := {uuid: count for uuid, count in users.items() if count > 1}:
        yield Finding(
            code=Code.SHARED_GPU,
            severity="unsound",
            message=f"{sum(shared.values())} workers share {plural(len(shared), 'GPU')}: "
            f"{', '.join(shared)}.",
            fix="Make no CUDA call before Dask-CUDA has assigned the devices.",
        )
    used = any(w.used_gpu or w.made_device_results or w.peak_gpu_bytes for w in workers)
    if not (used or trace.works_through_client_run):
        yield Finding(
            code=Code.GPU_UNUSED,
            message="The job never used a GPU: these are CPU timings on GPU workers.",
            fix="Use cuDF or CuPy in the job, or sweep with --device cpu.",
        )
    elif used and not users:
        yield Finding(
            code=Code.GPU_UNPROVEN,
            severity="unsound",
            message="The CUDA driver could not be asked, so tasks did not wait for their kernels.",
            fix="Check that libcuda.so.1 loads on the workers.",
        )
    reasons = trace["telemetry"]["throttle_reasons"].dropna().astype("int64").to_numpy()
    if named := sorted({name for bit, name in THROTTLES.items() if (reasons & bit).any()}):
        yield Finding(
            code=Code.THROTTLED,
            message=f"A GPU was throttled during the trial ({', '.join(named)}).",
            fix="Check cooling and power limits before trusting these times.",
        )
    if errors := sum(worker.nvlink_errors or 0 for worker in workers):
        yield Finding(
            code=Code.NVLINK_ERRORS,
            message=f"NVLink counted {plural(errors, 'new error')} during the trial, so data "
            "was sent again.",
            fix="If every trial has some, the link is faulty: see nvidia-smi nvlink -e.",
        )
    if any(worker.stand_in for worker in workers):
        yield STAND_IN


def symptoms(trace: Trace, device: str) -> list[Finding]:
    found = [
        *trace.info.findings,
        *_threads(trace),
        *filter(None, [local_scheduler(trace, thresholds.QUOTED_OF_RUN)]),
    ]
    if device == "gpu" and not trace.info.stream_only:
        found.extend(_devices(trace))
    if trace.works_through_client_run:
        found.append(OUTSIDE_TASKS)
    if trace.seconds < thresholds.SHORT_SECONDS:
        found.append(
            Finding(
                code=Code.SHORT,
                message=f"The run is too short to judge: under {thresholds.SHORT_SECONDS} s, "
                "fixed costs outweigh the work.",
                fix="Use more data.",
            )
        )
    error = max(worker.clock_error for worker in trace.info.workers)
    if error > thresholds.CLOCK_ERROR * trace.seconds:
        found.append(
            Finding(
                code=Code.CLOCK_SKEW,
                severity="unsound",
                message=f"The hosts' clocks could be matched only to within {error * 1e3:.0f} ms.",
                fix="Run the client nearer to the cluster, or a longer job.",
            )
        )
    return found
