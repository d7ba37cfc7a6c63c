"""Time in opening files on the client, before any task can run."""

from gpuscale.analysis import thresholds
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.rule import Problem, Remedy, cures, finds

MANY_NETCDF = r"xarray\.backends\.api:open_mfdataset"
COMBINING = r"xarray\.\S*(combine|concat|merge):"
DASK_READER = (
    r"dask\.dataframe\S*:(read|read_parquet|read_json|read_hdf)(;|$)|:open_(dataset|zarr);"
)
ZARR_INDEXES = r"xarray\.core\.indexes:create_default_index_implicit;.*;zarr\.core\.array:"
FOOTERS = r"dask\.dataframe\S*parquet\S*:(_dataset_info|_plan|_collect_\w+|load_statistics)"


@finds(
    Cause.LISTING,
    sources="pydata/xarray#4198 British-Oceanographic-Data-Centre/COAsT#252 pydata/xarray#1788 xarray",
)
def open_datasets_faster(problem: Problem) -> Remedy | None:
    """`open_mfdataset` opens files in turn, or compares their coordinates: say how they fit together."""
    sampled = problem.evidence.sampled
    opening = sampled.on_client(MANY_NETCDF)
    comparing = sampled.matching(COMBINING)[opening["stack"]]
    # Comparing lazy variables computes them, and the client then waits.
    sent, place = problem.trace["submissions"], problem.client_line(opening)
    own = sent.index[sent["call"] == "open_mfdataset"]
    parallel = problem.evidence.source.gives(place, "parallel")
    if len(own) >= thresholds.MANY_FILES or opening["seconds"][comparing].sum() > (
        thresholds.MOSTLY * opening["seconds"].sum()
    ):
        if problem.evidence.source.given(place, "compat") == "'override'":
            return None
        asked = problem.operations.sent_by(own[int(parallel) :])
        building = opening["cause"].to_numpy() == Cause.GRAPH
        # The scheduler takes in a graph for each of those computations.
        graphs = Change(frozenset({Cause.GRAPH} if len(own) > len(sent) - len(own) else ()))
        return Remedy(
            "open_mfdataset reads and compares the variables that the files share, in "
            f"{opening['seconds'][comparing].sum():.2f} s on the client and {len(own)} computations.",
            'If they are the same in every file, pass data_vars="minimal", coords="minimal" and '
            'compat="override".',
            problem.without_computations(asked, opening[comparing & ~building]) | graphs,
            place,
        )
    if parallel or not problem.matters(seconds := opening["seconds"].sum()):
        return None
    seen = f"open_mfdataset opens the files one after another, for {seconds:.2f} s."
    # In parallel, each layer of each file is pickled back to the client.
    back = Change(added=problem.operations.built(place) * thresholds.FIXED_COST)
    change = problem.into_tasks(opening[~comparing]) | back
    if change.added < thresholds.MOSTLY * change.client:
        advice = (
            "Pass parallel=True, and leave out what is not needed with drop_variables. The netCDF4 "
            'engine can crash a worker that opens files so; engine="h5netcdf" is the other choice.'
        )
        return Remedy(seen, advice, change, place)
    advice = (
        "Open only the files and variables that the job needs, or combine them once into one Zarr "
        "store. parallel=True helps only with more cores, or with files that are slow to open."
    )
    return Remedy(
        seen, advice, problem.off_the_client(opening, thresholds.NEARLY_ALL), place, assumed=True
    )


@finds(Cause.LISTING, sources="dask/dask#4012 dask dask-cudf")
def open_files_at_once(problem: Problem) -> Remedy | None:
    """A loop makes one collection for each file: give the reader all the paths in one call."""
    opening = problem.evidence.sampled.on_client(DASK_READER)
    place = problem.client_line(opening)
    if not place or problem.operations.built(place) < thresholds.MANY_FILES:
        return None
    if problem.evidence.source.carries_over(place) is None:
        return None
    arrays = problem.evidence.sampled.matching("xarray")[opening["stack"]].any()
    # The scheduler too has one layer to take in, not one for each file.
    fewer = Change(frozenset({Cause.GRAPH}), overhead=thresholds.MOSTLY)
    change = problem.off_the_client(opening, thresholds.NEARLY_ALL) | fewer
    change = problem.into_tasks(opening) if arrays else change
    return Remedy(
        f"A loop opens files one at a time, for {opening['seconds'].sum():.2f} s on the client.",
        "Open them in one call, with xr.open_mfdataset(paths, parallel=True)."
        if arrays
        else "Give the reader the list of paths or a pattern, in one call, and drop the concat.",
        change,
        place,
        assumed=True,
    )


@finds(Cause.LISTING, sources="rapidsai/cudf#4724 dask-cudf")
def skip_parquet_statistics(problem: Problem) -> Remedy | None:
    """The client reads every Parquet footer to find divisions: leave `calculate_divisions` off."""
    footers = problem.evidence.sampled.on_client(FOOTERS)
    rows = problem.trace["arguments"]
    asked = rows[(rows["name"] == "calculate_divisions") & (rows["value"] == "True")]
    if asked.empty:
        return None
    return Remedy(
        f"The client read Parquet footers for {footers['seconds'].sum():.2f} s, to find divisions.",
        "Unless the job selects or joins on the index, leave out calculate_divisions=True.",
        problem.off_the_client(footers, thresholds.NEARLY_ALL),
        problem.operations.place(int(asked["frame"].iloc[0])),
    )


@finds(Cause.LISTING, sources="pydata/xarray#4461 xarray")
def store_coordinates_whole(problem: Problem) -> Remedy | None:
    """Opening a Zarr store reads its index coordinates in many chunks: store each as one."""
    indexing = problem.evidence.sampled.on_client(ZARR_INDEXES)
    place = problem.client_line(indexing)
    # With many stores it is their number that costs, however their coordinates are stored.
    if not place or problem.evidence.source.carries_over(place) is not None:
        return None
    if problem.evidence.source.call(place, "open_mfdataset"):
        return None
    return Remedy(
        f"Opening the store reads its index coordinates, for {indexing['seconds'].sum():.2f} s on "
        "the client.",
        'Write each coordinate as one chunk, with encoding={"time": {"chunks": (length,)}}; or, if '
        "the job selects only by position, pass create_default_indexes=False.",
        problem.off_the_client(indexing, thresholds.NEARLY_ALL),
        place,
        assumed=True,
    )


@cures(Cause.LISTING, sources="dask xarray")
def read_in_tasks(problem: Problem) -> Remedy | None:
    """The client reads files while the workers are idle: read them in tasks."""
    client = problem.evidence.sampled.client
    reading = client[client["cause"] == Cause.LISTING]
    if not problem.matters(seconds := reading["alone"].sum()):
        return None
    return Remedy(
        f"The client reads files for {seconds:.2f} s while the workers are idle.",
        "Read them in tasks, with Dask's readers, from_map or chunks= in xarray; or merge them.",
        problem.into_tasks(reading),
        problem.client_line(reading),
    )
