"""Loading and preparing that tasks, or workers, do more often than they need to."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.frames import EACH_ROW
from gpuscale.analysis.evidence.setup import setups
from gpuscale.analysis.evidence.shared_steps import same_calls, shared_steps
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats
from gpuscale.remedies.rule import Problem, Remedy, finds

KEEP_IT = (
    "Keep the result on each worker: in an attribute of get_worker(), a WorkerPlugin, or a cached "
    "function of an importable module. Or make it in one task, and pass that to the others."
)
LOADING = r":(loads?|read_\w+|read|from_pretrained|load_model)(;|$)"
OBJECT_FILE = r"\.(pkl|pickle|joblib|pt|pth|npz|json|ubj|onnx)$"
WHOLE_FILE = (
    r"^(pandas|geopandas|cudf|numpy|scipy|pyarrow|joblib|torch|json|yaml)\S*"
    r":(read_\w+|load\w*|genfromtxt|safe_load)$"
)
"""A library's function that reads all of the file that its first argument names."""
_DASK_CALLER = ("dask.", "distributed.", "gpuscale.", "threading:", "concurrent.", "contextlib:")


@finds(Cause.SETUP, sources="rapidsai/crossfit#101 dask/dask#8290")
def keep_setup_between_runs(problem: Problem) -> Remedy | None:
    """Each worker's first task sets up again, on a cluster that has run the job before: cache it."""
    seconds = problem.evidence.inside[Cause.SETUP]
    if problem.context.cold or not seconds.any():
        return None
    setup = max(setups(problem.trace), key=lambda each: seconds[each.tasks].sum())
    if "importlib" in setup.function:
        return None
    return Remedy(
        f"Each worker's first task spends {seconds[setup.tasks].mean():.2f} s on set-up, in "
        f"'{setup.function.partition(':')[2]}', where the later ones take "
        f"{setup.later_seconds:.2f} s in all.",
        "If every run pays that, keep the result on the workers under a name that does not change "
        "between runs, or make it in a WorkerPlugin.",
        Change(frozenset({Cause.SETUP})),
        problem.operations.line_of(seconds),
    )


def _all_but_the_first(problem: Problem, share: Floats) -> Change:
    tasks = problem.trace["tasks"][share > 0]
    kept = share.copy()
    kept[tasks.drop_duplicates("worker").index] = 0
    return Change(work=kept)


def _one_path(problem: Problem, pair: tuple[str, str], share: Floats) -> bool:
    """Whether a loader's only varying argument is its first, and all its tasks open one file."""
    source, opened = problem.evidence.source, problem.trace["opened"]
    caller, function = (frame.partition(":")[2] for frame in pair)
    if not (re.search(WHOLE_FILE, pair[1]) and source.takes_constants(caller, function, after=1)):
        return False
    read = opened[~opened["writes"] & (share[opened["task"]] > 0)]
    everywhere = read.groupby("file", observed=True)["task"].nunique() >= 2 * problem.trace.slots
    return len(everywhere) > 0 and bool(everywhere.all())


class Loading(NamedTuple):
    pattern: str
    """Of the stacks that do it."""
    share: Floats
    seen: str


def _constant_call(problem: Problem) -> Loading | None:
    """The costliest function that every task calls with the same arguments."""
    sampled, seconds = problem.evidence.sampled, dict[tuple[str, str], float]()
    for stack, time in sampled.in_tasks.groupby("stack")["seconds"].sum().items():
        frames = [f for f in sampled.stacks[stack].split(";") if not f.startswith(_DASK_CALLER)]
        for pair in pairwise(frames[:-1]):
            seconds[pair] = seconds.get(pair, 0.0) + time
    for pair in sorted(seconds, key=seconds.__getitem__, reverse=True):
        if not problem.matters(seconds[pair]):
            break
        caller, function = (frame.partition(":")[2] for frame in pair)
        if function == "__init__":
            function = problem.evidence.source.class_called_by(caller)
        prepares = re.search(
            "load|read|build|init|connect|open|compile|make|create|^[A-Z]", function
        )
        if not prepares:
            continue
        share = sampled.share(pattern := re.escape(";".join(pair)))
        if problem.evidence.source.takes_constants(caller, function) or _one_path(
            problem, pair, share
        ):
            seen = f"{np.count_nonzero(share)} tasks each call '{function}' with the same arguments"
            return Loading(pattern, share, seen)
    return None


