"""Time that tasks spend in reading files."""

import math
import re

import numpy as np
from dask.utils import format_bytes

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, ratio
from gpuscale.remedies.rule import Problem, Remedy, Tier, finds

PARSING_TEXT = r"pandas\.io\.(parsers|json)|cudf\.io\.(csv|json)|dask\.bytes\.core:read_block"
WRITING = r":(to_(csv|json|parquet|zarr|netcdf)|\w*store_chunk|write_\w+|save\w*)(;|$)"
PUSHED_DOWN = r"read_?parquet|^(getitem|filter|isin|between|and_|or_|eq|ne|[lg][te]|delayed)$"
"""The operations of a condition that `filters=` can express."""
SLOW_CODEC = r"(^|;)(gzip|bz2|lzma|numcodecs\.(zlib|gzip|bz2|lzma)):"
OPAQUE = ("map_partitions", "apply", "persist", "to_delayed")
"""The optimiser cannot tell which columns these need."""


def _reading(problem: Problem) -> Floats:
    """Of each task's time. Waiting for a core is shared as the rest of the task is."""
    inside, duration = problem.evidence.inside, problem.evidence.duration
    io = inside[Cause.STORAGE] + inside[Cause.DECODE]
    share = np.minimum(ratio(io, duration - inside[Cause.CORE_WAIT]), 1)
    return share * (1 - problem.evidence.sampled.share(WRITING))


def _arguments(problem: Problem, name: str) -> list[tuple[Place | None, str]]:
    rows = problem.trace["arguments"]
    rows = rows[rows["name"] == name]
    return [
        (problem.operations.place(f), value) for f, value in rows[["frame", "value"]].to_numpy()
    ]


@finds(
    Cause.DECODE,
    sources="NatLabRockies/PVDegradationTools#250 bird-house/finch#250 pydata/xarray#8490 array",
)
def match_the_stored_chunks(problem: Problem) -> Remedy | None:
    """Dask's chunks cut across those of the file, so each is read many times: use the stored ones."""
    found = [(float(value), place) for place, value in _arguments(problem, "reads_of_each")]
    times, place = max(found, key=lambda each: each[0], default=(0.0, None))
    if times < thresholds.READ_AGAIN:
        return None
    operations = problem.operations
    asked, stored = (operations.arguments(place, name)[-1] for name in ("chunks", "stored_chunks"))
    tasks, share = operations.at(place), _reading(problem)
    tasks = tasks if problem.seconds(tasks * share) else share > 0
    return Remedy(
        f"Chunks of {asked} cut across the stored chunks of {stored}, so each of those is read "
        f"{times:.3g} times. Reading takes {problem.of_task_time(tasks * share)}.",
        "Open the data with chunks={}, or with multiples of the stored chunks.",
        Change(work=tasks * share * (1 - 1 / times)),
        place,
    )


@finds(Cause.DECODE, sources="DFO-Ocean-Navigator/Ocean-Data-Map-Project#689 xarray")
def read_only_the_selection(problem: Problem) -> Remedy | None:
    """Large chunks are read whole, and a small slice is kept: select first, or use smaller chunks."""
    operations, slices = problem.operations, problem.operations.parts_named("^getitem")
    for place, value in _arguments(problem, "kept"):
        if (kept := float(value)) * operations.built(place) > thresholds.SMALL_SLICE:
            continue
        slicing = operations.tasks_of(slices[slices["frame"].isin(operations.frames_at(place))])
        tasks = operations.only_for(slicing)
        share = _reading(problem) * tasks
        opened = operations.line_of(share * problem.evidence.duration)
        asked, stored = (operations.arguments(opened, name) for name in ("chunks", "stored_chunks"))
        # Dask reads only the slice if nothing comes between the two.
        if not asked or not problem.matters(problem.seconds(share)) or _is_direct(problem, slicing):
            continue
        if stored:  # A stored chunk is decompressed whole.
            kept = max(kept, _elements(stored[-1]) / _elements(asked[-1]))
        if kept > thresholds.SMALL_SLICE:
            continue
        like = f", such as the stored {stored[-1]}" if stored else ""
        return Remedy(
            f"Chunks of {asked[-1]} are read whole, in {problem.of_task_time(share)}, and {place} "
            f"keeps {max(float(value), 0.001):.1%} of them or less.",
            f"Open the data with smaller chunks{like}; or select right after opening, before any "
            "other operation.",
            Change(work=tasks * (1 - kept)),
            opened,
        )
    return None


