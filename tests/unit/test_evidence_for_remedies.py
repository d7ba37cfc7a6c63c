"""What rules read of the source, the arguments and the files, and how lines are followed."""

import pickle

import pytest

from gpuscale.analysis.evidence.source import Place, Source
from gpuscale.capture.probes.opened_files import OpenedFiles, paths_in
from gpuscale.capture.probes.patches import Patches
from gpuscale.capture.recording.arguments import of_columns, reads_of_each, words_in_use
from gpuscale.core.snapshot import DataInfo
from gpuscale.core.trace import Trace, table
from gpuscale.remedies import RunContext
from gpuscale.report.changes import compared_lines
from gpuscale.report.explain import explain
from gpuscale.report.results import Line
from tests.paper import Paper


def with_tables(trace, **rows):
    return Trace(
        trace.info, trace.tables | {name: table(name, each) for name, each in rows.items()}
    )


def holding(text):
    return with_tables(Paper(1, 1).trace, files=[("job.py", text)])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("total += x[n].compute()", False),
        ("out.append(x[n].compute())", False),
        ("out[n] = x[n].compute()", False),
        ("w = step(x, w).compute()", True),
        ("g = step(x, w).compute(); w -= g", True),
        ("g = y.compute(); w = w - g; y = step(w)", True),
        ("out.append(step(out[-1]).compute())", True),
        ("e = x[n].compute()\n    if e < 1: break", True),
    ],
)
def test_whether_a_loop_needs_its_last_result(body, expected):
    source = Source(holding(f"for n in range(9):\n    {body}\nx.compute()\n"))
    assert source.carries_over(Place("job.py", 2)) is expected
    assert source.carries_over(Place("job.py", body.count("\n") + 3)) is None


def test_a_cell_that_is_not_python_says_nothing():
    source = Source(holding("%time x.compute()"))
    assert (
        source.calls(Place("job.py", 1)) == [] and source.carries_over(Place("job.py", 1)) is None
    )


@pytest.mark.parametrize(
    ("chunks", "stored", "times"),
    [
        ([(10, 10)], [5], 1),
        ([(1,) * 10], [10], 10),
        ([(6, 6)], [4], 4 / 3),
        ([(8,), (1,) * 4], [1, 4], 4),
    ],
)
def test_how_often_a_stored_chunk_is_read(chunks, stored, times):
    assert reads_of_each(chunks, stored) == pytest.approx(times)


def test_only_code_in_use_names_columns():
    source = "KEEP = ['a']\ndef prepare():\n    return 'c'\ndef f(t):\n    return t.b\n"
    source += "def run(t):\n    return t[KEEP].pipe(f)\n"
    words = words_in_use([source], {"run"})
    assert dict(of_columns([("a", "b", "c", "d")], words)) == {"columns": "4", "columns_named": "2"}


def test_files_are_noted_for_their_task_and_open_is_put_back(tmp_path):
    import builtins
    import threading

    patches, before = Patches(), builtins.open
    files = OpenedFiles(patches, {threading.get_ident(): (7,)}, str(tmp_path / "scratch"))
    try:
        (tmp_path / "a.txt").write_text("abc")
        (tmp_path / "a.txt").read_text()
        assert callable(pickle.loads(pickle.dumps(open)))
    finally:
        patches.undo()
    assert files.rows() == [(7, str(tmp_path / "a.txt"), writes, 3) for writes in (True, False)]
    assert builtins.open is before
    assert paths_in((len, {"piece": ("s3://b/x.parquet", "name")})) == ["s3://b/x.parquet"]


def tiny_tasks(count, pauses=(), **info):
    paper, now = Paper(count * 0.002 + sum(pauses), 2, **info), 0.0
    for n in range(count):
        now += 0.002 + (pauses[n // 200] if n % 200 == 100 and n // 200 < len(pauses) else 0)
        paper.task(n % 2, now - 0.002, now - 0.001)
    return paper.trace


def test_pauses_in_a_task_stream_are_not_put_down_to_short_tasks():
    assert explain(tiny_tasks(573, (4.8, 4.8), stream_only=True)).remedies == ()
    assert explain(tiny_tasks(573, stream_only=True)).advice.code == "batch_tasks"


@pytest.mark.parametrize(("opened", "merge"), [(8, False), (400, True)])
def test_only_the_files_that_were_opened_count(opened, merge):
    sizes = {"files": 500, "row_groups": 500, "rows": 500, "bytes": 10**6}
    data = DataInfo(source="d", digest="0", uncompressed_bytes=10**6, **sizes)
    rows = [(n, f"/d/{n}.parquet", False, 2000.0) for n in range(opened)]
    result = explain(with_tables(tiny_tasks(400), opened=rows), RunContext(data=data))
    assert (result.advice.code == "merge_files") == merge


def test_lines_are_followed_across_an_edit():
    def side(text, seconds):
        rows = text.split("\n")
        lines = [
            Line(file="job.py", line=n, code=rows[n - 1], seconds=s, lost_seconds=0, loss={})
            for n, s in seconds.items()
        ]
        return lines, holding(text)

    (before, old), (after, new) = (
        side("read()\nslow()\nwrite()", {1: 1, 2: 6, 3: 2}),
        side("import x\nread()\nfast()\nfaster()\nwrite()", {1: 0.5, 2: 1, 3: 1, 4: 1, 5: 2}),
    )
    found = list(compared_lines(before, after, (old, new)))
    assert (found[0].code, found[0].code_after) == ("slow()", "fast()")
    rows = [(each.line, each.line_after, each.before_seconds, each.after_seconds) for each in found]
    assert rows == [(2, 3, 6, 2), (None, 1, 0, 0.5)]
