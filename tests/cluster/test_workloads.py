"""One contract for every built-in workload."""

from types import SimpleNamespace

import dask
import numpy as np
import pytest

from gpuscale.capture.recording.job_facts import answer_returned
from gpuscale.run.snapshots.files import paths_of
from gpuscale.run.snapshots.generate import make
from gpuscale.run.store.runs import open_run
from gpuscale.run.workloads.catalogue import BUILTINS
from gpuscale.run.workloads.jobs import find_job, load_job
from gpuscale.run.workloads.source import Source
from tests.answers import same
from tests.references import QUERIES, RECIPES, assert_right

READINGS = ({"files_per_partition": 3}, {"partition_size": 10_000})


@pytest.fixture
def datasets(tmp_path):
    for shape, recipe in RECIPES.items():
        (tmp_path / f"{shape}.yaml").write_text(recipe.model_dump_json())
    return [f"{shape}.yaml" for shape in RECIPES]


@pytest.mark.dask
@pytest.mark.parametrize(
    ("name", "params"),
    [(name, {}) for name in BUILTINS]
    + [(name, params) for name in QUERIES for params in READINGS]
    + [("groupby", {"split_out": 3})],
)
def test_the_answer_matches_an_independent_reference(name, params):
    recipe = RECIPES[BUILTINS[name].shape]
    paths = tuple(paths_of(make(recipe)))
    with dask.config.set(scheduler="sync"):
        result = load_job(find_job(name))(Source(paths, "cpu", recipe), **params)
    assert_right(name, result, paths, recipe)


def graph_size(run, trial):
    """Not the number of executions: P2P reschedules a task that lands on the wrong worker."""
    return open_run(run.path).trace(trial).finished.sum()


@pytest.mark.slow
def test_each_reads_its_snapshot_and_gives_one_answer_at_every_size(sweep, datasets):
    run = sweep(workload=list(BUILTINS), dataset=datasets, workers=[1, 3], page_cache="cold")
    assert [(p.status, p.reason) for s in run.series for p in s.points] == [("ok", None)] * 16
    for series in run.series:
        assert len({graph_size(run, point.trial) for point in series.points}) == 1
    assert "Page cache: cold" in " ".join(run.render(details=True).split())


@pytest.mark.slow
@pytest.mark.dask
def test_a_sort_finds_its_divisions_anew_in_each_trial(sweep, datasets):
    run = sweep(workload="sort", dataset=datasets[0], workers=2, repeats=2)
    assert graph_size(run, 0) == graph_size(run, 1)
    assert open_run(run.path).trace(0).shuffled_bytes > 0


@pytest.mark.slow
def test_weak_scaling_grows_data_and_partitions(sweep, datasets):
    run = sweep(workload=["scan", "matmul"], dataset=datasets[:2], scaling="weak")
    for series in run.series:
        one, two = series.points
        assert (two.data.rows, two.data.files) == (2 * one.data.rows, 2 * one.data.files)
        assert two.lost_seconds == pytest.approx(two.seconds - one.seconds)


class Tensor:
    """As PyTorch's: it has no `get`, and refuses its interface while it needs gradients."""

    is_cuda, dtype = True, "torch.float32"

    @property
    def __cuda_array_interface__(self):
        raise RuntimeError("Can't get __cuda_array_interface__ on Variable that requires grad.")

    def detach(self):
        return SimpleNamespace(
            cpu=lambda: SimpleNamespace(dtype=self.dtype, numpy=lambda: np.ones(3))
        )


class NumbaArray:
    __cuda_array_interface__ = None

    def copy_to_host(self):
        return np.ones(3)


@pytest.mark.parametrize("value", [Tensor(), NumbaArray()])
def test_an_answer_on_the_device_need_not_be_cupys(value):
    assert same(answer_returned(value), answer_returned(np.ones(3)))
