"""The account and verdict of one run that has no baseline."""

from gpuscale.analysis.account import account
from gpuscale.analysis.advice import advise
from gpuscale.analysis.changes import Knobs
from gpuscale.analysis.loss import shares
from gpuscale.analysis.promise import Promises
from gpuscale.analysis.symptoms import symptoms
from gpuscale.analysis.transport import gpu_usage
from gpuscale.analysis.verdict import bottleneck, evidence, single_verdict
from gpuscale.model.causes import LOSS_CLASSES, causes_of
from gpuscale.model.finding import Finding
from gpuscale.model.report import Explanation
from gpuscale.model.trace import Trace

NO_TASKS = Finding(
    code="no_tasks",
    severity="unsound",
    message="No task ran on the cluster.",
    fix="Return Dask collections or futures, or compute on the cluster's client.",
)
_NOT_IN_STREAMS = ("io", "contention")


def explain(trace: Trace, knobs: Knobs | None = None) -> Explanation:
    device = "gpu" if any(worker.gpu_uuid for worker in trace.info.workers) else "cpu"
    if trace.info.stream_only:
        device = "unknown"
    books = account(trace)
    worked = len(trace["tasks"]) or trace.works_through_client_run
    findings = ([] if worked else [NO_TASKS]) + symptoms(trace, device)
    verdict, reason = single_verdict(books, findings)
    sound = all(finding.severity != "unsound" for finding in findings)
    seconds = {cause: value / books.slots for cause, value in books.causes.items()}
    causes = shares(seconds, books.groups / books.slots, 0.002 * trace.seconds) if sound else ()
    promises = Promises(trace, books)

    def known(name: str) -> bool:
        return sound and not (trace.info.stream_only and name in _NOT_IN_STREAMS)

    return Explanation(
        workers=len(trace.info.workers),
        slots=trace.slots,
        device=device,
        stand_in=device == "gpu" and any(worker.stand_in for worker in trace.info.workers),
        tasks=len(trace["tasks"]),
        seconds=trace.seconds,
        verdict=verdict,
        bottleneck=bottleneck(books, gpu_usage(trace)) if known("io") else None,
        account={name: value if known(name) else None for name, value in books.classes.items()},
        causes=causes,
        evidence=(reason, *evidence(causes, 0.05 * trace.seconds)),
        advice=advise(verdict, causes, promises, knobs or Knobs(device=device)),
        seconds_without={
            name: promises.seconds_without(causes_of(name)) if known(name) else None
            for name in LOSS_CLASSES
            if name != "unexplained"
        },
        findings=tuple(findings),
    )
