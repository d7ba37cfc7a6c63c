"""The arguments that decide what an operation costs. No other argument is stored."""

import ast
import contextlib
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from types import FrameType
from typing import Any

WANTED = {"how", "broadcast", "shuffle_method", "npartitions", "_npartitions", "new_partitions"}
WANTED |= {"split_out", "split_every", "blocksize", "split_row_groups", "calculate_divisions"}
WANTED |= {"aggregate_files", "compression"}
_WORD = re.compile(r"\w+")
_TEXT = ("object", "string", "str")
Row = tuple[str, str]


def wanted_of(expression_class: type) -> tuple[tuple[int, str], ...]:
    """The place and name of each operand to store."""
    names = getattr(expression_class, "_parameters", ())
    return tuple((place, name) for place, name in enumerate(names) if name in WANTED)


def of_expression(expression: Any, wanted: Sequence[tuple[int, str]]) -> Iterator[Row]:
    for place, name in wanted:
        value = expression.operands[place]
        if type(value) in (bool, int, float, str):
            yield name.lstrip("_"), str(value)
    if hasattr(type(expression), "_by_meta"):
        with contextlib.suppress(Exception):  # A key may be a series, an index level or a function.
            types = vars(expression.frame)["_meta"].dtypes  # To infer them could run user code.
            text = sum(str(types[key]) in _TEXT for key in expression.by if type(key) is str)
            yield "text_keys", str(text)


def reads_columns(expression_class: type) -> bool:
    return expression_class.__name__.startswith(("ReadParquet", "CudfReadParquet", "FromMapProj"))


def words_in_use(sources: Iterable[str], functions: set[str]) -> set[str]:
    """Of the functions that ran, of what they name in turn, and of a module's body if that ran."""
    pieces: list[tuple[set[str], set[str]]] = []
    for source in sources:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            for node in ast.parse(source).body:
                defined = (getattr(each, "name", "") for each in ast.walk(node))
                assigned = (getattr(each, "id", "") for each in getattr(node, "targets", ()))
                names = {*defined, *assigned, "" if hasattr(node, "name") else "<module>"} - {""}
                pieces.append((names, set(_WORD.findall(ast.unparse(node)))))
    words, known = set(functions), 0
    while len(words) > known:
        known = len(words)
        words = words.union(*(inside for names, inside in pieces if names & words))
    return words


def of_columns(reads: Collection[Sequence[Any]], words: set[str]) -> Iterator[Row]:
    """How many columns each form of one read takes, and how many the code names. Not which."""
    names = {str(name) for columns in reads for name in columns}
    yield from (("columns", str(len(columns))) for columns in reads)
    yield "columns_named", str(sum(set(_WORD.findall(name)) <= words for name in names))


def _stored_chunks(array: Any, caller: FrameType | None) -> tuple[int, ...] | None:
    """Zarr and HDF5 arrays have them. xarray hides them behind wrappers, but its variable knows."""
    while caller is not None and type(array).__module__.startswith("xarray"):
        if caller.f_code.co_name in ("_maybe_chunk", "chunk"):
            variable = caller.f_locals.get("var", caller.f_locals.get("self"))
            stored = getattr(variable, "encoding", {}).get("preferred_chunks") or {}
            if stored.keys() == set(getattr(variable, "dims", ())):
                return tuple(stored[name] for name in variable.dims)  # type: ignore[union-attr]
        caller = caller.f_back
    stored = getattr(array, "chunks", None)
    return stored if type(stored) is tuple and all(type(n) is int for n in stored) else None


def reads_of_each(chunks: Sequence[Sequence[int]], stored: Sequence[int]) -> float:
    """How many of Dask's chunks read each stored chunk, on average."""
    times = 1.0
    for sizes, step in zip(chunks, stored, strict=True):
        start = touched = 0
        for size in filter(None, sizes):
            touched += (start + size - 1) // step - start // step + 1
            start += size
        times *= touched / max(math.ceil(start / step), 1)
    return times


def of_array(array: Any, chunks: Sequence[Sequence[int]], caller: FrameType) -> Iterator[Row]:
    """Of an array that is being read in these chunks."""
    if not all(type(sizes) is tuple for sizes in chunks):
        return
    yield "chunks", str(tuple(int(max(sizes)) for sizes in chunks))
    if (stored := _stored_chunks(array, caller)) and len(stored) == len(chunks):
        yield "stored_chunks", str(tuple(map(int, stored)))
        yield "reads_of_each", f"{reads_of_each(chunks, stored):.3g}"


def of_slice(whole: Any, part: Any) -> Iterator[Row]:
    """The share that an array's slice keeps of the chunks that it touches."""
    touched = part.npartitions * whole.size / whole.npartitions
    if touched > 0:  # Unknown sizes are NaN.
        yield "kept", f"{min(part.size / touched, 1):.2g}"


def of_scattered(data: Any) -> Iterator[Row]:
    """`scatter` makes a future of each item of these containers, and one of anything else."""
    if isinstance(data, list | tuple | set | frozenset | dict | range):
        yield "futures", str(len(data))
