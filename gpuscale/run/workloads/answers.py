"""Sums up a job's answer, so that trials can be compared without keeping it."""

import dataclasses
import datetime
import decimal
import enum
import hashlib
import numbers
import uuid
from collections import deque
from collections.abc import Mapping, Set, ValuesView
from itertools import pairwise
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from gpuscale.core.run import Answer
from gpuscale.run.workloads.source import to_host

METHOD = 2
MAX_PARTS = 200
MAX_DEPTH = 20
MAX_NESTED_CELLS = 100_000
"""Of a column of lists, arrays or other objects, each of which is summed up on its own."""
TOLERANCES = {2: 1e-2, 4: 1e-4}
"""Relative, by the size of a float in bytes; for larger ones it is 1e-8."""
_PLAIN = (str, bytes, type(None))
_KNOWN_BY_TEXT = (
    *(bytearray, range, slice, enum.Enum, uuid.UUID, PurePath, np.dtype, np.generic),
    *(datetime.date, datetime.time, datetime.timedelta, pd.Period, pd.Interval, type(pd.NA)),
)
_FLAT_CELLS = ("string", "bytes", "integer", "boolean", "date", "datetime", "time", "empty")


def _is_address(key: object) -> bool:
    return isinstance(key, str) and key.startswith(("tcp://", "tls://", "ucx://", "ucxx://"))


def _plainer(value: Any) -> Any:
    """The same content in types that `_Summary` knows, where there is such a form."""
    library = type(value).__module__.partition(".")[0]
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if isinstance(value, pd.Index):
        return pd.DataFrame(
            {level: value.get_level_values(level) for level in range(value.nlevels)}
        )
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return pd.Series(value)
    if isinstance(value, np.ma.MaskedArray):
        return [np.ma.getmaskarray(value), value.compressed()]
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if library == "xarray":
        content = value.to_dict(data="array")
        return {
            part: content[part]
            for part in ("dims", "coords", "data", "data_vars")
            if part in content
        }
    if library == "scipy" and hasattr(value, "tocoo"):
        cells = value.tocsr().tocoo()
        return [value.shape, pd.DataFrame({"row": cells.row, "column": cells.col, "x": cells.data})]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = (field.name for field in dataclasses.fields(value) if field.compare)
        return {name: getattr(value, name) for name in fields}
    if hasattr(type(value), "__attrs_attrs__"):
        return {each.name: getattr(value, each.name) for each in value.__attrs_attrs__}
    if isinstance(value, SimpleNamespace | BaseModel):
        return vars(value)
    return list(value) if isinstance(value, deque | ValuesView) else to_host(value)