def _elements(shape: str) -> int:
    return math.prod(map(int, re.findall(r"\d+", shape)))


def _is_direct(problem: Problem, slicing: Mask) -> bool:
    """Whether the slicing tasks do the reading themselves, and nothing else."""
    operations = problem.operations
    alone = operations.only("^(getitem|original|array|open_dataset|from-zarr)")
    return bool((alone & ~operations.fed_by(_reading(problem) > 0))[slicing].all())


@finds(
    Cause.DECODE,
    sources="dask/dask#9104 dask/dask#6264 dask-cudf",
)
def read_fewer_columns(problem: Problem) -> Remedy | None:
    """Every column is read, though the code names only a few: pass `columns=`."""
    operations, source = problem.operations, problem.evidence.source
    for place, value in _arguments(problem, "columns_named"):
        counts = {int(each) for each in operations.arguments(place, "columns")}
        named, columns = int(value), max(counts)
        if len(counts) > 1 or not 0 < named <= thresholds.MOSTLY * columns:
            continue
        if not source.ran(*OPAQUE) or source.ran("to_parquet", "to_csv"):
            continue
        share, text = _reading(problem) * operations.at(place), source.call(place, "read_csv")
        # A CSV parser still has to find the end of every field.
        saved = (1 - named / columns) * (thresholds.MOSTLY if text else 1)
        return Remedy(
            f"All {columns} columns are read, in {problem.of_task_time(share)}, and the code "
            f"names {named} of them.",
            f"If it needs no others, pass those as {'usecols' if text else 'columns'}=: the "
            "optimiser cannot see through map_partitions, apply or persist.",
            Change(work=share * saved),
            place,
        )
    return None


@finds(Cause.DECODE, sources="dask/dask#6376 dask/dask#6487 dask/dask#3168 dask/dask#7090")
def filter_while_reading(problem: Problem) -> Remedy | None:
    """All of a Parquet dataset is read, and most of it is then filtered away: pass `filters=`."""
    operations, reads = problem.operations, problem.operations.parts_named("read_?parquet")
    place = operations.commonest(reads["frame"])
    if not place or problem.evidence.source.gives(place, "filters"):
        return None
    share = _reading(problem) * operations.at(place)
    filters = operations.parts_named("^(getitem|filter|query)$")
    for _, parts in filters.groupby("operation"):
        sizes = operations.nbytes[operations.tasks_of(parts)]
        empty = sizes < thresholds.EMPTY_PARTITION * sizes.max(initial=0)
        if len(sizes) == np.count_nonzero(operations.at(place) & (share > 0)) and (
            empty.mean() >= thresholds.MOSTLY
        ):
            return Remedy(
                f"Reading takes {problem.of_task_time(share)}, and a filter then empties "
                f"{np.count_nonzero(empty)} of the {len(sizes)} partitions.",
                "Pass that condition as filters=, so that their files are not read.",
                Change(work=share * empty.mean()),
                place,
            )
    return _few_rows_kept(problem, place, operations.tasks_of(filters))


