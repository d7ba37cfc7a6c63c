"""What the analysis says of a recording. `python -m tests.corpus.results NAME ...` stores that."""

import json
import sys
from functools import cache
from pathlib import Path

from gpuscale.analysis.account import account
from gpuscale.analysis.evidence import Evidence
from gpuscale.capture.task_streams import read_task_stream
from gpuscale.remedies.problem import Problem, RunContext
from gpuscale.remedies.ranking import matches
from gpuscale.report import build_report
from gpuscale.report.explain import explain
from gpuscale.report.point import context_of, diagnosed
from gpuscale.report.selection import measure
from gpuscale.run.store.runs import read_trace
from tests.corpus.reading import RECORDINGS, folder, stored

RESULTS = Path(__file__).with_name("expected")
NAMES = sorted(path.name.removesuffix(".tar.xz") for path in RECORDINGS.iterdir())
SLIGHT = 0.02
"""Of the run. Smaller causes are left out."""


def _summary(result, evidence, booked, context):
    """`rules` has the first rule of each topic that fires for a cause, whatever it would win."""
    causes = [each for each in result.causes if abs(each.seconds) > SLIGHT * result.seconds]
    problems = (Problem(each, evidence, booked, context) for each in causes if each.seconds > 0)
    rules = {each.cause: [rule.code for rule, _ in matches(each)] for each in problems}
    remedies = [each.model_dump(exclude={"evidence", "low", "high"}) for each in result.remedies]
    return {
        "seconds": round(result.seconds, 3),
        "verdict": result.verdict,
        "bottleneck": result.bottleneck,
        "causes": {each.cause: round(each.seconds, 3) for each in causes},
        "findings": [finding.code for finding in result.findings],
        "rules": {cause: codes for cause, codes in rules.items() if codes},
        "remedies": [each | {"gain_seconds": round(each["gain_seconds"], 3)} for each in remedies],
    }


def _alone(evidence):
    """As `record` and `explain` see it, with no baseline and nothing known of the run."""
    context = RunContext(device=evidence.device)
    return _summary(explain(evidence), evidence, account(evidence), context)


def cure_of(run):
    """A second series is the same job with its cure."""
    points = measure(run, 1)
    return diagnosed(run, 1, points[-1], points[0])


def _of_a_sweep(run):
    measured = [measure(run, series) for series in range(len(run.info.series))]
    report = build_report(run, measured)
    points, series = measured[0], report.series[0]
    findings = (each.code for part in (report, *series.points) for each in part.findings)
    whole = {
        "sizes": {str(point.workers): point.verdict or point.status for point in series.points},
        "findings": sorted(set(findings)),
    }
    if not points:
        return whole
    last = points[-1]
    plan = next(each for each in run.info.series[0].points if each.workers == last.workers)
    evidence, context = last.evidence(), context_of(run, 0, plan, last.trial)
    largest = series.measured[-1] if points[1:] else explain(evidence, context)
    if measured[1:]:
        cured = cure_of(run)
        whole["cured"] = {
            "seconds": round(cured.seconds, 3),
            "remedies": [each.code for each in cured.remedies],
        }
    return whole | {
        "largest": _summary(largest, evidence, last.account, context),
        "alone": _alone(evidence),
    }


@cache
def result_of(name):
    """`largest` is a sweep's largest size that counts, against its baseline if it has one."""
    path = folder(name)
    if (path / "run.json").exists():
        return _of_a_sweep(stored(name))
    stream = path / "stream.html"
    return {
        "alone": _alone(
            Evidence(read_task_stream(stream) if stream.exists() else read_trace(path, 0))
        )
    }


def stored_result(name):
    return json.loads((RESULTS / f"{name}.json").read_text())


if __name__ == "__main__":
    for each in sys.argv[1:] or NAMES:
        (RESULTS / f"{each}.json").write_text(json.dumps(result_of(each), indent=1) + "\n")
