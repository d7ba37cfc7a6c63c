"""What a sampled stack was doing, from the modules and functions on it. Never from task names.

A stack is `module:function` frames, outermost first, then `:name` of the C function being called.
"""

import re

# The outermost match wins, so a file written by a spill or a shuffle is not I/O.
_RULES = [
    ("compute", r"(_frozen_)?importlib\S*:|logging:|linecache:|numba\.|cupy\.cuda\.compiler:"),
    ("spill", r"cudf\.core\.buffer\.(spill_manager:|spillable_buffer:spill$)|zict\."),
    ("serialization", r"distributed\.shuffle\._(worker_plugin|core):"),
    ("transfer", r"distributed\.client:(gather|result|scatter)$"),
    (
        "io",
        r"(fsspec|s3fs|gcsfs|adlfs|botocore|urllib3|requests|http\.client|kvikio|fastparquet|h5py"
        r"|h5netcdf|netCDF4|zarr|tifffile|rasterio|sqlalchemy|polars\.io|scipy\.io|imageio"
        r"|xarray\.backends|pyarrow\.(parquet|dataset|feather|orc|fs)|cudf\.io|dask_cudf\S*\.io"
        r"|pandas\.io\.(parquet|parsers|common|json|feather_format|orc|pickle|pytables|sql|excel)"
        r"|pandas\.io\.formats\.csvs|dask\.bytes|dask\.dataframe\.io\.(parquet|csv|orc|json|hdf)"
        r"|numpy\.lib\._?npyio\w*|torch\.serialization|gzip|bz2|lzma|zipfile|tarfile|shutil"
        r"|glob|PIL\.ImageFile)[.:]"
        r"|dask\.dataframe\.dask_expr\.io\.parquet:(_dataset_info|_plan|_read_\w+|_collect_\w+"
        r"|_fragment_to_table|_load_multiple_files|load_statistics)$"
        r"|pathlib\S*:(read_|write_|open|r?glob|iterdir|stat)|os:walk$",
    ),
    (
        "host_device",
        r"cupy:asnumpy$|cupy\._creation\.from_data:(as)?array$"
        r"|cudf\.\S*:((to|from)_(pandas|arrow)|to_numpy|values_host)$",
    ),
]
_COMPILED = [(activity, re.compile(pattern)) for activity, pattern in _RULES]
_FILE_CALL = re.compile(
    r":(p?readv?|readinto|readlines?|p?writev?|writelines|f(data)?sync|(from|to)file|open|listdir"
    r"|scandir|(read|write)_(csv|json|table|all)|to_table)$"
)
_DEVICE_READER = re.compile(r"(^|;)(cudf\.io|kvikio)[.:]")
_OS_CALL = re.compile(r":(p?readv?|readinto|readlines?|p?writev?|writelines|f(data)?sync|open)$")
_BLOCKED = "distributed.utils:sync"

MARKS = {
    "I/O": "io",
    "gpuscale:io": "io",
    "gpuscale:communication": "transfer",
    "gpuscale:memory": "spill",
    "gpuscale:useful": "compute",
}
TASK_ACTIVITIES = ("compute", "host_device", "io", "serialization", "shuffle", "transfer", "spill")


def task_activity(stack: str) -> str:
    """One of TASK_ACTIVITIES."""
    frames = stack.split(";")
    for frame in frames:
        for activity, pattern in _COMPILED:
            if pattern.match(frame):
                waits = activity == "serialization" and _BLOCKED in frames
                return "shuffle" if waits else activity
    return "io" if _FILE_CALL.match(frames[-1]) else "compute"


def reads_unaided(stack: str) -> bool:
    """Whether no other thread decodes for this I/O: it is cuDF's or KvikIO's, or a plain file call."""
    if _DEVICE_READER.search(stack):
        return True
    frames = stack.split(";")
    return bool(_OS_CALL.match(frames[-1])) and task_activity(";".join(frames[:-1])) == "compute"


def client_activity(stack: str) -> tuple[str, bool]:
    """The cause to book if the cluster has nothing to do, and whether the client is working."""
    frames = stack.split(";")
    calls = {frame.partition(":")[2] for frame in frames if frame.startswith("distributed.client:")}
    if "scatter" in calls:
        return "gather", True
    if _BLOCKED in frames or calls & {"__next__", "next_batch"}:
        if calls & {"gather", "result"}:
            return "gather", False
        if calls & {"wait", "__next__", "next_batch"}:
            return "dispatch", False
        return "unexplained", False
    if task_activity(stack) == "io":
        return "listing", True
    building = any(frame.startswith(("dask.", "distributed.")) for frame in frames)
    return ("graph" if building else "serial"), True
