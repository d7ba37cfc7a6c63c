"""Graphs that take long to build and optimise, because of how many operations they have."""

from gpuscale.analysis import thresholds
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.rule import Problem, Remedy, finds

GUESSING = r"dask\.\S*:(compute_meta|apply_infer_dtype|_?emulate);(?!.*;dask\.)"
HASHING = r"dask\.hashing:|dask\.tokenize:_normalize_pickle"
TRAVERSING = r"dask\.delayed:unpack_collections;.*dask\.delayed:unpack_collections"
CONVERTING = r"dask\.dataframe\.\S*:isin(?!.*(new_collection|tokenize))"
IN_ONE_CALL = {
    ("concat", "concatenate", "append", "stack", "combine_first"): (
        "Collect the pieces in a list, and concatenate once, after the loop."
    ),
    ("groupby", "resample", "groupby_bins"): (
        "It makes operations for each group. Use a built-in reduction (with flox installed, in "
        "xarray), coarsen, or one map_blocks or map_partitions."
    ),
    ("merge", "join"): "Concatenate the tables and join once, or join inside one map_partitions.",
}
IN_ONE_FUNCTION = (
    "Do these steps in one operation: a function for map_partitions or map_blocks, or one "
    "vectorised call on all the columns or slices."
)


@finds(Cause.GRAPH, sources="dask/dask#2774 pydata/xarray#2852 dask array xarray")
def build_fewer_operations(problem: Problem) -> Remedy | None:
    """One line adds hundreds of operations to a graph: do their work in one."""
    operations, evidence, built = problem.operations, problem.evidence, problem.trace["built"]
    # Each call of delayed or submit is one task, and batch_tasks is the rule for those.
    lazy = problem.trace["operations"].query("not partitioned")["frame"]
    built = built[~built["frame"].isin(lazy)]
    place = operations.leading(built["frame"], built["count"])
    rounds = int(evidence.graph.epoch.max()) + 1
    if (count := operations.built(place)) < thresholds.MANY_OPERATIONS * max(rounds / 2, 1):
        return None
    reads = evidence.source.call(place, "read_csv", "read_text", "read_json")
    if place and reads and evidence.source.carries_over(place) is None:
        return None  # One call of a reader makes operations for each file: merge_files.
    client = evidence.sampled.client
    graph = client[client["cause"] == Cause.GRAPH]
    many = built["frame"][built["count"] >= thresholds.MOSTLY * built["count"].max()]
    own = operations.tasks_of(operations.parts[operations.parts["frame"].isin(many)])
    share = (
        thresholds.NEARLY_ALL
        * built["count"][built["frame"].isin(many)].sum()
        / built["count"].sum()
    )
    fixed = own * problem.fixed_share
    change = Change(work=fixed * thresholds.MOSTLY, overhead=own * thresholds.NEARLY_ALL)
    alone = problem.account.client.get(Cause.GRAPH, 0.0)
    advice = (text for names, text in IN_ONE_CALL.items() if evidence.source.call(place, *names))
    return Remedy(
        f"This line added {count:,} operations to the graph, which took "
        f"{max(alone, graph['seconds'].sum()):.2f} s to build and optimise.",
        next(advice, IN_ONE_FUNCTION),
        change | problem.off_the_client(graph, share) | Change(client=alone * share),
        place,
    )


@finds(Cause.GRAPH, sources="dataframe array")
def give_the_meta(problem: Problem) -> Remedy | None:
    """Dask calls a slow function on the client, only to learn its result's type: pass `meta=`."""
    guessing = problem.evidence.sampled.on_client(GUESSING)
    if not problem.matters(seconds := guessing["seconds"].sum()):
        return None
    return Remedy(
        f"Dask runs the function on the client, for {seconds:.2f} s, to learn what it returns.",
        "Say that with meta=, or with output_dtypes= or template= in xarray.",
        problem.off_the_client(guessing),
        problem.operations.leading(
            guessing["frame"].map(problem.evidence.code.caller_of_library), guessing["seconds"]
        ),
    )


@finds(Cause.GRAPH, sources="dask/dask#3946 dask/dask#11470 delayed")
def skip_hashing(problem: Problem) -> Remedy | None:
    """The client hashes large arguments to name tasks: turn that off, or wrap the object once."""
    hashing = problem.evidence.sampled.on_client(HASHING)
    if not problem.matters(seconds := hashing["seconds"].sum()):
        return None
    return Remedy(
        f"The client spends {seconds:.2f} s hashing large arguments, to name tasks.",
        "Pass name=False to da.from_array, pure=False to submit or hash=False to scatter; or wrap "
        "the object in dask.delayed once.",
        problem.off_the_client(hashing),
        problem.client_line(hashing),
    )


@finds(Cause.GRAPH, sources="delayed")
def skip_traversing(problem: Problem) -> Remedy | None:
    """`delayed` searches every item of a long list or dict for Dask objects: pass an array."""
    searching = problem.evidence.sampled.on_client(TRAVERSING)
    if not problem.matters(seconds := searching["seconds"].sum()):
        return None
    return Remedy(
        f"The client spends {seconds:.2f} s searching the items of lists or dicts for Dask objects.",
        "If they hold none, make each a NumPy array or a pandas object. To wrap it once, with "
        "dask.delayed(items, traverse=False), also ends the search, but a long list is still slow "
        "to move between workers.",
        problem.off_the_client(searching),
        problem.client_line(searching),
    )


@finds(Cause.GRAPH, sources="dask/dask#9411")
def pass_isin_an_array(problem: Problem) -> Remedy | None:
    """`isin` is given a long list, whose items are then handled one by one: pass an array."""
    sampled = problem.evidence.sampled
    converting = sampled.on_client(CONVERTING)
    if not problem.matters(seconds := converting["seconds"].sum()):
        return None
    return Remedy(
        f"The client spends {seconds:.2f} s going through the values that isin is given.",
        "Pass them as a NumPy array, not as a list or a set.",
        # Dask sends a list as an array of objects, which pandas searches slowly.
        problem.off_the_client(converting)
        | Change(work=sampled.share(r"pandas\.core\.algorithms:isin") * thresholds.MOSTLY),
        problem.client_line(converting),
    )
