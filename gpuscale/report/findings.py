"""The findings about one trial, and about how a worker count was measured."""

import statistics
from collections.abc import Iterable, Iterator, Sequence

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.stats import spread
from gpuscale.core.finding import Finding
from gpuscale.core.run import Trial
from gpuscale.core.trace import Trace
from gpuscale.report.wording import sweeps as wording
from gpuscale.report.wording.symptoms import findings_of


def trial_findings(evidence: Evidence, account: Account) -> list[Finding]:
    """Those stored with the trace, then those of its analysis."""
    return [*evidence.trace.info.findings, *findings_of((*evidence.symptoms, *account.symptoms))]


def median_of(values: Iterable[float | None]) -> float | None:
    """The lower median of those that were measured."""
    known = [value for value in values if value is not None]
    return statistics.median_low(known) if known else None


def protocol_findings(
    timed: Sequence[float], trials: Sequence[Trial], warmups: int
) -> Iterator[Finding]:
    if len(timed) == 1:
        yield wording.ONE_REPEAT
    elif (spread(timed) or 0) > thresholds.NOISY_SPREAD:
        yield wording.noisy(thresholds.NOISY_SPREAD)
    warm = statistics.median_low(timed)
    cold = median_of(trial.seconds for trial in trials if trial.first and trial.kind == "warmup")
    if cold and cold > max(thresholds.COLD_FACTOR * warm, warm + thresholds.COLD_SECONDS):
        yield wording.COLD_START
    if not warmups:
        yield wording.NO_WARMUP


def crowding(trace: Trace) -> Finding:
    return wording.oversubscribed(trace.worker_count, trace.slots, trace.info.cores)
