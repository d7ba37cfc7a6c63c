import pytest

from gpuscale.studies.layout.study import cache_states


@pytest.mark.parametrize(
    ("source", "storage", "states", "found"),
    [
        ("/rows", None, ["cold", "warm"], []),
        ("s3://bucket/rows", None, ["cold", "warm"], ["local_copies"]),
        ("s3://bucket/rows", "s3://bucket/copies", ["warm"], ["no_cold_runs"]),
    ],
)
def test_only_local_copies_are_timed_cold(source, storage, states, found):
    caches, findings = cache_states(source, storage)
    assert (caches, [finding.code for finding in findings]) == (states, found)
