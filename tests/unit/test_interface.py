"""The Python interface: its types and docstrings."""

import inspect
import pickle
from importlib import resources

import pytest

import gpuscale
from gpuscale.api.results import FromRecord
from gpuscale.report.results import Explanation, Report
from gpuscale.studies.live.results import LiveState
from tests.helpers import STORED_RUN


def test_results_have_types_of_their_own():
    results = {
        gpuscale.Prediction: gpuscale.predict(STORED_RUN, 4),
        gpuscale.Comparison: gpuscale.compare(STORED_RUN, STORED_RUN),
        gpuscale.CostPlan: gpuscale.plan(STORED_RUN),
    }
    for kind, result in results.items():
        assert type(result) is kind and isinstance(result, gpuscale.Result)
        assert set(result.to_dict()) <= set(dir(result)) and str(result) == repr(result)
        assert pickle.loads(pickle.dumps(result)).render("json") == result.render("json")
    assert resources.files("gpuscale").joinpath("py.typed").is_file()


@pytest.mark.parametrize(
    ("kind", "record"),
    [(gpuscale.Run, Report), (gpuscale.Recording, Explanation), (gpuscale.Live, LiveState)],
)
def test_a_result_whose_record_comes_later_declares_its_attributes_alike(kind, record):
    expected = {name: field.annotation for name, field in record.model_fields.items()}
    for name, member in inspect.getmembers(record, lambda each: isinstance(each, property)):
        if not name.startswith(("_", "model_")):
            expected[name] = member.fget.__annotations__["return"]
    assert inspect.get_annotations(kind).items() >= expected.items()
    assert all(isinstance(vars(kind)[name], FromRecord) for name in expected)


@pytest.mark.parametrize("name", gpuscale.__all__)
def test_every_public_name_has_a_docstring(name):
    value = getattr(gpuscale, name)
    members = vars(value).items() if inspect.isclass(value) else ()
    assert value.__doc__
    assert [key for key, member in members if key[0] != "_" and not member.__doc__] == []
