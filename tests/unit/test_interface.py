"""The Python interface: its types and docstrings."""

import inspect
from importlib import resources

import pytest

import gpuscale
from tests.helpers import STORED_RUN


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