def _few_rows_kept(problem: Problem, place: Place, selecting: Mask) -> Remedy | None:
    """The reader can test a condition on the stored columns, and then makes no frame of the rest."""
    operations, edges = problem.operations, problem.trace["edges"]
    reads = operations.only("read_?parquet") & operations.at(place)
    filters = selecting & (np.bincount(edges["target"], minlength=len(reads)) == 2)
    filters &= operations.fed_by(reads)
    before = operations.only_for(filters)
    read, kept = operations.nbytes[reads].sum(), operations.nbytes[filters].sum()
    if not filters.any() or not before[reads].all() or kept > thresholds.EMPTY_PARTITION * read:
        return None
    if not operations.only(PUSHED_DOWN)[before].all():
        return None
    # Whether row groups can be skipped is not known, so only part of their decoding is promised.
    decoding = problem.evidence.sampled.share(r"pyarrow\.parquet\.core:read|:read_all|:to_table")
    return Remedy(
        f"{format_bytes(int(read))} are read and tested, in {problem.of_task_time(before)}, and a "
        f"filter keeps {format_bytes(int(kept))}.",
        "Pass that condition as filters=. It wins most if the wanted rows lie together, so that "
        "whole row groups are skipped.",
        Change(work=before * (1 - thresholds.MOSTLY * decoding)),
        place,
        assumed=True,
    )


@finds(Cause.DECODE, Tier.GENERAL, sources="dask dataframe dask-cudf")
def convert_to_parquet(problem: Problem) -> Remedy | None:
    """The tasks mostly parse CSV or JSON: convert the data to Parquet, once."""
    share = problem.evidence.sampled.share(PARSING_TEXT)
    if problem.seconds(share) < thresholds.MOSTLY * problem.evidence.duration.sum():
        return None
    return Remedy(
        f"Parsing CSV or JSON takes {problem.of_task_time(share)}.",
        "If the data is read more than once, convert it to Parquet and use read_parquet. Else "
        "pass usecols= and dtype=.",
        Change(work=share * thresholds.NEARLY_ALL),
        problem.operations.line_of(share * problem.evidence.duration),
        assumed=True,
    )


@finds(Cause.DECODE, sources="dataframe")
def use_the_c_parser(problem: Problem) -> Remedy | None:
    """pandas parses the CSV in Python, for an option that its C parser lacks: drop that option."""
    share = problem.evidence.sampled.share(r"pandas\.io\.parsers\.python_parser")
    if not problem.matters(problem.seconds(share)):
        return None
    return Remedy(
        f"pandas' Python parser reads the text, in {problem.of_task_time(share)}.",
        'Leave out engine="python" and skipfooter=, and give sep= one character or "\\s+", so '
        "that the C parser reads it.",
        Change(work=share * thresholds.NEARLY_ALL),
        problem.operations.line_of(share * problem.evidence.duration),
        assumed=True,
    )


@finds(Cause.DECODE, sources="dask/dask#901")
def read_compressed_files_whole(problem: Problem) -> Remedy | None:
    """Tasks seek in compressed files, which decompresses all that comes before: read each file once."""
    share = problem.evidence.sampled.share(f"{SLOW_CODEC}seek")
    if not problem.matters(problem.seconds(share)):
        return None
    return Remedy(
        "A seek in a compressed file decompresses it from its start, and seeking takes "
        f"{problem.of_task_time(share)}.",
        "Read each file whole in one task, as blocksize=None does; or store the data uncompressed, "
        "or as Parquet.",
        Change(work=share),
        problem.operations.line_of(share * problem.evidence.duration),
    )


@finds(Cause.DECODE, Tier.GENERAL, sources="dask")
def use_a_lighter_codec(problem: Problem) -> Remedy | None:
    """The tasks mostly inflate or deflate gzip, bzip2 or xz: use zstd, lz4 or snappy."""
    share = problem.evidence.sampled.share(SLOW_CODEC)
    if problem.seconds(share) < thresholds.MOSTLY * problem.evidence.duration.sum():
        return None
    return Remedy(
        f"A slow codec (gzip, bzip2 or xz) takes {problem.of_task_time(share)}.",
        "Store the data with zstd, lz4 or snappy, or uncompressed.",
        Change(work=share * thresholds.NEARLY_ALL),
        problem.operations.line_of(share * problem.evidence.duration),
        assumed=True,
    )
