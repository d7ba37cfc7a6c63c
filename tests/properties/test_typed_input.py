"""Params and tables give back the values from which they were written."""

import datetime
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuscale import InputError
from tests.tables import parse_demand, parse_timings
from tests.unit.test_params import received

TEXTS = st.text() | st.text("0123456789.:e-+_*[]{},# NOnotrue~")


@given(TEXTS.filter(lambda text: text.strip()[:1] not in ("'", '"')))
def test_a_job_that_takes_text_gets_what_was_typed(text):
    assert received(f"text={text}") == {"text": text}


@given(st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.booleans())
def test_a_plain_number_or_switch_stays_one(value):
    name = {int: "whole", float: "real", bool: "switch"}[type(value)]
    assert repr(received(f"any={value}", f"{name}={value}")) == repr({"any": value, name: value})


@given(TEXTS, st.sampled_from(["any", "whole", "real", "switch", "zips", "day", "shape"]))
def test_any_text_is_taken_or_refused_by_name(text, name):
    try:
        assert list(received(f"{name}={text}")) == [name]
    except InputError as error:
        assert f"param {name}" in str(error)


STYLES = st.sampled_from(
    [
        (",", ".", ""),
        ("\t", ".", ","),
        (";", ",", "."),
        ("\t", ",", "."),
        (";", ",", " "),
        ("|", ".", "'"),
    ]
)
LABELS = st.sampled_from(
    ["batch", "notebook", "sourcegraph", "summer", "meantime", "totality", "#1"]
)


@given(
    st.dictionaries(st.integers(1, 64), st.tuples(st.integers(1, 10**7), LABELS), min_size=1),
    STYLES,
    st.integers(0, 3),
    st.sampled_from([("seconds", 1), ("Wall time (ms)", 1e-3), ("runtime_min", 60)]),
)
def test_timings_are_read_rightly_or_asked_about(rows, style, places, unit):
    (delimiter, point, thousands), (header, size) = style, unit

    def written(number):
        return f"{number / 10**places:,.{places}f}".translate({44: thousands, 46: point})

    lines = [
        f"{label}{delimiter}{gpus}{delimiter}{written(n)}" for gpus, (n, label) in rows.items()
    ]
    text = "\n".join(["My timings", "", delimiter.join(["where", "GPUs", header]), *lines, ""])
    try:
        found, _ = parse_timings(text, "t")
    except InputError as error:
        assert "ambiguous" in str(error)
        found, _ = parse_timings(text, "t", point)
    expected = {gpus: n / 10**places * size for gpus, (n, _) in rows.items()}
    assert {each.workers: each.seconds for each in found} == pytest.approx(expected)


@given(
    st.datetimes(datetime.datetime(2005, 1, 1), datetime.datetime(2032, 1, 1)),
    st.lists(st.integers(1, 600), min_size=1, max_size=8),
    st.sampled_from(
        ["%H:%M:%S", "%I:%M %p", "%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%d %b %Y %H:%M", 1, 1000]
    ),
)
def test_a_demand_keeps_its_order_and_its_length(start, minutes, spelling):
    start = start.replace(second=0, microsecond=0, tzinfo=datetime.UTC)
    offsets = [60 * each for each in accumulate(minutes, initial=0)]
    moments = [start + datetime.timedelta(seconds=each) for each in offsets]
    cells = [
        m.strftime(spelling) if type(spelling) is str else int(m.timestamp()) * spelling
        for m in moments
    ]
    demand = parse_demand("time,rate\n" + "".join(f"{c},{i}\n" for i, c in enumerate(cells)), "d")
    assert demand.times[:-1] == pytest.approx(offsets) and demand.rates == tuple(range(len(cells)))
