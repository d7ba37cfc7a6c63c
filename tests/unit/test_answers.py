"""Whether two results count as the same."""

import dataclasses
import datetime
import decimal
import time
import types

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xarray

from gpuscale.report.answers import same_answer
from gpuscale.run.workloads.answers import summarise

FRAME = pd.DataFrame({"k": ["a", "b", "c"], "v": [1.0, 2.0, np.nan]})


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (FRAME, FRAME[::-1].reset_index(drop=True), True),
        (FRAME, FRAME.assign(v=[2.0, 1.0, np.nan]), False),
        (FRAME, FRAME.assign(k=["a", "b", "d"]), False),
        ({"x": 1.0}, {"x": 1 + 1e-12}, True),
        ({"x": 1.0}, {"x": 1.001}, False),
        (np.arange(4.0), np.arange(4.0)[::-1], False),
        ([object(), 10**400], [object(), 10**400], True),
    ],
)
def test_answers_are_compared_within_float_tolerance(one, other, same):
    assert same_answer(summarise(one), summarise(other)) == same


@dataclasses.dataclass
class Fit:
    slope: float
    seconds: float = dataclasses.field(default_factory=time.perf_counter, compare=False)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: pd.Timestamp(2020, 1, n),
        lambda n: datetime.timedelta(n),
        lambda n: np.datetime64(n, "D"),
        lambda n: decimal.Decimal(n) / 3,
        lambda n: complex(1, n),
        lambda n: 10**17 + n,
        lambda n: np.bool_(n == 1),
        lambda n: [np.inf, np.nan][n - 1],
        lambda n: pd.Index(["a", str(n)]),
        lambda n: pd.MultiIndex.from_tuples([("a", n)]),
        lambda n: pd.Categorical([n]),
        lambda n: pd.Series([1.0], index=[f"label {n}"]),
        lambda n: pd.DataFrame({"v": pd.array([[1, n], [3]], pd.ArrowDtype(pa.list_(pa.int64())))}),
        lambda n: pd.DataFrame({"v": [np.arange(2000.0) + (np.arange(2000) == 900) * n, None]}),
        lambda n: pd.DataFrame({"v": [{"a": n}], "z": [1j]}),
        lambda n: pd.DataFrame({"price": [1.0, 2.0], "count": [[3.0, 4.0], [4.0, 3.0]][n - 1]}),
        lambda n: Fit(n),
        lambda n: types.SimpleNamespace(n=n),
        lambda n: pa.table({"v": [n]}),
        lambda n: pa.chunked_array([[n]]),
        lambda n: pa.scalar(n),
        lambda n: {frozenset({n, "a"})},
        lambda n: np.ma.masked_equal([1, 2], n),
        lambda n: np.array([(n, 0.5)], "i4,f8"),
        lambda n: scipy.sparse.eye(3, k=n),
        lambda n: xarray.Dataset({"t": (("x", "y", "z"), np.full((1, 1, 2), n))}),
    ],
)
def test_every_ordinary_type_is_compared(make):
    one, again, other = (summarise(make(n)) for n in (1, 1, 2))
    assert same_answer(one, again) and not same_answer(one, other) and not one.not_compared


def test_what_cannot_be_compared_is_said_and_raises_nothing():
    class Hostile:
        def __getattr__(self, name):
            raise RuntimeError

    (loop := []).append(loop)
    answer = summarise([Hostile(), pd.Series([object()]), loop, 1])
    assert answer.not_compared == ("Hostile", "list", "object") and answer.numbers
