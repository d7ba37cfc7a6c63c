"""Whatever a result can say, some recording makes it say.

test_recordings.py holds the analysis to expected.md and planted.py, so these need not run it again.
"""

import re
from dataclasses import replace

import pandas as pd

import gpuscale
from gpuscale.core.causes import LOSS_CLASSES, Cause, Kind
from gpuscale.core.codes import Code
from gpuscale.core.verdicts import Bottleneck, Verdict
from gpuscale.remedies.table import table
from gpuscale.report.predict import predict_series
from tests.corpus import planted
from tests.corpus.reading import RECORDINGS, folder, only_size, stored
from tests.corpus.recipes import RECIPES
from tests.corpus.results import NAMES, expected
from tests.helpers import ROOT, codes

HOW = "No recording has it. Run `python -m tests.corpus.results`, or record a job that shows it."
NOT_RECORDED = {
    Code.NO_RUN_QUEUE: "tests/unit/test_account.py",  # It needs a system other than Linux.
    Code.UNBALANCED_ACCOUNT: "tests/unit/test_account.py",  # It needs a fault in a rule.
    Code.GPU_UNPROVEN: "tests/unit/test_transport.py",  # The stand-in driver always answers.
    Code.TRANSPORT_UNPROVEN: "tests/unit/test_transport.py",
    Code.PROFILER_TRACE: "tests/unit/test_profiler_traces.py",
    Code.NO_POOL: "tests/rapids/test_cupti.py",
    Code.TRUNCATED: "tests/unit/test_explain.py",  # It needs 100,000 tasks.
    Code.COARSE_LINES: "tests/cluster/test_lines.py",  # It needs a Dask of another shape.
    Code.SECOND_CLIENT: "tests/cluster/test_lines.py",
    Code.NOT_REPEATED: "tests/cluster/test_repeats.py",
    Code.UNREADABLE_RUNS: "tests/unit/test_history.py",
    Code.STALE_OUTPUT: "tests/unit/test_verify.py",
    Code.TASKS_FAILED: "tests/cluster/test_finishing.py",
    Code.ANSWER_NOT_COMPARED: "tests/unit/test_trust.py",
    Code.SIZE_CHANGED: "tests/cluster/test_resizing.py",
    Code.NO_EFFECT: "tests/unit/test_no_effect.py",
    Code.ROWS_LEFT_OUT: "tests/unit/test_tables.py",
    Code.TABLE_READING: "tests/unit/test_tables.py",
    Code.OVERLOADED: "tests/unit/test_autoscale.py",
    Code.IMPRECISE: "tests/unit/test_verdict.py",
    Code.NOTHING_CHANGED: "tests/unit/test_verdict.py",
    Code.NO_COLD_RUNS: "tests/unit/test_layout.py",
    Code.LOCAL_COPIES: "tests/unit/test_layout.py",
}
"""Findings that no recording gives, and where each is tested instead."""


def words(*columns):
    cells = (row[column] for row in expected().values() for column in columns)
    return set(re.findall(r"[a-z_]+", " ".join(cells)))


def test_every_cause_verdict_and_bottleneck():
    assert set(Cause) - words("causes") == set(), HOW
    assert {*Verdict, *LOSS_CLASSES} - words("verdicts", "alone") == {Kind.UNEXPLAINED}, HOW
    assert set(Bottleneck) - words("bottleneck") == set(), HOW


def test_every_remedy():
    outranked = {code for (code,) in planted.rows(planted.OUTRANKED)}
    assert set(table()) - words("remedies", "alone") == outranked, HOW


def test_every_recording_has_its_recipe_and_its_line():
    assert sorted(RECIPES) == list(expected()) == NAMES and set(NAMES) >= planted.NAMED


def later_results():
    """Predictions and plans, which are made from a run."""
    run = stored("crashes_nowhere")
    yield gpuscale.Run(replace(run, trials=dict(list(run.trials.items())[:3])))
    yield from gpuscale.predict(folder("crashes_at_4"), 2).series
    yield gpuscale.predict(folder("wrong_answer"), 2)
    yield from gpuscale.predict(folder("wrong_answer"), 2).series
    yield from gpuscale.Run(only_size(run, 2)).predict(2).series
    grows = gpuscale.load(folder("graph_grows"))
    yield predict_series(grows._run, 0, grows._measured[0], [2])
    yield predict_series(run, 0, [], [2])
    yield gpuscale.plan(folder("gpu_copies"), spot_discount=0.5, price=1)
    yield gpuscale.plan(folder("crashes_at_4"))
    yield gpuscale.plan(pd.DataFrame({"workers": [1, 2], "seconds": [9, 5], "mood": "ab"}))
    yield gpuscale.autoscale(folder("two_partitions"), ceiling=5, duration="1m", rate=1)
    other = run.info.series[0].model_copy(update={"workload": "other"})
    twice = {n + 100: trial.model_copy(update={"series": 1}) for n, trial in run.trials.items()}
    info = run.info.model_copy(update={"series": (*run.info.series, other)})
    both = replace(run, info=info, trials=run.trials | twice, trace=lambda n: run.trace(n % 100))
    yield gpuscale.plan(gpuscale.Run(both))


def results_without_a_run(tmp_path):
    (tmp_path / "list.txt").write_text("GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0123abcd)\n")
    yield gpuscale.read_logs(ROOT / "examples/h100-nvidia-smi.txt", tmp_path / "list.txt")
    yield gpuscale.size("7B", tokens="1B", inference=True)


def test_every_finding(tmp_path):
    seen = words("findings")
    seen |= {code for result in later_results() for code in codes(result)}
    seen |= {code for result in results_without_a_run(tmp_path) for code in codes(result)}
    assert set(Code) - seen == set(NOT_RECORDED)
    for code, file in NOT_RECORDED.items():
        assert f'"{code}"' in (ROOT / file).read_text()


def test_the_recordings_stay_small():
    assert sum(path.stat().st_size for path in RECORDINGS.iterdir()) < 5.7e6
