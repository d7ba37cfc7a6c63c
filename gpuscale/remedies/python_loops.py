"""Python that runs once for each row, group or value, and threads that take turns on it."""

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.frames import EACH_GROUP, EACH_ROW
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.codes import Code
from gpuscale.remedies.rule import Problem, Remedy, Tier, finds
from gpuscale.remedies.setup import repeated_loading
from gpuscale.remedies.shuffle_tasks import shuffle_at, without_shuffle

HASHING_KEYS = r"pandas\.core\.groupby\..*pandas\.core\.algorithms:factorize"
MAKING_STRINGS = r"pandas\.core\.arrays\.(string_arrow:astype|arrow\.array:to_numpy)"
EACH_DATE = r"dateutil\.parser|pandas\.core\.tools\.datetimes:_convert_listlike_datetimes"
PARSING_A_DATE = r"(dateutil\.parser|pandas\.core\.tools\.datetimes:|:_?strptime)"
EACH_CELL = r"apply_along_axis;(numpy\.lib\.\w*nanfunctions\w*:|xarray\.\S*:_nanpolyfit_1d)"
EACH_WINDOW = r"pandas\.core\.window\.rolling:apply_func"
XARRAYS_OWN = r":_vectorize_call\w*;xarray\."
LOOPING = (
    "apply",
    "applymap",
    "map",
    "transform",
    "iterrows",
    "itertuples",
    "vectorize",
    "apply_along_axis",
)


def _faster(
    problem: Problem,
    share: np.ndarray,
    seen: str,
    advice: str,
    place: Place | None = None,
    gone: float = thresholds.VECTORISED,
) -> Remedy | None:
    """For time that is on a core. A function that waits is no faster for a whole column."""
    tasks, evidence = problem.trace["tasks"], problem.evidence
    running = (tasks["cpu"] + tasks["core_wait"].fillna(0)).fillna(0).to_numpy()
    threads = problem.trace.info.workers[0].threads
    seconds = problem.seconds(share)
    if (
        not problem.matters(seconds)
        or (share * running).sum() * threads < thresholds.MOSTLY * seconds
    ):
        return None
    # While a task holds the GIL, its worker's event loop is slow to start the next ones.
    holding = seconds / evidence.duration.sum()
    return Remedy(
        f"{seen}, for {problem.of_task_time(share)}.",
        advice,
        Change(work=share * gone, overhead=holding * thresholds.MOSTLY),
        place or problem.operations.line_of(share * evidence.duration),
        assumed=True,
    )


@finds(Cause.COMPUTE, sources="h2oai/db-benchmark#86 dataframe dask-cudf")
def aggregate_instead_of_apply(problem: Problem) -> Remedy | None:
    """`groupby.apply` shuffles every row and calls Python for each group: use a built-in aggregation."""
    share, operations = problem.evidence.sampled.share(EACH_GROUP), problem.operations
    # groupby_apply_funcs is a step of the built-in agg.
    applying = operations.named("groupby_?(apply|transform)(?!_funcs)")
    made = problem.trace["arguments"].query("operation in ('GroupByApply', 'GroupByTransform')")
    for frame in made["frame"].unique():
        applying = applying | operations.at(operations.place(frame))
    place = operations.line_of((share + applying) * problem.evidence.duration)
    shuffle = shuffle_at(problem, place)
    if not (problem.matters(problem.seconds(share)) or (applying.any() and shuffle.any())):
        return None
    seen = "Each group is worked on apart"
    if share.any():
        seen = f"A Python function runs for each group, for {problem.of_task_time(share)}"
    if shuffle.any():
        seen += f", after a shuffle of every row that takes {problem.of_task_time(shuffle)}"
    return Remedy(
        f"{seen}.",
        "Compute the columns that it needs first, then use a built-in aggregation such as "
        "groupby(...).agg(...) or a dd.Aggregation, and merge back if the result is per row.",
        Change(work=share * thresholds.VECTORISED) | without_shuffle(problem, shuffle),
        place,
        assumed=True,
    )


@finds(Cause.COMPUTE, sources="dask dataframe")
def give_the_date_format(problem: Problem) -> Remedy | None:
    """Dates are parsed one at a time, by guessing: give their format."""
    share = problem.evidence.sampled.share(EACH_DATE)
    # pandas also guesses once, from the first value, and then parses the column quickly.
    guessing = problem.seconds(problem.evidence.sampled.share(r"dateutil\.parser"))
    guessed = guessing > thresholds.MOSTLY * problem.seconds(share)
    return _faster(
        problem,
        share * guessed,
        "Dates are parsed one at a time, by guessing their format",
        "Pass format= to to_datetime, or date_format= to read_csv, for the whole column at once.",
    )


