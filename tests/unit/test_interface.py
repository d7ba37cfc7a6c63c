"""The Python interface: its types, and the import paths of earlier releases."""

import inspect
from importlib import import_module, resources

import pytest

import gpuscale
from tests.helpers import FIXTURES, STORED_RUN

NO_EQUIVALENT = {
    "gpuscale.analysis.account": {"PASSED_ON"},
    "gpuscale.analysis.slots": {"SlotReader"},
    "gpuscale.analysis.stages": {"stages"},
    "gpuscale.experiments.gauging": {"gauge_links", "gauge_worker"},
    "gpuscale.experiments.live_bench": {"show", "resize"},
    "gpuscale.onsite.cuda": {"is_gpu_worker"},
    "gpuscale.preflight.devices": {"gpu_of"},
    "gpuscale.render.diagnosis_view": {"workers_kind"},
    "gpuscale.workloads.jobs": {"user_traceback"},
}
"""Internal helpers whose work is now divided differently."""


def test_every_released_module_imports_with_its_names():
    missing = {}
    for line in (FIXTURES / "names-0.1.0.txt").read_text().splitlines():
        path, _, names = line.partition(":")
        module = import_module(path)
        if gone := {name for name in names.split() if not hasattr(module, name)}:
            missing[path] = gone
    assert missing == NO_EQUIVALENT


def test_a_program_written_against_the_old_paths_runs():
    from gpuscale.analysis.advice import Knobs
    from gpuscale.analysis.explain import explain
    from gpuscale.analysis.measured import measure

    from gpuscale.analysis import compare
    from gpuscale.analysis.report import build_report
    from gpuscale.store.runs import open_run

    run = open_run(STORED_RUN)
    assert build_report(run).series[0].points[-1].verdict == "scheduling"
    assert explain(run.trace(measure(run, 0)[-1].trial), Knobs()).advice.cause == "straggler"
    assert compare.compare(run, run).passed
    with pytest.raises(ModuleNotFoundError):
        import_module("gpuscale.onsite.nothing")


def test_results_have_types_of_their_own():
    results = {
        gpuscale.Prediction: gpuscale.predict(STORED_RUN, 4),
        gpuscale.Comparison: gpuscale.compare(STORED_RUN, STORED_RUN),
        gpuscale.CostPlan: gpuscale.plan(STORED_RUN),
    }
    for kind, result in results.items():
        assert type(result) is kind and isinstance(result, gpuscale.Result)
        assert set(result.to_dict()) - {"warnings"} <= set(dir(result))
    assert resources.files("gpuscale").joinpath("py.typed").is_file()


@pytest.mark.parametrize("name", gpuscale.__all__)
def test_every_public_name_has_a_docstring(name):
    value = getattr(gpuscale, name)
    members = vars(value).items() if inspect.isclass(value) else ()
    assert value.__doc__
    assert [key for key, member in members if key[0] != "_" and not member.__doc__] == []
