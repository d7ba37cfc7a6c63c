"""Whatever a parser is given, it answers or raises InputError."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuscale import InputError
from gpuscale.analysis.report.explain import explain
from gpuscale.model.spec import Spec
from gpuscale.preflight.topology import parse_topology
from gpuscale.store.demand_tables import parse_demand
from gpuscale.store.settings import validated
from gpuscale.store.tables import parse_timings
from gpuscale.store.task_streams import parse_task_stream
from gpuscale.store.text import decode
from gpuscale.store.yaml import parse_yaml
from tests.unit.test_explain import ROWS, bokeh_0, bokeh_3, columns
from tests.unit.test_plan import TABLE
from tests.unit.test_preflight import TOPO

CONFIG = "workers: [1, 2]\ntimeout: 5m\nmemory_limit: 1GB\ngpu: {devices: 0, rmm_pool_size: 0.5}\n"
PIECES = [
    *"\n\t\r ,;.:-\"'[]{}&*!|0919e\x00é²",
    "1e999",
    "nan",
    "null",
    "GPU7",
    "NV",
    "!!int ",
    "\\",
]


def stream(text):
    result = explain(parse_task_stream(text, "f"))
    return result.seconds > 0


PARSERS = {
    "config": (CONFIG, lambda text: validated(Spec, parse_yaml(text, "f"), "f").repeats),
    "timings": (TABLE, lambda text: all(m.throughput > 0 for m in parse_timings(text, "f")[0])),
    "demand": (
        "time,rate\n0,1\n60,2.5\n2m30s,3\n",
        lambda text: parse_demand(text, "f").rates,
    ),
    "topology": (TOPO, lambda text: parse_topology(text, "f").gpus),
    "old report": (bokeh_0(columns(ROWS)), stream),
    "new report": (bokeh_3(columns(ROWS)), stream),
}
EDITS = st.lists(
    st.tuples(
        st.integers(0, 999),
        st.integers(0, 6),
        st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3),
    ),
    max_size=4,
)


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=200)
@given(edits=EDITS)
def test_damaged_input_is_read_or_refused(name, edits):
    sample, parse = PARSERS[name]
    raw = sample.encode()
    for place, cut, piece in edits:
        at = place % (len(raw) + 1)
        raw = raw[:at] + piece + raw[at + cut :]
    try:
        assert parse(decode(raw))
    except InputError as error:
        assert edits and str(error)
