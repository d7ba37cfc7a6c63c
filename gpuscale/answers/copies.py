"""Copies a job's values and output as they come, so that the job may change or drop its own.

A copy holds only types of Python and the data libraries, so reading it runs no code of the user's.
"""

import contextlib
import dataclasses
import enum
import io
import os
import pickle
import shutil
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping, MappingView, Set, ValuesView
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

MOST_BYTES = 2**30
"""Of all copies of one trial. They also never take over a quarter of the free disk."""
BUFFER_BYTES = 2**20
_LIBRARIES = {"builtins", "copyreg", "datetime", "decimal", "fractions", "pathlib", "uuid"}
_LIBRARIES |= {"zoneinfo", "dateutil", "pytz", "numpy", "pandas", "pyarrow", "scipy", "xarray"}


class Unknown(NamedTuple):
    """Takes the place of a value that cannot be compared."""

    type_name: str


class TooLarge(Exception):
    pass


def to_host(value: Any) -> Any:
    """The pandas or NumPy form of a frame, array or tensor on a GPU; anything else as it is."""
    kind = type(value)
    if hasattr(kind, "to_pandas"):
        return value.to_pandas()
    if hasattr(kind, "is_cuda"):  # PyTorch. NumPy has no bfloat16.
        tensor = value.detach().cpu()
        return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()
    if hasattr(kind, "__cuda_array_interface__"):
        for copy in ("get", "copy_to_host", "__array__"):  # CuPy, Numba and RMM, JAX.
            if hasattr(kind, copy):
                return getattr(value, copy)()
    return value


def _content(value: Any) -> Any:
    """Of a value whose class is not a library's."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | deque | ValuesView):
        return list(value)
    if isinstance(value, Set):
        return set(value)
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}
    if hasattr(type(value), "__attrs_attrs__"):
        return {each.name: getattr(value, each.name) for each in value.__attrs_attrs__}
    if isinstance(value, SimpleNamespace) or hasattr(type(value), "__pydantic_fields__"):
        return vars(value)
    if (pandas := sys.modules.get("pandas")) and isinstance(
        value, pandas.DataFrame | pandas.Series
    ):
        return pandas.DataFrame(value)
    return Unknown(type(value).__name__) if (host := to_host(value)) is value else host


def _same(value: Any) -> Any:
    return value


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        named = isinstance(value, type | FunctionType | BuiltinFunctionType) or (
            callable(value)
            and hasattr(type(value), "__qualname__")
            and "cython" in str(type(value))
        )
        module = getattr(value if named else type(value), "__module__", None) or "builtins"
        plain = module.partition(".")[0] in _LIBRARIES or module == __name__
        if plain and not isinstance(value, MappingView | Iterator):
            return NotImplemented
        try:
            return _same, (Unknown(type(value).__name__) if named else _content(value),)
        except Exception:
            return Unknown, (type(value).__name__,)


class Copies:
    """Appends to a file in a private folder, and holds no file open. Any thread may add to it."""

    def __init__(self, path: str) -> None:
        self.path, self.pending, self.size = path, io.BytesIO(), 0
        self.most = min(MOST_BYTES, shutil.disk_usage(os.path.dirname(path)).free // 4)
        self.lock = threading.RLock()
        self.entries: list[tuple[str, str, int, int]] = []
        """(kind, name, offset, length)."""
        self.lost: dict[str, str] = {}
        """By kind: why it is not whole."""

    def write(self, data: Any) -> None:
        with memoryview(data) as view:
            if self.size + view.nbytes > self.most:
                raise TooLarge
            if view.nbytes < BUFFER_BYTES:
                self.pending.write(data.raw() if isinstance(data, pickle.PickleBuffer) else data)
            if view.nbytes + self.pending.tell() >= BUFFER_BYTES:
                self.flush(data if view.nbytes >= BUFFER_BYTES else b"")
            self.size += view.nbytes

    def flush(self, more: Any = b"") -> None:
        with self.lock, io.FileIO(self.path, "a") as raw, io.BufferedWriter(raw) as file:
            file.write(self.pending.getvalue())
            file.write(more.raw() if isinstance(more, pickle.PickleBuffer) else more)
            self.pending = io.BytesIO()

    def add(self, kind: str, name: str, value: Any) -> None:
        """Whatever the value does when it is looked at, this raises nothing."""
        with self.lock:
            if kind in self.lost:
                return
            start = self.size
            try:
                _Pickler(self, pickle.HIGHEST_PROTOCOL).dump(value)
                self.entries.append((kind, name, start, self.size - start))
            except TooLarge:
                self.lost[kind] = f"is over the limit of {self.most / 2**20:,.0f} MiB"
            except OSError:
                self.lost = dict.fromkeys(("returned", "fetched", "printed"), "could not be copied")
            except Exception:
                self.lost[kind] = "holds a value that cannot be copied"

    def close(self) -> "Copied":
        try:
            self.flush()
        except OSError:
            self.lost = dict.fromkeys(("returned", "fetched", "printed"), "could not be copied")
        return Copied(self.path, list(self.entries), dict(self.lost))


class Copied(NamedTuple):
    path: str
    entries: list[tuple[str, str, int, int]]
    lost: dict[str, str]

    def of(self, kind: str) -> Iterator[tuple[str, Any]]:
        """Each with its name."""
        if kind in self.lost:
            return
        with open(self.path, "rb") as file:
            for name, offset in ((n, at) for each, n, at, _ in self.entries if each == kind):
                value: Any = Unknown("unreadable")
                with contextlib.suppress(Exception):
                    file.seek(offset)
                    value = pickle.load(file)
                yield name, value