class _Summary:
    def __init__(self) -> None:
        self.exact = hashlib.sha256()
        self.parts: list[tuple[float, float]] = []
        self.left_out: set[str] = set()

    def note(self, value: object) -> None:
        self.exact.update(repr(value).encode(errors="replace"))

    def numbers(self, values: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Two sums, one weighted by place, each good to a share of the sum of magnitudes."""
        whole = values.dtype.kind != "f"
        tolerance = 1e-12 if whole else TOLERANCES.get(values.itemsize, 1e-8)
        given, values = values, values.astype("float64").ravel()
        finite = np.isfinite(values)
        self.note(int((~finite).sum()))
        if np.isinf(values).any():
            self.note((int(np.isposinf(values).sum()), int(np.isneginf(values).sum())))
        weights = np.arange(len(values)) % 7 - 3.0 if weights is None else weights
        values, weights = np.clip(values[finite], -1e150, 1e150), weights[finite]
        scale = tolerance * float(np.abs(values).sum())
        if whole and scale > 0.1:  # The sums could not show a difference of 1.
            self.exact.update(given.astype("int64").tobytes())
        self.parts += [(float(values.sum()), scale), (float((values * weights).sum()), 3 * scale)]

    def apart(self, value: Any, depth: int) -> tuple[str, float, float]:
        """For one of many values in no order: what must match, and one number with its tolerance."""
        inner = _Summary()
        inner.add(value, depth + 1)
        self.left_out |= inner.left_out
        places = np.arange(len(inner.parts)) % 5 + 1.0
        number, scale = places @ np.reshape(inner.parts, (-1, 2))
        return inner.exact.hexdigest(), float(number), float(scale)

    def frame(self, frame: pd.DataFrame, depth: int) -> None:
        """Row order and an unnamed index of numbers are ignored: Dask promises neither."""
        index = frame.index
        if any(name is not None for name in index.names) or (
            len(index) and index.dtype.kind not in "iu"
        ):
            frame = frame.reset_index(allow_duplicates=True)
        self.note((len(frame), [str(name) for name in frame.columns]))
        keys, floats, nested = np.zeros(len(frame), dtype="uint64"), [], []
        for _, column in frame.items():
            kind = getattr(column.dtype, "kind", "O")
            if kind == "f":
                floats.append(column.to_numpy(f"f{column.dtype.itemsize}", na_value=np.nan))
                continue
            if kind == "c":
                floats += [column.to_numpy().real, column.to_numpy().imag]
                continue
            if column.dtype == object or (kind == "O" and isinstance(column.dtype, pd.ArrowDtype)):
                column = pd.Series(column.tolist(), dtype=object)
                if pd.api.types.infer_dtype(column) in _FLAT_CELLS:
                    column = column.map(str)
                elif len(column) > MAX_NESTED_CELLS:
                    self.left_out.add(f"over {MAX_NESTED_CELLS:,} nested")
                    continue
                else:
                    texts, *numbers = zip(
                        *(self.apart(cell, depth) for cell in column), strict=True
                    )
                    column = pd.Series(texts)
                    nested.append(np.array(numbers))
            keys = keys * 31 + pd.util.hash_pandas_object(column, index=False).to_numpy()
        self.note(int(keys.sum()))
        for values in floats:
            self.numbers(values, keys % 7 - 3.0)
        for one, other in () if keys.any() else pairwise(floats):  # Nothing else ties them by row.
            with np.errstate(all="ignore"):
                self.numbers((one * other).astype(min(one.dtype, other.dtype)), keys * 0.0)
        for values, scales in nested:
            self.parts.append((float(values @ (keys % 7 + 1.0)), 7 * float(scales.sum())))

    def array(self, array: np.ndarray, depth: int) -> None:
        self.note(array.shape)
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag])
        if array.dtype.kind in "fiub":
            self.numbers(array)
        elif array.dtype == object and array.ndim:
            self.add(array.tolist(), depth + 1)
        else:
            self.note(array.tolist())

    def _add(self, value: Any, depth: int) -> bool:
        """Returns whether the value is of a kind that can be compared."""
        if isinstance(value, pd.Series | pd.DataFrame):
            self.frame(pd.DataFrame(value), depth)
        elif isinstance(value, np.ndarray | np.number | numbers.Complex):
            self.array(np.asarray(value), depth)
        elif isinstance(value, decimal.Decimal):
            self.note(value.as_integer_ratio() if value.is_finite() else str(value))
        elif isinstance(value, _PLAIN + _KNOWN_BY_TEXT):
            self.note(value)
        elif isinstance(value, Mapping) and value and all(map(_is_address, value)):
            self.note("replies by worker")  # From client.run: every cluster has other workers.
        elif isinstance(value, Mapping):
            for key in sorted(value, key=str):
                self.note(key) if isinstance(key, str | int) else self.add(key, depth + 1)
                self.add(value[key], depth + 1)
        elif isinstance(value, list | tuple):
            self.note(len(value))
            for each in value:
                self.add(each, depth + 1)
        elif isinstance(value, Set):
            members = sorted(self.apart(each, depth) for each in value)
            self.note([text for text, *_ in members])
            self.parts += [(number, scale) for _, number, scale in members]
        else:
            return False
        return True

    def add(self, value: Any, depth: int = 0) -> None:
        """Whatever the value does when it is looked at, this raises nothing."""
        try:
            compared = depth < MAX_DEPTH and self._add(_plainer(value), depth)
        except Exception:
            compared = False
        if not compared:  # The text of an arbitrary object may hold its address.
            self.note(type(value).__name__)
            self.left_out.add(type(value).__name__)


def summarise(result: Any) -> Answer:
    summary = _Summary()
    summary.add(result)
    folded = np.zeros((min(len(summary.parts), MAX_PARTS), 2))
    if summary.parts:
        np.add.at(folded, np.arange(len(summary.parts)) % MAX_PARTS, summary.parts)
    values, scales = folded.T.tolist()
    return Answer(
        shape=summary.exact.hexdigest()[:16],
        numbers=tuple(values),
        scales=tuple(scales),
        method=METHOD,
        not_compared=tuple(sorted(summary.left_out))[:10],
    )
