"""Findings about how a size was measured, as against what its trials did."""

import statistics
from collections.abc import Iterable, Iterator

from gpuscale.analysis import thresholds
from gpuscale.analysis.stats import spread
from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding
from gpuscale.core.run import Trial
from gpuscale.core.trace import Trace
from gpuscale.core.units import plural
from gpuscale.report.selection import Measured


def median_of(values: Iterable[float | None]) -> float | None:
    """The lower median of those that were measured."""
    known = [value for value in values if value is not None]
    return statistics.median_low(known) if known else None


def protocol_findings(point: Measured, trials: list[Trial], warmups: int) -> Iterator[Finding]:
    seconds, noisy = point.account.seconds, thresholds.NOISY_SPREAD
    if len(point.trials) == 1:
        message = "One repeat cannot show how noisy this machine is."
        yield Finding(code=Code.ONE_REPEAT, message=message, fix="Use --repeats 3 or more.")
    elif (spread(point.seconds) or 0) > noisy:
        message = f"The repeats are noisy: they differ by more than {noisy:.0%}."
        yield Finding(
            code=Code.NOISY, message=message, fix="Use more repeats or a quieter machine."
        )
    cold = median_of(trial.seconds for trial in trials if trial.first and trial.kind == "warmup")
    if cold and cold > max(thresholds.COLD_FACTOR * seconds, seconds + thresholds.COLD_SECONDS):
        yield Finding(
            code=Code.COLD_START,
            message="The first run on a fresh cluster takes more than twice the warm time "
            "(imports, compilation, first contact between workers).",
            fix="A job that runs once pays the cold time: it is in the details, as cold.",
        )
    if not warmups:
        message = "With no warm-up, the first trial on each cluster is timed cold."
        yield Finding(code=Code.NO_WARMUP, message=message, severity="note")


def crowding(trace: Trace) -> Finding:
    workers, cores = trace.size, trace.info.cores
    who = plural(workers, "worker") + f" with {trace.slots} threads" * (trace.slots > workers)
    verb = "shares" if workers == 1 else "share"
    return Finding(
        code=Code.OVERSUBSCRIBED,
        message=f"{who} {verb} {plural(cores, 'core') if cores else 'too few cores'}.",
        fix="This size shows the machine's limit, not how the job would scale on a larger one.",
    )