@finds(Cause.COMPUTE, Tier.GENERAL, sources="dask/dask#4001 dataframe")
def group_by_categories(problem: Problem) -> Remedy | None:
    """A groupby hashes the text of its keys in every row: load them as categoricals."""
    keyed = problem.trace["arguments"].query("name == 'text_keys' and value != '0'")
    place = problem.operations.commonest(keyed["frame"])
    sampled = problem.evidence.sampled
    hashing = sampled.share(HASHING_KEYS) * problem.operations.at(place)
    if not place or not problem.matters(problem.seconds(hashing)):
        return None
    return _faster(
        problem,
        np.minimum(hashing + sampled.share(MAKING_STRINGS), 1),
        "The groupby's keys are text, which is built and hashed for every row",
        "If they have few distinct values, load them as categoricals, with categories= in "
        'read_parquet or dtype="category" in read_csv, and pass observed=True to groupby.',
        place,
        thresholds.NEARLY_ALL,
    )


@finds(Cause.COMPUTE, sources="pydata/xarray#3843 xarray")
def do_not_skip_missing_values(problem: Problem) -> Remedy | None:
    """A quantile or a fit that skips missing values loops over the cells in Python: pass `skipna=False`."""
    return _faster(
        problem,
        problem.evidence.sampled.share(EACH_CELL),
        "To skip missing values, the library goes through the cells one by one in Python",
        "If the data has no gaps, pass skipna=False in xarray, or use quantile, percentile or "
        "median in place of the function whose name begins with nan.",
    )


@finds(Cause.COMPUTE, sources="dataframe")
def use_a_built_in_window(problem: Problem) -> Remedy | None:
    """`rolling.apply` calls Python for each window: use built-in rolling methods."""
    return _faster(
        problem,
        problem.evidence.sampled.share(EACH_WINDOW),
        "A Python function runs for each rolling window",
        "Build the result from rolling's own methods, such as sum, mean, std, min and max. If they "
        'cannot express it, pass raw=True, with engine="numba" if it is installed.',
    )


@finds(Cause.COMPUTE, sources="dask/dask#5160 dask/dask#2774 dataframe xarray")
def vectorize_rows(problem: Problem) -> Remedy | None:
    """`apply`, `iterrows` or `vectorize=True` calls Python for each row: work on whole columns."""
    sampled, source = problem.evidence.sampled, problem.evidence.source
    if source.trees and not (source.uses(*LOOPING) or source.mentions("vectorize", "converters")):
        return None  # The loop is a library's own, and the user has none to replace.
    elsewhere = f"({EACH_GROUP}|{EACH_WINDOW}).*({EACH_ROW})|{EACH_CELL}|{XARRAYS_OWN}"
    if loading := repeated_loading(problem):  # To vectorise the rest would not spare that.
        elsewhere += f"|({EACH_ROW}).*{loading.pattern}"
    share = np.maximum(sampled.share(EACH_ROW) - sampled.share(elsewhere), 0)
    advice = (
        "Replace the apply, map, iterrows or vectorize=True by operations on whole columns or "
        "arrays, inside map_partitions or map_blocks if need be."
    )
    parsing = sampled.share(f"({EACH_ROW}).*{PARSING_A_DATE}")
    if problem.seconds(parsing) > thresholds.MOSTLY * problem.seconds(share):
        advice = (
            "It parses dates: convert the whole column, with dd.to_datetime(column, format=...)."
        )
    return _faster(problem, share, "A Python function runs for each row or value", advice)


@finds(Cause.COMPUTE, sources="Ouranosinc/xclim#311 xarray")
def roll_with_a_running_total(problem: Problem) -> Remedy | None:
    """A rolling reduction of an array goes over every window afresh: use a moving algorithm."""
    operations = problem.operations
    windows = operations.parts_named("^sliding_window_view$")
    place = operations.commonest(windows["frame"])
    tasks = operations.at(place)
    if not place or problem.seconds(tasks) < thresholds.MOSTLY * problem.evidence.duration.sum():
        return None
    return Remedy(
        f"The rolling window is padded, cut up and reduced once for each position, in "
        f"{np.count_nonzero(tasks):,} tasks and {problem.of_task_time(tasks)}.",
        "Apply a moving function to each chunk, with map_overlap: a difference of cumulative sums, "
        "or bottleneck's move_mean and its like. xarray's rolling does so if bottleneck is installed.",
        Change(work=tasks * thresholds.NEARLY_ALL, overhead=tasks * thresholds.NEARLY_ALL),
        place,
        assumed=True,
    )


@finds(
    Cause.COMPUTE,
    Tier.GENERAL,
    sources="PSLmodels/OG-USA#102 dask/dask-tutorial#136 dask efficiency",
)
def use_processes(problem: Problem) -> Remedy | None:
    """A worker's threads take turns on the GIL while cores are free: start one-thread workers."""
    found = next((each for each in problem.evidence.symptoms if each.code == Code.GIL), None)
    if not found:
        return None
    return Remedy(
        f"Each worker ran {found.facts['tasks_at_once']:.1f} tasks at once on about one core: its "
        "threads take turns, probably on the GIL.",
        f"Start {problem.trace.slots} workers with threads_per_worker=1 instead.",
        Change(waiting=1.0),
    )
