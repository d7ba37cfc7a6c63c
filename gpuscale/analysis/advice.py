"""The one change that this run's evidence supports, and what it should win."""

import math
from collections.abc import Sequence

import numpy as np
from dask.utils import format_bytes, parse_bytes

from gpuscale.analysis.changes import Change, Knobs
from gpuscale.analysis.gpu_advice import avoid_device_spill, avoid_host_staging, shorten_kernels
from gpuscale.analysis.intervals import spans
from gpuscale.analysis.promise import Promises
from gpuscale.analysis.stages import stages
from gpuscale.model.causes import CAUSES
from gpuscale.model.report import Advice, CauseShare
from gpuscale.model.trace import Trace

TASKS_PER_SLOT = 4
SHORT_TASK = 0.05
MANY_STEPS = 3
FULL_CORES = 0.8
"""With this share of the cores' time spent on the job, fewer threads have little left to win."""
SMALL_MESSAGE, LARGE_MESSAGE = 2**14, 2**20
_OVERHEAD = {"dispatch", "graph", "imbalance"}
# One change removes these together.
_TOGETHER = (
    _OVERHEAD,
    {"transfer", "shuffle"},
    {"spill", "paused"},
    {"core_wait", "slowdown"},
)


def _merge_files(trace: Trace, knobs: Knobs) -> Change | None:
    data, wanted = knobs.data, TASKS_PER_SLOT * trace.slots
    if not data or data.files < 2 * wanted or data.bytes / data.files > 16 * 2**20:
        return None
    text = f"{data.files} files of about {format_bytes(data.bytes // data.files)} each; "
    each = math.ceil(data.files / wanted)
    if "files_per_partition" in knobs.parameters and each > knobs.params.get(
        "files_per_partition", 1
    ):
        return Change(text + f"read {each} files to a partition", "files_per_partition", each)
    return Change(text + f"rewrite them as about {wanted} files")


