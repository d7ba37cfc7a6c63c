"""What a trial costs to analyse follows its events, not its duration."""

import pytest

from benchmarks.speed.growth import long_trace
from gpuscale.analysis.account import account
from gpuscale.core import thinning


def test_samples_are_thinned_and_the_account_stays(monkeypatch):
    trace = long_trace(120, 8, 120)
    assert thinning.thinned(trace) is trace
    whole = account(trace).causes
    monkeypatch.setattr(thinning, "MOST_SAMPLES", 2000)
    monkeypatch.setattr(thinning, "MOST_TICKS", 500)
    for each in (trace, long_trace(1200, 8, 1200)):
        thin = thinning.thinned(each)
        assert 1000 < len(thin["samples"]) + len(thin["load"]) < 4000
    assert account(trace).causes == pytest.approx(whole, abs=1e-3)
