"""What the analysis says of each recording. `python -m tests.corpus.results [NAME ...]` stores that."""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gpuscale.analysis.account import Account
from gpuscale.analysis.evidence import Evidence
from gpuscale.capture.task_streams import read_task_stream
from gpuscale.remedies import RunContext
from gpuscale.report.build import build_report
from gpuscale.report.explain import explain
from gpuscale.report.point import context_of, diagnosed
from gpuscale.report.results import Explanation, Point
from gpuscale.report.selection import measure
from gpuscale.run.store.runs import read_trace
from tests.corpus.reading import RECORDINGS, folder, stored

EXPECTED = Path(__file__).with_name("expected.md")
NAMES = sorted(path.name.removesuffix(".tar.xz") for path in RECORDINGS.iterdir())
COLUMNS = (
    "recording",
    "verdicts",
    "bottleneck",
    "causes",
    "remedies",
    "alone",
    "fixed",
    "findings",
)
HEAD = f"""# What the analysis says of each recording

`python -m tests.corpus.results` writes this page. The verdicts are by worker count, and `run` is that of
a run with no baseline. The next three columns are of the largest worker count: its two largest causes, and
its remedies with their lines and estimated savings. `alone` is that run as `explain` sees it, knowing
nothing of the sweep, if that differs. `fixed` is the job's fixed form. Times are in seconds.

| {" | ".join(COLUMNS)} |
{"|---" * len(COLUMNS)}|
"""


@dataclass(frozen=True)
class Analysis:
    verdicts: dict[int, str]
    findings: set[str]
    largest: Point | Explanation | None = None
    """The largest worker count that ran, against its baseline if it has one."""
    evidence: Evidence | None = None
    account: Account | None = None
    context: RunContext | None = None
    alone: Explanation | None = None
    fixed: Point | Explanation | None = None

    def line_of(self, remedy):
        files = dict(self.evidence.trace["files"].itertuples(index=False))
        return files[remedy.file].split("\n")[remedy.line - 1]


def _context(run, series, point):
    plan = next(each for each in run.info.series[series].points if each.workers == point.workers)
    return context_of(run, series, plan, point.trial)


def _fixed(run):
    """A second series is the same job once it is fixed."""
    base, *others = measure(run, 1)
    if others:
        return diagnosed(run, 1, others[-1], base)
    return explain(base.evidence(), _context(run, 1, base))


def _of_a_sweep(run):
    is_pair, points = len(run.info.series) == 2, measure(run, 0)
    others = (measure(run, series) for series in range(1, len(run.info.series)))
    report = build_report(run, [points] if is_pair else [points, *others])
    series = report.series[0]
    verdicts = {point.workers: point.verdict or point.status for point in series.points}
    findings = {each.code for part in (report, *series.points) for each in part.findings}
    if not points:
        return Analysis(verdicts, findings)
    evidence, context = points[-1].evidence(), _context(run, 0, points[-1])
    largest = series.measured[-1] if points[1:] else explain(evidence, context)
    alone = explain(evidence) if points[1:] or evidence.device == "gpu" else largest
    findings |= {each.code for each in (*largest.findings, *alone.findings)}
    fixed = _fixed(run) if is_pair else None
    return Analysis(
        verdicts, findings, largest, evidence, points[-1].account, context, alone, fixed
    )


@cache
def analysed(name):
    if ((path := folder(name)) / "run.json").exists():
        return _of_a_sweep(stored(name))
    stream = path / "stream.html"
    evidence = Evidence(read_task_stream(stream) if stream.exists() else read_trace(path, 0))
    result = explain(evidence)
    return Analysis({}, {each.code for each in result.findings}, result, evidence, alone=result)


def _remedies(result, savings=True):
    def one(each):
        line = f" {Path(each.file).name}:{each.line}" if each.file else ""
        setting = f" {each.setting}={each.value}" if each.setting else ""
        return each.code + (f"{line}{setting} {each.gain_seconds:.2f}" if savings else "")

    return ", ".join(map(one, result.remedies))


def row_of(name):
    found = analysed(name)
    largest, alone, fixed = found.largest, found.alone, found.fixed
    verdicts = found.verdicts | ({"run": largest.verdict} if largest and alone is largest else {})
    row = dict.fromkeys(COLUMNS, "") | {
        "recording": name,
        "verdicts": ", ".join(f"{workers}: {verdict}" for workers, verdict in verdicts.items()),
        "findings": ", ".join(sorted(found.findings)),
    }
    if largest:
        row["bottleneck"] = largest.bottleneck or ""
        row["causes"] = ", ".join(f"{each.cause} {each.seconds:.2f}" for each in largest.causes[:2])
        row["remedies"] = _remedies(largest)
        same = isinstance(largest, Point) and alone.verdict == largest.verdict
        if alone is not largest and not (same and _remedies(alone) == row["remedies"]):
            row["alone"] = f"{alone.verdict}: {_remedies(alone)}".removesuffix(": ")
    if fixed:
        times = f"{largest.seconds:.2f} to {fixed.seconds:.2f}"
        row["fixed"] = f"{times}: {_remedies(fixed, savings=False)}".removesuffix(": ")
    return row


@cache
def expected():
    lines = (line for line in EXPECTED.read_text().splitlines() if line.startswith("| "))
    _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: dict(zip(COLUMNS, row, strict=True)) for row in rows}


if __name__ == "__main__":
    rows = dict(expected()) if sys.argv[1:] else {}
    rows |= {name: row_of(name) for name in sys.argv[1:] or NAMES}
    lines = (f"| {' | '.join(rows[name].values())} |\n" for name in NAMES if name in rows)
    EXPECTED.write_text(HEAD + "".join(lines))
