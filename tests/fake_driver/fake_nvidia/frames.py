"""cuDF's frames, computed by pandas.

They are not pandas objects, so Dask dispatches to dask-cudf. Only what the installed cuDF has is
there, and calls must fit its signatures. `cudf.read_parquet` and cuDF's serialisers are the real
ones, down to the decoding and the device buffer.
"""

import inspect
import pickle
from types import SimpleNamespace

import cudf
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from cudf.core.abc import Serializable

from . import arrays, device
from .memory import DeviceBuffer, allocate

_OPERATORS = "add sub mul truediv floordiv mod pow and or eq ne lt le gt ge neg invert setitem"
OPERATORS = {f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r")}
PANDAS_ATTRIBUTES = ("columns", "dtypes")
"""cuDF gives these as pandas objects too."""


def _unwrap(value):
    if isinstance(value, Proxy):
        return value._pandas
    if isinstance(value, arrays.ndarray):
        return value._host
    if type(value) is dict:
        return {key: _unwrap(each) for key, each in value.items()}
    return type(value)(map(_unwrap, value)) if type(value) in (list, tuple) else value


def wrap(value):
    for kind in (DataFrame, Series, RangeIndex, MultiIndex, Index, GroupBy, Indexer):
        if isinstance(value, kind._twin):
            proxy = object.__new__(kind)
            vars(proxy)["_pandas"] = value
            allocate(proxy, 8 * value.size if isinstance(proxy, Frame) else 0)
            return proxy
    return arrays.on_device(value) if isinstance(value, np.ndarray) else value


def _method(name, real):
    def call(self, *arguments, **options):
        if inspect.isfunction(real):
            inspect.signature(real).bind(self, *arguments, **options)
        if any(isinstance(each, pd.DataFrame) for each in arguments):
            raise TypeError(f"cuDF's {name} does not take a pandas frame")
        return wrap(getattr(self._pandas, name)(*_unwrap(arguments), **_unwrap(options)))

    return call


def _attribute(name):
    def get(self):
        value = getattr(self._pandas, name)
        return value if name in PANDAS_ATTRIBUTES else wrap(value)

    return property(get, lambda self, value: setattr(self._pandas, name, _unwrap(value)))


class Proxy:
    def __init_subclass__(cls, real=None, twin=None):
        """Takes each public member, and each operator, that both cuDF's class and pandas' have."""
        super().__init_subclass__()
        if real is None:
            return
        cls._twin, cls.__module__ = twin, "cudf"
        for name in set(dir(real)) & set(dir(twin)):
            if name.startswith("_") and name not in OPERATORS:
                continue
            if not any(name in vars(each) for each in cls.__mro__[:-1]):
                member = inspect.getattr_static(real, name)
                is_method = inspect.isfunction(getattr(twin, name, None))
                setattr(cls, name, _method(name, member) if is_method else _attribute(name))

    def __init__(self, *arguments, **options):
        vars(self).update(vars(wrap(self._twin(*_unwrap(arguments), **_unwrap(options)))))

    def __getitem__(self, key):
        return wrap(self._pandas[_unwrap(key)])


class Frame(Proxy, Serializable):
    _constructor = property(type)
    _constructor_sliced = property(lambda self: Series)

    def __len__(self):
        return len(self._pandas)

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a host NumPy array via __array__ is not allowed")

    def __dask_tokenize__(self):
        from dask.tokenize import tokenize

        return type(self).__name__, tokenize(self._pandas)

    def to_pandas(self, nullable=False):
        device.copy(8 * self._pandas.size)
        return self._pandas.copy()

    def to_cupy(self):
        return wrap(self._pandas.to_numpy())

    def to_arrow(self, preserve_index=None):
        if isinstance(self, DataFrame):
            return pa.Table.from_pandas(self.to_pandas(), preserve_index=preserve_index)
        return pa.array(self.to_pandas())

    def hash_values(self):
        return wrap(pd.util.hash_pandas_object(self._pandas, index=False).astype("uint32"))

    def scatter_by_map(self, map_index, map_size, keep_index=True):
        parts = (self._pandas[np.asarray(_unwrap(map_index)) == i] for i in range(map_size))
        return [wrap(part if keep_index else part.reset_index(drop=True)) for part in parts]

    def serialize(self):
        return {}, [Buffer(np.frombuffer(pickle.dumps(self._pandas), "u1"))]

    @classmethod
    def deserialize(cls, header, frames):
        return wrap(pickle.loads(frames[0]._host))


class Buffer:
    __cuda_array_interface__ = DeviceBuffer.__cuda_array_interface__

    def __init__(self, host):
        self._host, self.nbytes = host, host.nbytes

    def memoryview(self):
        device.copy(self.nbytes)
        return memoryview(self._host)


def as_buffer(data):
    if hasattr(data, "__cuda_array_interface__"):
        return Buffer(data._host)
    device.copy(data.nbytes, device.TO_DEVICE)
    return Buffer(np.frombuffer(data, "u1"))


class DataFrame(Frame, real=cudf.DataFrame, twin=pd.DataFrame):
    _column_names = property(lambda self: tuple(self._pandas.columns))
    _index = property(lambda self: self.index)

    @property
    def _data(self):
        columns = [
            SimpleNamespace(dtype=dtype, memory_usage=8 * len(self)) for dtype in self.dtypes
        ]
        return SimpleNamespace(
            columns=columns, items=lambda: zip(self.columns, columns, strict=True)
        )

    @classmethod
    def _from_data(cls, data, index):
        return cls(data, index=index)

    @classmethod
    def from_arrow(cls, table):
        return from_pandas(table.to_pandas())

    def __getattr__(self, name):
        if name.startswith("_") or name not in self.columns:
            raise AttributeError(f"DataFrame object has no attribute {name}")
        return self[name]


class Series(Frame, real=cudf.Series, twin=pd.Series):
    _column = property(lambda self: self._pandas)

    @classmethod
    def _from_column(cls, column, name=None, index=None):
        return cls(column, name=name, index=index)


class Index(Frame, real=cudf.Index, twin=pd.Index):
    pass


class RangeIndex(Index, real=cudf.RangeIndex, twin=pd.RangeIndex):
    pass


class MultiIndex(Index, real=cudf.MultiIndex, twin=pd.MultiIndex):
    pass


class GroupBy(Proxy, real=cudf.core.groupby.GroupBy, twin=pd.core.groupby.GroupBy):
    pass


class Indexer(Proxy):
    _twin = pd.core.indexing._LocationIndexer

    def __setitem__(self, key, value):
        self._pandas[_unwrap(key)] = _unwrap(value)


def from_pandas(value, nan_as_null=None):
    device.copy(8 * value.size, device.TO_DEVICE)
    return wrap(value.copy())


def concat(objects, axis=0, ignore_index=False):
    if not all(isinstance(each, Frame) for each in objects):
        raise TypeError("can only concatenate objects which are instances of cuDF's types")
    return wrap(pd.concat(_unwrap(list(objects)), axis=axis, ignore_index=ignore_index))


def decode(paths, engine, columns=None, row_groups=None, **options):
    def read(path, groups):
        with pq.ParquetFile(path) as file:
            return file.read_row_groups(groups or range(file.num_row_groups), columns)

    tables = list(map(read, paths, row_groups or [None] * len(paths)))
    return wrap(pa.concat_tables(tables).to_pandas())


def patch_cudf(module):
    for each in (DataFrame, Series, Index, RangeIndex, MultiIndex, from_pandas, concat):
        setattr(module, each.__name__, each)
    module.BaseIndex = Index  # What dask-cudf dispatches on in RAPIDS 25.04.
    module.io.parquet._parquet_to_frame = decode
    module.core.column.as_column = lambda values, dtype=None: np.asarray(values, dtype)
    module.core.buffer.Buffer, module.core.buffer.as_buffer = Buffer, as_buffer
