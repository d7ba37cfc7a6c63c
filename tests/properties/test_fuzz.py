"""Whatever a parser is given, it answers or raises InputError."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuscale
from gpuscale import InputError
from gpuscale.api.views import result_parts
from gpuscale.capture.task_streams import parse_task_stream
from gpuscale.config.settings import validated
from gpuscale.config.yaml import parse_yaml
from gpuscale.core.files.text import decode
from gpuscale.core.spec import Spec
from gpuscale.report.explain import explain
from gpuscale.run.preflight.topology import parse_topology
from tests import gpu_logs as made
from tests.tables import parse_demand, parse_timings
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


def log(text):
    Path("fuzzed.log").write_text(text)
    result = gpuscale.read_logs("fuzzed.log")
    return result.render() and result.render("json") and result_parts(result._record)


LOGS = {
    "nvidia-smi": made.listing() + made.table() + made.kernel("79, fell"),
    "-q": made.report()[:1000],
    "-q -x": made.xml(),
    "--query-gpu": made.query(3),
    "dmon": made.dmon(3) + made.dcgmi(3),
    "dcgm-exporter": made.exporter(),
    "nccl-tests": made.nccl(ranks=2),
}
PARSERS = {
    **{name: (text, log) for name, text in LOGS.items()},
    "any table": (
        "nodes,a_time,b_time,1 GPU\n1,8,9,3\n2,5,6,2\n",
        lambda text: parse_timings(text, "f")[0],
    ),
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
