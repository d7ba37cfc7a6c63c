"""Whether two results count as the same."""

import numpy as np
import pandas as pd
import pytest

from gpuscale.analysis.report.answers import same_answer
from gpuscale.workloads.answers import summarise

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
