"""A link's rate, wherever one is typed."""

import pytest

from gpuscale.core.errors import InputError
from gpuscale.core.spec import as_rate
from tests.helpers import STORED_RUN


@pytest.mark.parametrize(
    "typed",
    [
        "200Gbit/s",
        "200 GBit/s",
        "200Gb/s",
        "200gbps",
        "200GbE",
        "0.2Tbits/sec",
        "25GB/s",
        "25 GBps",
        "25GB",
        25e9,
    ],
)
def test_a_rate_as_people_type_it(typed):
    assert as_rate(typed, "link") == 25e9


@pytest.mark.parametrize("typed", ["25G", "25g/s", "400", "1.6 T", "100M", "25Gi", "25gb/s"])
def test_one_that_may_be_bits_or_bytes_is_asked_about_by_every_command(cli, typed):
    for command in (("predict", STORED_RUN), ("doctor", "--log", "any.log")):
        asked = cli(*command, "--link", typed)
        assert asked.status == 2 and "may be bits or bytes" in asked.err


@pytest.mark.parametrize("typed", ["fast", "", "-1GB/s", "0GB/s", "1,5GB/s", "inf", True])
def test_what_is_no_rate_is_refused(typed):
    with pytest.raises(InputError, match="should be like"):
        as_rate(typed, "link")
