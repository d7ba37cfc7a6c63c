"""Look-alikes of the reports that Dask has written with each generation of Bokeh."""

import base64
import html
import json

import numpy as np
import pytest

import gpuscale
from gpuscale.capture.task_streams import parse_task_stream

# name, worker, start, stop. Worker b idles for 2 s behind two overlapping transfers.
ROWS = [
    ("load", "a", 0, 1),
    ("load", "b", 0, 1),
    ("transfer-merge", "b", 1, 3),
    ("transfer-merge", "b", 1.5, 3),
    ("merge", "b", 3, 4),
]


def columns(rows, task="merge"):
    return {
        "start": [1.6e12 + 500 * (start + stop) for *_, start, stop in rows],
        "duration": [1000.0 * (stop - start) for *_, start, stop in rows],
        "name": [row[0] for row in rows],
        "key": [f"('{task if task in row[0] else row[0]}-0123abcd', 0)" for row in rows],
        "worker": [row[1] for row in rows],
    }


def bokeh_2(data):
    document = {"id": {"roots": {"references": [{"attributes": {"data": data}}]}}}
    return (
        f'<script type="application/json" id="1">\n{html.escape(json.dumps(document))}\n</script>'
    )


def packed(data):
    return base64.b64encode(np.array(data["start"]).tobytes()).decode()


def bokeh_0(data):
    data = data | {"start": {"__ndarray__": packed(data), "dtype": "float64"}}
    return f"<script>var docs_json = {json.dumps({'id': [{'data': data}]})};\nrender()</script>"


def bokeh_3(data):
    array = {
        "type": "ndarray",
        "array": {"type": "bytes", "data": packed(data)},
        "dtype": "float64",
    }
    entries = json.dumps(
        {"id": {"data": {"type": "map", "entries": list((data | {"start": array}).items())}}}
    )
    quoted = entries.replace("'", "\\'")
    return f"<script>const docs_json = '{quoted}';</script>"


@pytest.mark.parametrize("wrap", [bokeh_0, bokeh_2, bokeh_3])
def test_every_generation_gives_the_same_account(cli, tmp_path, wrap):
    (tmp_path / "r.html").write_text(wrap(columns(ROWS)))
    result = cli("explain", "r.html", "--format", "json").json()
    assert (result["workers"], result["seconds"], result["verdict"]) == (2, 4, "communication")
    assert result["account"]["communication"] == 4 and result["account"]["io"] is None
    assert result["seconds_without"]["communication"] == 2
    assert "cannot show I/O" in result["warnings"][0]


def test_a_straggler_is_named_and_may_be_split(tmp_path):
    rows = [("load", "a", 0, 8), *(("load", "b", at, at + 1) for at in range(4))]
    (tmp_path / "r.html").write_text(bokeh_2(columns(rows)))
    advice = gpuscale.explain("r.html").advice
    assert (advice.cause, advice.gain_seconds) == ("straggler", 2)  # 12 s of work on two workers.


def test_clocks_that_disagree_give_unknown(tmp_path):
    (tmp_path / "r.html").write_text(bokeh_2(columns([*ROWS, ("transfer-merge", "a", 3, 1)])))
    result = gpuscale.explain("r.html")
    assert result.verdict == "unknown" and "clocks disagree" in result.warnings[1]
    assert set(result.seconds_without.values()) == {None}


def test_a_task_may_be_called_transfer():
    trace = parse_task_stream(bokeh_2(columns([("transfer-funds", "a", 0, 1)])), "r")
    assert (len(trace["tasks"]), len(trace["transfers"])) == (1, 0)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<html>hello</html>", "holds no task stream"),
        (bokeh_2(columns(ROWS))[:300], "cut-off"),
        (bokeh_2(columns(ROWS) | {"worker": ["a"]}), "damaged"),
        ('<script type="application/json">{"a":' + "[" * 100_000, "nested deeper"),
    ],
    ids=range(4),
)
def test_other_files_are_refused(text, words):
    with pytest.raises(gpuscale.InputError, match=words):
        parse_task_stream(text, "r")


@pytest.mark.parametrize(("buffer", "cut"), [(3, True), (4, False)])
def test_a_stream_that_fills_dasks_buffer_may_be_cut(monkeypatch, buffer, cut):
    monkeypatch.setattr("gpuscale.capture.task_streams.DASK_BUFFER", buffer)
    trace = parse_task_stream(bokeh_2(columns(ROWS)), "f")
    assert ("truncated" in {finding.code for finding in trace.info.findings}) == cut
