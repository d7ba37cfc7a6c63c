"""The right answer of each built-in workload, from DuckDB and plain NumPy."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from gpuscale.core.snapshot import Recipe

RECIPES = {
    "table": Recipe(rows=4000, files=4, row_groups=2, keys=20, skew=0.5),
    "square": Recipe(kind="matrix", rows=64, columns=64, files=4),
    "tall": Recipe(kind="matrix", rows=400, columns=6, files=4),
}
QUERIES = {
    "scan": "select count(*) as rows, sum(id + key + ref + x + y) as sum from t",
    "groupby": "select key, sum(x) as x, avg(y) as y from t group by key order by key",
    "join": "select count(*) as rows, sum(a.x * b.y) as sum from t a join t b on a.ref = b.id",
    "sort": "select count(*) as rows, sum(y * r) / count(*) as checksum "
    "from (select y, row_number() over (order by x) - 1 as r from t)",
}


def _trained(matrix):
    weights = np.zeros(matrix.shape[1])
    for _ in range(10):
        errors = [(1 + np.tanh(row @ weights / 2)) / 2 - (sum(row) > 0) for row in matrix]
        weights -= np.mean([e * row for e, row in zip(errors, matrix, strict=True)], axis=0)
    return weights


def assert_right(name, result, paths, recipe):
    rows = pq.read_table(list(paths))
    if name in QUERIES:
        import duckdb

        expected = duckdb.connect().register("t", rows).sql(QUERIES[name]).df()
        if name == "groupby":
            pd.testing.assert_frame_equal(result.sort_index(), expected.set_index("key"))
        else:
            assert result == pytest.approx(expected.iloc[0].to_dict(), rel=1e-9)
        return
    matrix = rows["value"].to_numpy().reshape(-1, recipe.columns)
    expected = {
        "matmul": lambda: matrix.sum(axis=0) @ matrix,
        "transpose-sum": lambda: matrix.sum(axis=0) + matrix.sum(axis=1),
        "svd": lambda: np.sqrt(np.linalg.eigvalsh(matrix.T @ matrix))[::-1],
        "train": lambda: _trained(matrix),
    }[name]()
    np.testing.assert_allclose(result, expected, rtol=1e-8, atol=1e-10)
