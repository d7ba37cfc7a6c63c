"""dask-cudf's real Parquet planner, under the built-in workloads."""

import json
import sys

import pytest

from gpuscale.run.snapshots.files import paths_of
from gpuscale.run.snapshots.generate import make
from tests.helpers import ROOT, execute, fake_driver_environment
from tests.references import RECIPES

pytestmark = [pytest.mark.rapids, pytest.mark.slow]
SCRIPT = """
import json, sys
import dask, dask.dataframe as dd
from gpuscale.capture.probes.resets import forget_plans
from gpuscale.run.workloads.frames import read
from gpuscale.run.workloads.source import Source

paths, seen = tuple(sys.argv[1:]), {}
for device, backend in (("cpu", "pandas"), ("gpu", "cudf")):
    with dask.config.set({"dataframe.backend": backend, "scheduler": "sync"}):
        frames = [read(Source(paths, device), None, size, 1) for size in (None, 10_000, "1GB")]
        seen[device] = [frame.map_partitions(len).compute().values.tolist() for frame in frames]

from dask_cudf.io.parquet import CudfReadParquetFSSpec, read_parquet
read_parquet(list(paths)).x.sum().optimize()
seen["cached"] = [len(CudfReadParquetFSSpec._STATS_CACHE)]
forget_plans()
seen["cached"].append(len(CudfReadParquetFSSpec._STATS_CACHE))
print(json.dumps(seen))
"""


def test_partitions_are_those_of_pandas_and_no_footer_outlives_a_trial():
    paths = paths_of(make(RECIPES["table"]))
    result = execute(
        [sys.executable, "-c", SCRIPT, *paths], env=fake_driver_environment(), cwd=ROOT
    )
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout)
    assert seen["gpu"] == seen["cpu"] == [[1000] * 4, [500] * 8, [1000] * 4]
    assert seen["cached"] == [1, 0]
