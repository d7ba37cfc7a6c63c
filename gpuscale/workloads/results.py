"""Computes what a job returns, and sums up its answer."""

import hashlib
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.base import unpack_collections
from distributed import Future

from gpuscale.model.run import Answer
from gpuscale.workloads.source import to_host

MAX_PARTS = 200
TOLERANCES = {2: 1e-2, 4: 1e-4}
"""Relative, by the size of a float in bytes; for larger ones it is 1e-8."""


def _has_futures(value: Any) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        return any(map(_has_futures, value))
    return isinstance(value, Future)


def _is_address(key: object) -> bool:
    return isinstance(key, str) and key.startswith(("tcp://", "tls://", "ucx://", "ucxx://"))


def finish(client: Any, returned: Any) -> Any:
    """The values of the collections and futures anywhere in a job's return value."""
    if isinstance(returned, Iterator):
        returned = list(returned)
    if _has_futures(returned):
        returned = client.gather(returned)
    if unpack_collections(returned)[0]:
        (returned,) = dask.compute(returned, scheduler=client)
    return returned


class _Summary:
    def __init__(self) -> None:
        self.exact = hashlib.sha256()
        self.parts: list[tuple[float, float]] = []

    def note(self, value: object) -> None:
        self.exact.update(repr(value).encode(errors="replace"))

    def numbers(self, values: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Two sums, one weighted by place, each good to a share of the sum of magnitudes."""
        tolerance = TOLERANCES.get(values.itemsize, 1e-8) if values.dtype.kind == "f" else 1e-12
        values = values.astype("float64").ravel()
        finite = np.isfinite(values)
        self.note(int((~finite).sum()))
        weights = np.arange(len(values)) % 7 - 3.0 if weights is None else weights
        values, weights = np.clip(values[finite], -1e150, 1e150), weights[finite]
        scale = tolerance * float(np.abs(values).sum())
        self.parts += [(float(values.sum()), scale), (float((values * weights).sum()), 3 * scale)]

    def frame(self, frame: pd.DataFrame) -> None:
        """Row order and an unnamed index are ignored: Dask promises neither."""
        if any(name is not None for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self.note((len(frame), [str(name) for name in frame.columns]))
        floats = np.array(
            [getattr(dtype, "kind", "O") == "f" for dtype in frame.dtypes], dtype=bool
        )
        keys = np.zeros(len(frame), dtype="uint64")
        for _, column in frame.loc[:, ~floats].items():
            hashable = column.map(str) if column.dtype == object else column
            keys = keys * 31 + pd.util.hash_pandas_object(hashable, index=False).to_numpy()
        self.note(int(keys.sum()))
        for _, column in frame.loc[:, floats].items():
            dtype = f"f{getattr(column.dtype, 'itemsize', 8)}"
            self.numbers(column.to_numpy(dtype, na_value=np.nan), keys % 7 - 3.0)

    def add(self, value: Any, depth: int = 0) -> None:
        value = to_host(value)
        if isinstance(value, pd.Series | pd.DataFrame):
            self.frame(pd.DataFrame(value))
        elif isinstance(value, np.ndarray | np.number | numbers.Real):
            array = np.asarray(value)
            self.note(array.shape)
            if array.dtype.kind == "c":
                array = np.stack([array.real, array.imag])
            if array.dtype.kind in "fiub":
                self.numbers(array)
            else:
                self.note(array.tolist())
        elif isinstance(value, Mapping) and value and all(map(_is_address, value)):
            self.note("replies by worker")  # From client.run: every cluster has other workers.
        elif isinstance(value, Mapping) and depth < 20:
            for key in sorted(value, key=str):
                self.note(key)
                self.add(value[key], depth + 1)
        elif isinstance(value, list | tuple) and depth < 20:
            self.note(len(value))
            for each in value:
                self.add(each, depth + 1)
        elif isinstance(value, set | frozenset):
            self.note(sorted(map(str, value)))
        else:  # The text of an arbitrary object may hold its address.
            self.note(value if isinstance(value, str | bytes | None) else type(value).__name__)


def summarise(result: Any) -> Answer:
    summary = _Summary()
    summary.add(result)
    folded = np.zeros((min(len(summary.parts), MAX_PARTS), 2))
    if summary.parts:
        np.add.at(folded, np.arange(len(summary.parts)) % MAX_PARTS, summary.parts)
    values, scales = folded.T.tolist()
    return Answer(shape=summary.exact.hexdigest()[:16], numbers=tuple(values), scales=tuple(scales))
