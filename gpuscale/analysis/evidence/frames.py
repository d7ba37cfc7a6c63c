"""What a sampled stack was doing, from the modules and functions on it. Never from task names.

A stack is `module:function` frames, outermost first, then `:name` of the C function being called.
"""

import re

from gpuscale.core.causes import Cause, Kind
from gpuscale.core.local_scheduler import LOCAL_SCHEDULER

Activity = Cause | Kind
"""A cause; or the class I/O, which the thread's counters then split into storage and decoding."""

# The outermost frame that matches wins, so a file written by a spill or a shuffle is not I/O.
# For one frame, the first pattern wins.
_RULES: list[tuple[Activity, str]] = [
    (Cause.COMPILATION, r"cupy\.cuda\.compiler:|cudf\.core\.udf\S*:compile_(udf|kernel)$"),
    (Cause.COMPILATION, r"numba\.cuda\.dispatcher:(_compile_for_args|compile)$"),
    (
        Cause.COMPUTE,
        r"(_frozen_)?importlib\S*:|logging:|linecache:|numba\.(core|np)\.",
    ),
    (Cause.SPILL, r"cudf\.core\.buffer\.(spill_manager:|spillable_buffer:spill$)|zict\."),
    (Cause.SERIALIZATION, r"distributed\.shuffle\._(worker_plugin|core):"),
    (Cause.TRANSFER, r"distributed\.client:(gather|result|scatter)$"),
    (
        Kind.IO,
        r"(fsspec|s3fs|gcsfs|adlfs|botocore|urllib3|requests|http\.client|kvikio|fastparquet|h5py"
        r"|h5netcdf|netCDF4|zarr|tifffile|rasterio|sqlalchemy|polars\.io|scipy\.io|imageio"
        r"|xarray\.backends|pyarrow\.(parquet|dataset|feather|orc|fs)|cudf\.io|dask_cudf\S*\.io"
        r"|pandas\.io\.(parquet|parsers|common|json|feather_format|orc|pickle|pytables|sql|excel)"
        r"|pandas\.io\.formats\.csvs|dask\.bytes|dask\.dataframe\.io\.(parquet|csv|orc|json|hdf)"
        r"|numpy\.lib\._?npyio\w*|torch\.serialization|gzip|bz2|lzma|zipfile|tarfile|shutil"
        r"|glob|PIL\.ImageFile)[.:]"
        r"|dask\.dataframe\.dask_expr\.io\.parquet:(_dataset_info|_plan|_read_\w+|_collect_\w+"
        r"|_fragment_to_table|load_statistics)$"
        r"|dask\.dataframe\.dask_expr\.io\.io:_load_multiple_files$"
        r"|pathlib\S*:(read_|write_|open|r?glob|iterdir|stat)|os:walk$",
    ),
    (
        Cause.HOST_DEVICE,
        r"cupy:asnumpy$|cupy\._creation\.from_data:(as)?array$"
        r"|cudf\.\S*:((to|from)_(pandas|arrow)|to_numpy)$",
    ),
]
_COMPILED = [(activity, re.compile(pattern)) for activity, pattern in _RULES]
_FILE_CALL = re.compile(
    r":(p?readv?|readinto|readlines?|p?writev?|writelines|f(data)?sync|(from|to)file|open|listdir"
    r"|scandir|(read|write)_(csv|json|table|all)|to_table)$"
)
_DEVICE_READER = re.compile(r"(^|;)(cudf\.io|kvikio)[.:]")
_OS_CALL = re.compile(
    r":(p?readv?|readinto|readlines?|p?writev?|writelines|f(data)?sync|open|sleep|flock|lockf"
    r"|recv(_into|from)?|send(all)?|connect|stat)$"
)
_THREADED_READER = re.compile(r"(pyarrow|polars|dask\.dataframe|pandas\.io\.parquet)[.:]")
_BLOCKED = re.compile(r"(^|;)distributed\.utils:sync(;|$)")
_SCATTERING = re.compile(r"(^|;)distributed\.client:scatter(;|$)")
_FETCHING = re.compile(r"(^|;)distributed\.client:(gather|result)(;|$)")
_WAITING = re.compile(r"(^|;)distributed\.client:wait(;|$)")
_NEXT_COMPLETED = re.compile(r"(^|;)distributed\.client:(__next__|next_batch)(;|$)")
_IN_DASK = re.compile(r"(^|;)(dask|distributed)\.")
_ITERATING = re.compile(r"dask\.\S*:iter(rows|tuples);pandas\.")
"""Dask's generator hands on the rows of a computed partition, and builds no graph meanwhile."""

MARKS: dict[str, Activity] = {
    "I/O": Kind.IO,
    "gpuscale:io": Kind.IO,
    "gpuscale:communication": Cause.TRANSFER,
    "gpuscale:memory": Cause.SPILL,
    "gpuscale:useful": Cause.COMPUTE,
}
TASK_ACTIVITIES = tuple(dict.fromkeys([*(activity for activity, _ in _RULES), Cause.SHUFFLE]))


def task_activity(stack: str) -> Activity:
    """One of TASK_ACTIVITIES."""
    frames = stack.split(";")
    for frame in frames:
        for activity, pattern in _COMPILED:
            if pattern.match(frame):
                waits = activity == Cause.SERIALIZATION and _BLOCKED.search(stack)
                return Cause.SHUFFLE if waits else activity
    return Kind.IO if _FILE_CALL.match(frames[-1]) else Cause.COMPUTE


def reads_unaided(stack: str) -> bool:
    """Whether no other thread decodes for this I/O.

    So it is with cuDF and KvikIO, and when the task's own thread is in a call to the system. A
    call named `read` that comes straight from Arrow is Arrow's own.
    """
    if _DEVICE_READER.search(stack):
        return True
    above, _, call = stack.rpartition(";")
    return bool(_OS_CALL.match(call)) and not _THREADED_READER.match(above.rpartition(";")[2])


def client_activity(stack: str) -> tuple[Cause, bool]:
    """The cause that counts if the cluster has nothing to do, and whether the client is working."""
    if _SCATTERING.search(stack):
        return Cause.GATHER, True
    if _BLOCKED.search(stack) or _NEXT_COMPLETED.search(stack):
        if _FETCHING.search(stack):
            return Cause.GATHER, False
        if _WAITING.search(stack) or _NEXT_COMPLETED.search(stack):
            return Cause.DISPATCH, False
        return Cause.UNEXPLAINED, False
    if task_activity(stack) == Kind.IO:
        return Cause.LISTING, True
    if LOCAL_SCHEDULER in stack.split(";") or _ITERATING.search(stack):
        return Cause.SERIAL, True
    return (Cause.GRAPH if _IN_DASK.search(stack) else Cause.SERIAL), True
