"""The scaling of one job, from Dask's task streams of it at several worker counts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account, account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.replay import WhatIf
from gpuscale.analysis.stats import lower_median_index, ratio_interval, spread, standard_error
from gpuscale.core.causes import Cause
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.trace import Trace
from gpuscale.core.units import plural
from gpuscale.core.verdicts import Verdict
from gpuscale.remedies import RunContext, remedies
from gpuscale.report.explain import NOT_IN_STREAMS
from gpuscale.report.findings import trial_findings
from gpuscale.report.loss import Loss, loss, shares
from gpuscale.report.results import Point, ScalingExplanation, Series
from gpuscale.report.verdict import leading_causes, scaling_verdict
from gpuscale.report.wording.streams import ONE_REPORT, graph_changes
from gpuscale.report.wording.verdicts import SLOWER_TASKS

ABOUT_THE_STREAMS = (Code.STREAM_ONLY, Code.SIZE_INFERRED)


class _Reports(NamedTuple):
    """The reports of one worker count. `evidence` and `account` are of the median one."""

    evidence: Evidence
    account: Account
    accounts: list[Account]

    @property
    def seconds(self) -> list[float]:
        return [each.seconds for each in self.accounts]

    @property
    def findings(self) -> list[Finding]:
        """A stream that was cut short has the wrong time."""
        return [
            each.model_copy(update={"severity": "unsound"}) if each.code == Code.TRUNCATED else each
            for each in trial_findings(self.evidence, self.account)
        ]


def _reports(traces: Sequence[Trace], baseline: Account | None) -> _Reports:
    evidence = list(map(Evidence, traces))
    accounts = [account(each, baseline) for each in evidence]
    median = lower_median_index([each.seconds for each in accounts])
    return _Reports(evidence[median], accounts[median], accounts)


def _loss(now: Account, baseline: Account) -> Loss:
    """Tasks that took longer may have read, or waited for a core, or neither."""
    lost = loss(now, baseline)
    unexplained = lost.causes[Cause.UNEXPLAINED] + lost.causes[Cause.SLOWDOWN]
    groups = lost.groups.copy()
    groups[Cause.UNEXPLAINED] += groups[Cause.SLOWDOWN]
    causes = lost.causes | {Cause.SLOWDOWN: 0.0, Cause.UNEXPLAINED: unexplained}
    return replace(lost, causes=causes, groups=groups)


def _point(reports: _Reports, base: _Reports) -> Point:
    trace, lost = reports.evidence.trace, _loss(reports.account, base.account)
    findings = [each for each in reports.findings if each.code not in ABOUT_THE_STREAMS]
    findings += [each for each in base.findings if each.severity == "unsound"]
    findings += [ONE_REPORT] * (len(reports.accounts) == 1)
    repeats = [_loss(each, base.account) for each in reports.accounts]
    ideal_error = standard_error(base.seconds) * base.account.slots / reports.account.slots
    verdict, reason = scaling_verdict(lost, repeats, ideal_error, findings)
    sound = all(each.severity != "unsound" for each in findings)
    causes = shares(lost.causes, lost.groups, thresholds.LISTED_CAUSE * trace.seconds) * sound
    quoted = leading_causes(causes, thresholds.QUOTED_OF_LOSS * lost.seconds)
    if causes and causes[0].cause == Cause.UNEXPLAINED and verdict == Verdict.UNKNOWN:
        reason += f" {SLOWER_TASKS}"
    what_if = WhatIf(reports.evidence, reports.account)
    found = remedies(verdict, causes, what_if, RunContext(device="unknown")) if sound else ()
    interval = None
    if reports is not base:
        interval = ratio_interval(base.seconds, reports.seconds, thresholds.SPEEDUP_CONFIDENCE)
    return Point(
        workers=trace.worker_count,
        status="ok",
        seconds=trace.seconds,
        speedup=lost.speedup,
        efficiency=lost.efficiency,
        verdict=verdict,
        lost_seconds=lost.seconds,
        loss={k: s if sound and k not in NOT_IN_STREAMS else None for k, s in lost.classes.items()},
        slots=trace.slots,
        trial_seconds=tuple(reports.seconds),
        spread=spread(reports.seconds),
        speedup_low=interval[0] if interval else None,
        speedup_high=interval[1] if interval else None,
        tasks=len(trace["tasks"]),
        causes=causes,
        evidence=(reason,) if verdict == Verdict.NONE else (reason, *quoted),
        advice=next(iter(found), None),
        remedies=found,
        findings=tuple(dict.fromkeys(findings)),
    )


def _require_one_job(traces: Mapping[str, Trace]) -> None:
    seconds = {
        name: (tasks["stop"] - tasks["start"]).abs().groupby(tasks["group"], observed=True).sum()
        for name, trace in traces.items()
        for tasks in [trace["tasks"]]
    }
    first, *others = seconds
    for name in others:
        for one, other in ((first, name), (name, first)):
            shared = seconds[one][seconds[one].index.isin(seconds[other].index)].sum()
            if shared < thresholds.MAJORITY * seconds[one].sum():
                raise InputError(
                    f"{one} and {other} are not of one job: most of the first's time is in tasks "
                    f"that the second lacks, such as {seconds[one].idxmax()!r}. Explain each alone."
                )


def _by_worker_count(traces: Mapping[str, Trace]) -> list[list[Trace]]:
    names: dict[int, list[str]] = {}
    for name, trace in traces.items():
        names.setdefault(trace.worker_count, []).append(name)
    if len(names) == 1:
        raise InputError(
            f"All {len(traces)} reports are of {plural(next(iter(names)), 'worker')}, so they show "
            "no scaling. Add one of another worker count, or explain each alone."
        )
    for workers, (first, *others) in names.items():
        for other in (each for each in others if traces[each].slots != traces[first].slots):
            raise InputError(
                f"{first} and {other} are both of {plural(workers, 'worker')}, but of "
                f"{traces[first].slots} and {traces[other].slots} threads. Leave one out."
            )
    ordered = [[traces[name] for name in names[workers]] for workers in sorted(names)]
    if (slots := [each[0].slots for each in ordered]) != sorted(set(slots)):
        raise InputError(
            f"The reports of {sorted(names)} workers have {slots} threads in all, so more workers "
            "are not more capacity. Give reports with the same threads for each worker."
        )
    return ordered


def explain_scaling(traces: Mapping[str, Trace]) -> ScalingExplanation:
    """By file. Reports of one worker count are repeats. Raises InputError unless they are of one job."""
    smallest, *larger = _by_worker_count(traces)
    _require_one_job(traces)
    base = _reports(smallest, None)
    measured = [base, *(_reports(each, base.account) for each in larger)]
    findings = [f for reports in measured for f in reports.findings if f.code in ABOUT_THE_STREAMS]
    counts = [len(reports.evidence.start) for reports in measured]
    if max(counts) > thresholds.GROWTH * min(counts):
        findings.append(graph_changes(min(counts), max(counts)))
    series = Series(
        workload="The job",
        device="unknown",
        transport="ucx" if measured[-1].evidence.trace.info.workers[0].speaks_ucx else "tcp",
        scaling="strong",
        shuffle="unknown",
        points=tuple(_point(reports, base) for reports in measured),
    )
    return ScalingExplanation(
        sources=tuple(traces), series=(series,), findings=tuple(dict.fromkeys(findings))
    )
