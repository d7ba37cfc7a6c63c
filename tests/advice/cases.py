"""Registers jobs as they are and as a remedy would have them, and makes their data.

A case yields pairs of results, before and after. Its phrases must be in the row's advice, so that
a change to the advice also fails here until the case follows it.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import xarray as xr


class Case(NamedTuple):
    codes: list[str]
    phrases: tuple[str, ...]
    keeps: bool
    pairs: Callable


CASES: list[Case] = []


def _registering(codes, phrases, kept):
    def register(pairs):
        CASES.append(Case(codes.split(), phrases, kept, pairs))
        return pairs

    return register


def keeps(codes, *phrases):
    """Every pair must be equal."""
    return _registering(codes, phrases, True)


def changes(codes, *phrases):
    """Every pair must differ. The phrases are from what the row says of the answer."""
    return _registering(codes, phrases, False)


def rows(count=48):
    """Unsorted keys with ties, and missing values in text and numbers."""
    n = np.arange(count)
    return pd.DataFrame(
        {
            "key": n * 7 % 11,
            "name": pd.array([["b", None, "a", "c", "a"][each] for each in n % 5], "string"),
            "x": np.where(n % 7 == 3, np.nan, n * 5 % 13),
            "id": n * 17 % count,
        }
    )


def table(partitions=4):
    return dd.from_pandas(rows(), npartitions=partitions)


def values():
    found = (np.arange(96.0) * 5 % 13).reshape(12, 8)
    found[::5, ::3] = np.nan
    return found


def array(chunks=(3, 4)):
    return da.from_array(values(), chunks=chunks)


def field(chunks=(3, 4)):
    return xr.DataArray(array(chunks), dims=("day", "cell"))


def files(kind, count=12, frame=None, **options):
    """The rows, dealt out in order to so many files. Returns their paths."""
    folder, frame = (
        Path(f"{kind}-{len(list(Path().iterdir()))}"),
        rows() if frame is None else frame,
    )
    folder.mkdir()
    paths = [str(folder / f"{n:02}.{kind}") for n in range(count)]
    for path, part in zip(paths, np.array_split(np.arange(len(frame)), count), strict=True):
        getattr(frame.iloc[part], f"to_{kind}")(path, **options)
    return paths


def read(frame):
    """Its rows in order, without the default index, which each partition begins again."""
    return frame.compute().reset_index(drop=True)


def unordered(frame):
    frame = frame.compute().reset_index(drop=True)
    return frame.sort_values(list(frame.columns)).reset_index(drop=True)