def _same_file(problem: Problem) -> Loading | None:
    reads = problem.trace["opened"].query("not writes")
    readers = reads.groupby("file", observed=True)["task"].nunique()
    # Dask's own readers take a different part of the file in each task.
    if readers.empty or not re.search(OBJECT_FILE, str(readers.idxmax())):
        return None
    rows = reads[reads["file"] == readers.idxmax()]
    tasks = np.isin(np.arange(len(problem.evidence.start)), rows["task"])
    size = format_bytes(int(rows["nbytes"].fillna(0).max()))
    share = problem.evidence.sampled.share(LOADING) * tasks
    return Loading(LOADING, share, f"{len(rows)} tasks each load the same file of {size}")


def repeated_loading(problem: Problem) -> Loading | None:
    """What the tasks of one computation load or build again and again."""
    if not (found := _constant_call(problem) or _same_file(problem)):
        return None
    again = problem.operations.repeated @ found.share > thresholds.MOSTLY * found.share.sum()
    return None if again or np.count_nonzero(found.share) < 2 * problem.trace.slots else found


@finds(Cause.COMPUTE, sources="delayed")
def make_the_task_once(problem: Problem) -> Remedy | None:
    """A loop makes the same task in every round: make it once, and pass it to the others."""
    operations, evidence = problem.operations, problem.evidence
    if not (place := operations.line_of(operations.delayed * evidence.duration)):
        return None
    for function in same_calls(evidence.source, place):
        tasks = operations.at(place) & operations.named(f"^{re.escape(function)}$")
        count = np.count_nonzero(tasks)
        # Random draws have the same arguments too, but all go into one summary.
        if count < thresholds.MANY_STEPS or np.count_nonzero(operations.fed_by(tasks)) < count:
            continue
        return Remedy(
            f"The loop makes {count} tasks of '{function}' with the same arguments, which take "
            f"{problem.of_task_time(tasks)}.",
            "If it gives the same result each time, make that task once, before the loop, and pass "
            "it to the others; or pass pure=True to delayed.",
            Change(work=tasks * max(1 - problem.trace.slots / count, 0.0)),
            place,
        )
    return None


@finds(Cause.COMPUTE, sources="dask/dask#8290 dask/dask#5599 delayed")
def load_once_for_each_worker(problem: Problem) -> Remedy | None:
    """Every task loads the same file, or builds the same object: keep it on the worker."""
    if not (found := repeated_loading(problem)):
        return None
    seen, advice = f"{found.seen}, which takes {problem.of_task_time(found.share)}.", KEEP_IT
    change = _all_but_the_first(problem, found.share)
    in_rows = problem.evidence.sampled.share(f"({EACH_ROW}).*{found.pattern}")
    if problem.seconds(in_rows) > thresholds.MOSTLY * problem.seconds(found.share):
        seen += " They do so for every row."
        advice = (
            f"Load it once for each partition, in a function for map_partitions. Or k{KEEP_IT[1:]}"
        )
        change = Change(work=found.share * thresholds.VECTORISED)
    place = problem.operations.line_of(found.share * problem.evidence.duration)
    return Remedy(seen, advice, change, place)


@finds(Cause.COMPUTE, sources="dask/dask-ml#141 delayed")
def share_the_common_step(problem: Problem) -> Remedy | None:
    """Tasks repeat a step that does not depend on one of their loops: make it a task of its own."""
    operations, evidence = problem.operations, problem.evidence
    place = operations.line_of(operations.delayed * evidence.duration)
    if not place or np.count_nonzero(tasks := operations.at(place)) < 2 * problem.trace.slots:
        return None
    shares = {
        each: evidence.sampled.share(f":{each.task};[^;]*:{re.escape(each.step)};") * tasks
        for each in shared_steps(evidence.source, place)
    }
    found = max(shares, key=lambda each: problem.seconds(shares[each]), default=None)
    if not found or problem.seconds(shares[found]) < thresholds.MOSTLY * problem.seconds(tasks):
        return None
    # The loop's length is not recorded. With two loops, each is taken to be as long as the other.
    kept = np.count_nonzero(tasks) ** -0.5
    return Remedy(
        f"{np.count_nonzero(tasks)} tasks each call '{found.step}', for "
        f"{problem.of_task_time(shares[found])}, and its arguments do not depend on '{found.ignored}'.",
        f"If it gives the same result each time, make it a task of its own, outside the loop over "
        f"'{found.ignored}', and pass its result to the others.",
        Change(work=shares[found] * (1 - kept)),
        place,
        assumed=True,
    )