def _few_partitions(trace: Trace, knobs: Knobs, blamed: np.ndarray) -> Change:
    data, wanted = knobs.data, TASKS_PER_SLOT * trace.slots
    start, stop = spans(trace["tasks"])
    shape = stages(trace, stop - start, np.zeros(len(start)))
    steps = len(np.unique(shape.epoch[blamed]))
    count = min(len(blamed) // steps, int(np.median(shape.width[blamed])))
    if steps >= MANY_STEPS and "partition_size" not in knobs.parameters:
        return Change(
            f"{steps} computations ran one after another, {count} task(s) wide; submit them "
            f"together if they are independent, or else split each into at least {wanted}"
        )
    text = f"{count} partition(s) feed {trace.slots} slots; "
    if "partition_size" in knobs.parameters:
        size = None
        if data and data.row_groups > count:
            size = data.uncompressed_bytes // min(wanted, data.row_groups)
        elif not data and "partition_size" in knobs.params:
            size = parse_bytes(knobs.params["partition_size"]) * count // wanted
        if size:
            return Change(text + f"read partitions of {format_bytes(size)}", "partition_size", size)
    if data and data.row_groups < wanted:
        return Change(text + f"rewrite the data with at least {wanted} row groups")
    return Change(text + f"split the work into at least {wanted}")


def _network(trace: Trace, knobs: Knobs) -> Change:
    sizes = trace["transfers"]["nbytes"]
    if trace.shuffled_bytes > sizes.sum():
        text = f"A P2P shuffle moved {format_bytes(int(trace.shuffled_bytes))}; "
        if knobs.device == "gpu":
            return Change(text + "shuffle by tasks, which stays on the GPUs", "shuffle", "tasks")
        return Change(text + "drop rows and columns before it, or use a faster link")
    if sizes.empty or sizes.isna().any():
        return Change("Workers wait for each other's data; move less of it, or use a faster link")
    text = f"{len(sizes)} transfers moved {format_bytes(int(sizes.sum()))}; "
    if queued := shorten_kernels(trace):
        return Change(text + queued.text)
    if sizes.mean() < SMALL_MESSAGE:
        return Change(
            text + "messages this small cost latency and packing, which a faster transport does "
            "not cure: send fewer, or make them cheaper to serialise"
        )
    if sizes.mean() >= LARGE_MESSAGE and (direct := avoid_host_staging(trace, knobs)):
        return direct._replace(text=text + direct.text)
    if knobs.nvlink_present and knobs.transport != "nvlink" and sizes.mean() >= LARGE_MESSAGE:
        return Change(text + "send them over NVLink", "transport", "nvlink")
    return Change(text + "reduce the data where it lies before combining it, or use a faster link")


def _one_thread(threads: int) -> Change:
    return Change(f"{threads} threads a worker contend; use one", "threads", 1)


def _cores(trace: Trace) -> Change:
    cores, threads = trace.info.cores or math.inf, trace.info.workers[0].threads
    if any(each.code == "busy_machine" for each in trace.info.findings):
        return Change("Other processes took the cores; stop them, and sweep again")
    if threads == 1 and trace.slots > cores:
        return Change(
            f"{trace.slots} workers share {cores:g} core(s); use a machine with at least "
            f"{trace.slots}"
        )
    beside = trace.load_totals[["loop_cpu", "helper_cpu"]].sum()
    computed = trace["tasks"]["cpu"].sum() + beside + (trace.info.scheduler_cpu or 0)
    if (busy := min(computed / (cores * trace.seconds), 1)) >= FULL_CORES:
        return Change(
            f"The job and Dask keep {cores:g} core(s) {busy:.0%} busy; use a machine with more"
        )
    if threads > 1:
        return _one_thread(threads)
    return Change("Tasks wait for cores; give the workers more, or run less beside them")


def _change(share: CauseShare, trace: Trace, knobs: Knobs, spilled_in_tasks: float) -> Change:
    tasks, cause, worker = trace["tasks"], share.cause, trace.info.workers[0]
    group = next(iter(share.groups), None)
    blamed = tasks[tasks["group"] == group] if group else tasks
    start, stop = spans(blamed)
    name = f"'{group}'" if group else "the slow"
    typical = float(np.median(stop - start)) if len(blamed) else 0.0
    per_file = cause in ("listing", "dispatch", "graph", "imbalance") or typical < SHORT_TASK
    if per_file and (merge := _merge_files(trace, knobs)):
        return merge
    match cause:
        case "storage":
            return Change(
                f"{name} tasks wait for storage; read fewer columns, or put the data on faster "
                "storage or on several volumes"
            )
        case "decode":
            return Change(f"{name} tasks mostly decode; read fewer columns or use a lighter codec")
        case "listing":
            return Change(
                "The client reads files while workers idle; do it in tasks, or merge them"
            )
        case "transfer" | "shuffle":
            return _network(trace, knobs)
        case "serialization" if trace.shuffled_bytes:
            return Change("P2P repacks every partition; shuffle by tasks", "shuffle", "tasks")
        case "serialization":
            return Change("Results are slow to serialise; return arrays or frames")
        case "gather":
            return Change("Data passes through the client; reduce or write it on the workers")
        case "straggler":
            return Change(
                f"The slowest {name} task took {(stop - start).max(initial=0):.2f} s against a "
                f"median of {typical:.2f} s; split it, or spread its keys"
            )
        case "few_partitions":
            return _few_partitions(trace, knobs, blamed.index.to_numpy())
        case "serial" if group and "split_out" in knobs.parameters:
            text = f"{name} runs alone; split its output {trace.slots} ways"
            return Change(text, "split_out", trace.slots)
        case "serial" if group:
            return Change(f"{name} runs alone; split it, or overlap it with other work")
        case "serial":
            return Change("The client computes while the workers idle; move that work into tasks")
        case "imbalance" if tasks["pinned"].any():
            return Change(f"{name} tasks are pinned to busy workers; let the scheduler place them")
        case "imbalance":
            return Change(f"{name} tasks queue on a few workers; make partitions more even")
        case "graph_growth":
            return Change(f"The graph grows with the workers ({name}); fix the partition count")
        case "dispatch" | "graph" if trace.info.stream_only and typical > SHORT_TASK:
            return Change("Workers idle between tasks; record the job to see what they wait for")
        case "dispatch" | "graph" if typical > SHORT_TASK:
            return Change("Workers wait for each new graph; submit the steps together")
        case "dispatch" | "graph":
            return Change(
                f"{len(tasks)} tasks take a median of {typical * 1e3:.2g} ms; batch them into "
                "tasks of 100 ms or more"
            )
        case "spill" | "paused":
            if cause == "spill" and (on_gpu := avoid_device_spill(trace, knobs, spilled_in_tasks)):
                return on_gpu
            if worker.memory_limit:
                limit = format_bytes(worker.memory_limit)
                text = f"Workers outgrow {limit} of host memory; give them twice that"
                return Change(text, "memory_limit", 2 * worker.memory_limit)
            return Change("Workers spill; use smaller partitions, or devices with more memory")
        case "core_wait":
            return _cores(trace)
        case "slowdown" if worker.threads > 1:
            return _one_thread(worker.threads)
    return Change(f"{name} tasks slow each other down; find the lock or bandwidth that they share")


def advise(
    verdict: str, causes: Sequence[CauseShare], promises: Promises, knobs: Knobs
) -> Advice | None:
    """Advice for the largest cause in the verdict's class. None for `none` and `unknown`."""
    leading = [
        share
        for share in causes
        if share.seconds > 0
        and share.kind not in ("useful", "unexplained")
        and verdict in (share.kind, "mixed")
    ]
    if not leading:
        return None
    share, trace = leading[0], promises.trace
    change = _change(share, trace, knobs, float(promises.account.inside["spill"].sum()))
    removed = frozenset(next((each for each in _TOGETHER if share.cause in each), {share.cause}))
    phrase = CAUSES[share.cause].phrase
    if share.cause in _OVERHEAD:
        phrase = "building the graph and handing out its tasks"
    if change == _merge_files(trace, knobs):
        removed = frozenset({*_OVERHEAD, "listing"})
        phrase = "listing and scheduling each file"
    gain = trace.seconds - promises.seconds_without(removed)
    if share.cause in ("slowdown", "graph_growth"):  # Known only against the baseline.
        gain = max(gain, share.seconds)
    return Advice(
        cause=share.cause,
        text=f"{change.text[0].upper()}{change.text[1:]}. With no time lost to {phrase}, the run "
        f"would be about {gain:.2f} s shorter (it takes {trace.seconds:.2f} s).",
        gain_seconds=gain,
        setting=change.setting,
        value=change.value,
    )
