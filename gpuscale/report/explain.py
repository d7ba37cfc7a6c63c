"""The account and verdict of one run that has no baseline."""

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.transport import gpu_usage
from gpuscale.analysis.replay import WhatIf
from gpuscale.core.causes import LOSS_CLASSES, Kind, causes_of
from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding
from gpuscale.core.trace import Trace
from gpuscale.remedies import RunContext, remedies
from gpuscale.report.lines import lines_and_steps
from gpuscale.report.loss import overhead_by_line, shares
from gpuscale.report.results import Explanation
from gpuscale.report.verdict import bottleneck, leading_causes, single_verdict

NO_TASKS = Finding(
    code=Code.NO_TASKS,
    severity="unsound",
    message="No task ran on the cluster.",
    fix="Return Dask collections or futures, or compute on the cluster's client.",
)
NOT_IN_STREAMS = (Kind.IO, Kind.CONTENTION)


def explain(trace: Trace | Evidence, context: RunContext | None = None) -> Explanation:
    evidence = Evidence.of(trace)
    trace, device, booked = evidence.trace, evidence.device, account(evidence, lines=True)
    worked = len(trace["tasks"]) or trace.works_through_client_run
    worked = worked or any(each.code == Code.WORKER_DIED for each in trace.info.findings)
    findings = [*([] if worked else [NO_TASKS]), *evidence.findings, *booked.findings]
    verdict, reason = single_verdict(booked, findings)
    sound = all(finding.severity != "unsound" for finding in findings)
    seconds = {cause: value / booked.slots for cause, value in booked.causes.items()}
    least = thresholds.LISTED_CAUSE * trace.seconds
    causes = shares(seconds, booked.groups / booked.slots, least) if sound else ()
    what_if = WhatIf(evidence, booked)
    replayable = sound and not trace.resized
    context = context or RunContext(device=device)
    cures = remedies(verdict, causes, what_if, context) if replayable else ()

    def known(name: str) -> bool:
        return sound and not (trace.info.stream_only and name in NOT_IN_STREAMS)

    return Explanation(
        workers=trace.size,
        slots=trace.slots,
        mean_slots=booked.slots,
        device=device,
        stand_in=device == "gpu" and any(worker.stand_in for worker in trace.info.workers),
        tasks=len(trace["tasks"]),
        seconds=trace.seconds,
        verdict=verdict,
        bottleneck=bottleneck(booked, gpu_usage(trace)) if known(Kind.IO) else None,
        account={name: value if known(name) else None for name, value in booked.classes.items()},
        causes=causes,
        evidence=(reason, *leading_causes(causes, thresholds.QUOTED_OF_RUN * trace.seconds)),
        advice=next(iter(cures), None),
        remedies=cures,
        seconds_without={
            name: what_if.seconds_without(causes_of(name)) if replayable and known(name) else None
            for name in LOSS_CLASSES
            if name != Kind.UNEXPLAINED
        },
        findings=tuple(findings),
        **lines_and_steps(trace, booked, overhead_by_line(booked) if sound else None, findings),
    )
