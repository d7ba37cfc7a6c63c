from importlib.util import find_spec

import pytest


@pytest.fixture(autouse=True)
def needs_rapids():
    if not all(map(find_spec, ("dask_cuda", "dask_cudf", "cupy", "distributed_ucxx"))):
        pytest.skip("needs the cu12 or cu13 extra")
