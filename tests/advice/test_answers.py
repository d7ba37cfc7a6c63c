"""Advice is carried out, and what it does to the answer is what its row says."""

import inspect
import re
from dataclasses import replace

import dask
import numpy as np
import pandas as pd
import pytest

from gpuscale.remedies.answers import NO_EDIT, changes_answer, spelled_out
from gpuscale.remedies.backends import NUMPY, PANDAS
from gpuscale.remedies.order import Tier
from gpuscale.remedies.table import table
from tests.advice import arrays, calls, frames, futures  # noqa: F401
from tests.advice.cases import CASES
from tests.remedy_rows import variants

STORAGE_OR_CLUSTER = {
    "allocate_from_a_pool",
    "avoid_the_file_lock",
    "start_with_ucx",
    "store_coordinates_whole",
}
"""Besides settings and machines, the remedies that leave the job's own code alone."""


@pytest.fixture(scope="module")
def client():
    from distributed import Client

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    options |= {"set_as_default": False}
    with (
        dask.config.set({"distributed.scheduler.active-memory-manager.interval": "20ms"}),
        Client(n_workers=2, threads_per_worker=1, processes=False, **options) as running,
    ):
        yield running


def same(a, b):
    """Values, order, labels and types. Sums may round differently."""
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    try:
        if isinstance(a, pd.DataFrame):
            pd.testing.assert_frame_equal(a, b, rtol=1e-12, atol=0)
        elif isinstance(a, pd.Series):
            pd.testing.assert_series_equal(a, b, rtol=1e-12, atol=0)
        elif isinstance(a, np.ndarray | float):
            np.testing.assert_allclose(a, b, rtol=1e-12)
            return np.shape(a) == np.shape(b)
        else:
            return a == b
    except AssertionError:
        return False
    return True


@pytest.mark.dask
@pytest.mark.filterwarnings("ignore:Insufficient elements")
@pytest.mark.parametrize(
    ("pairs", "keeps"),
    dict.fromkeys((case.pairs, case.keeps) for case in CASES),
    ids=lambda each: getattr(each, "__name__", "keeps" if each else "changes"),
)
def test_carried_out(pairs, keeps, request):
    fixtures = map(request.getfixturevalue, inspect.signature(pairs).parameters)
    with dask.config.set(scheduler="sync"):
        results = list(pairs(*fixtures))
    assert results
    for before, after in results:
        assert same(before, after) == keeps, (before, after)


def said(text):
    whole, words = " ".join(each for _, each in variants(text)), PANDAS.words | NUMPY.words
    return re.sub(r"\{(\w+)\}", lambda found: words.get(found[1], found[0]), whole)


def test_each_case_does_what_its_rows_say():
    for case in CASES:
        for row in map(table().__getitem__, case.codes):
            text = said(row.advice if case.keeps else spelled_out(row.answer))
            assert [each for each in case.phrases if each not in text] == [], row.code


def untested(rows):
    tested = {code for case in CASES if case.keeps for code in case.codes}
    for row in rows:
        leaves = {text for _, text in variants(row.answer)}
        if NO_EDIT in leaves:
            if not (row.setting or row.tier == Tier.MACHINE or row.code in STORAGE_OR_CLUSTER):
                yield row.code
        elif False in changes_answer(row.answer) and row.code not in tested:
            yield row.code


def test_a_row_that_changes_code_is_carried_out_or_says_what_it_changes():
    assert list(untested(table().values())) == []


@pytest.mark.parametrize(
    "answer", ["same", "no edit", "other partitions", {"in_rows": "Rows are lost."}]
)
def test_a_row_with_neither_is_caught(answer):
    row = table()["load_once_for_each_worker"]
    assert list(untested([row, replace(row, answer=answer)])) == [row.code]
