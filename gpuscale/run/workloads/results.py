"""Computes what a job returns."""

from collections.abc import Iterator, Mapping
from typing import Any

import dask
from dask.base import unpack_collections
from distributed import Future


def _has_futures(value: Any) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        return any(map(_has_futures, value))
    return isinstance(value, Future)


def finish(client: Any, returned: Any) -> Any:
    """The values of the collections and futures anywhere in a job's return value."""
    if isinstance(returned, Iterator):
        returned = list(returned)
    if _has_futures(returned):
        returned = client.gather(returned)
    if unpack_collections(returned)[0]:
        (returned,) = dask.compute(returned, scheduler=client)
    return returned
