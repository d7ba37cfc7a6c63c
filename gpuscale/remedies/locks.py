"""Tasks that take turns on a lock."""

from gpuscale.analysis import thresholds
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.remedies.rule import Problem, Remedy, finds

WAITING = (
    r"(xarray\.backends\.locks|distributed\.(lock|semaphore|multi_lock)|dask\.utils)"
    r":(__enter__|acquire)(;|$)"
)
STORING = r"dask\.array\.core:(load_)?store_chunk"
DEFLATE = ("zlib", "complevel", "gzip")


@finds(
    Cause.STORAGE,
    sources="pydata/xarray#2912 NCAS-CMS/cf-python#518 pydata/xarray#824 dask/dask#326",
)
def avoid_the_file_lock(problem: Problem) -> Remedy | None:
    """Reads or writes of a netCDF or HDF5 file take turns on its lock: use Zarr, or drop the lock."""
    sampled, evidence = problem.evidence.sampled, problem.evidence
    in_files = sampled.share(rf"(dask\.array\.core:|xarray\.backends).*{WAITING}")
    if not problem.matters(problem.seconds(in_files) / problem.trace.slots):
        return None
    writing = sampled.share(STORING)
    writes = problem.seconds(sampled.share(f"{STORING}.*{WAITING}")) > (
        thresholds.MOSTLY * problem.seconds(in_files)
    )
    seen = (
        f"The {'writes' if writes else 'reads'} take turns on a lock, and wait for it for "
        f"{problem.of_task_time(in_files)}."
    )
    change = problem.without_waits(in_files)
    place = problem.operations.line_of(in_files * evidence.duration, "reading")
    if not writes:
        advice = (
            "Use workers with threads_per_worker=1, as each process has its own lock; or pass "
            "lock=False if the reader is thread-safe; or store the data as Zarr."
        )
        return Remedy(seen, advice, change, place)
    advice = "Write with to_zarr, which stores each chunk apart and needs no lock."
    if evidence.source.ran("store"):
        advice = (
            "If no two tasks write to the same stored chunk, as in a Zarr array with Dask's own "
            "chunks, pass lock=False to store. HDF5 and netCDF do need the lock."
        )
    if deflates := evidence.source.mentions(*DEFLATE):
        advice += " Leave out zlib: Zarr's default codec is several times faster."
        change |= Change(work=writing * thresholds.NEARLY_ALL)
    return Remedy(seen, advice, change, place, assumed=deflates)
