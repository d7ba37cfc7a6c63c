"""Which worker counts of a stored series are usable. Every result that uses a time gets it from here."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account, account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.stats import Noise, lower_median_index, pooled_noise
from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding
from gpuscale.core.run import PointPlan, StoredRun, Timing
from gpuscale.core.units import plural
from gpuscale.report import trust
from gpuscale.report.answers import Sameness, answers_at, compare_answers
from gpuscale.report.findings import trial_findings
from gpuscale.report.results import Failure
from gpuscale.report.same_work import other_work
from gpuscale.report.wording import answers as answer_wording
from gpuscale.report.wording import sweeps as wording


@dataclass(frozen=True)
class Counted:
    """A worker count at which no trial failed, and a built-in workload's answer was right."""

    workers: int
    work: float
    """How many times the baseline's work it does."""
    trials: list[int]
    """The timed ones."""
    answer: Sameness
    other_answer: Finding | None


@dataclass(frozen=True, eq=False)
class Measured:
    """A usable worker count, with the account of each timed trial."""

    workers: int
    work: float
    trials: list[int]
    accounts: list[Account]
    findings: tuple[Finding, ...]
    """About the median trial and its account."""
    answer: Sameness
    doubts: tuple[Finding, ...]
    """Why it is recommended nowhere."""
    evidence: Callable[[], Evidence]
    """Of the median trial. A large trace is read again on each call, so that memory holds only one."""
    disturbances: tuple[Finding, ...] = ()
    """Those of any repeat, which a comparison must allow for."""
    noise: Noise | None = None
    """Of the whole series, if its sweep could stop early."""

    @property
    def seconds(self) -> list[float]:
        return [each.seconds for each in self.accounts]

    @property
    def timing(self) -> Timing:
        return trust.timing(self.accounts, (*self.doubts, *self.disturbances), self.noise)

    @property
    def trial(self) -> int:
        """The lower median, from which both time and account come."""
        return self.trials[lower_median_index(self.seconds)]

    @property
    def account(self) -> Account:
        return self.accounts[lower_median_index(self.seconds)]

    @property
    def tasks(self) -> int:
        return int(self.account.inside["tasks"].sum())

    @property
    def unsound(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "unsound"]


def _answer(
    run: StoredRun, series: int, plan: PointPlan, base: Counted | None
) -> tuple[Sameness, Finding | None]:
    """Against pandas and NumPy, or else the job's smallest worker count on its first transport."""
    own, job = answers_at(run, series, plan.workers), run.info.series[series]
    if plan.reference_answer:
        found = compare_answers([plan.reference_answer] * 2, own)
        found = found._replace(sentence=answer_wording.AS_THE_REFERENCE) if found.same else found
        return found, wording.WRONG_ANSWER if found.same is False else None
    first = next(n for n, each in enumerate(run.info.series) if each.workload == job.workload)
    smallest = [each.workers for each in counted(run, first)[:1]] if first != series else []
    where = (first, smallest[0]) if smallest else (series, base.workers if base else plan.workers)
    if run.info.spec.scaling == "weak" and where[1] != plan.workers:
        return Sameness(None, answer_wording.WEAK), None
    reference = answers_at(run, *where, warmups=True)
    if where == (series, plan.workers) and len(reference) == 1:
        return Sameness(None, answer_wording.ONE_TRIAL), None
    if job.builtin:  # It is not random, so nothing of it varies by itself.
        reference = answers_at(run, *where)[:1] * 2
    found = compare_answers(reference, own)
    over = f" over {run.info.series[first].transport}" * bool(smallest)
    there = f"at {plural(where[1], 'worker')}{over}"
    return found, wording.answer_differs(there, found.sentence) if found.same is False else None


def _judged(run: StoredRun, series: int) -> Iterator[Counted | Failure]:
    """Each worker count that ran, smallest first. It reads no trace."""
    job, base = run.info.series[series], None
    for plan in job.points:
        trials = run.at(series, plan.workers)
        timed = [number for number, trial in trials.items() if trial.kind == "timed"]
        if bad := next((trial for trial in trials.values() if trial.status != "ok"), None):
            yield Failure.model_validate(bad.model_dump(include=set(Failure.model_fields)))
        elif (
            timed
            and not job.builtin
            and (why := other_work(run, series, plan.workers, base.workers if base else None))
        ):
            yield Failure(workers=plan.workers, status="failed", reason=why)
        elif timed:
            work = plan.workers / base.workers if base and run.info.spec.scaling == "weak" else 1.0
            answer, differs = _answer(run, series, plan, base)
            if differs and job.builtin:
                yield Failure(workers=plan.workers, status="failed", reason=differs.message)
            else:
                counted = Counted(plan.workers, work, timed, answer, differs)
                base = base or counted
                yield counted


def counted(run: StoredRun, series: int) -> list[Counted]:
    """The worker counts whose times may be used, smallest first. The first is the baseline."""
    return [each for each in _judged(run, series) if isinstance(each, Counted)]


def failures(run: StoredRun, series: int) -> list[Failure]:
    """The worker counts that crashed, timed out, gave a wrong answer or did other work."""
    return [each for each in _judged(run, series) if isinstance(each, Failure)]


def _read(run: StoredRun, trial: int, device: str) -> Evidence:
    return Evidence(run.trace(trial), device)


def _read_again(run: StoredRun, trial: int, device: str) -> Evidence:
    gc.collect()  # The last large trace and what was derived from it refer to each other.
    return _read(run, trial, device)


def _keeping(
    evidence: Evidence, read_again: Callable[[], Evidence] | None
) -> Callable[[], Evidence]:
    rows = sum(
        len(evidence.trace[name]) for name in ("tasks", "edges", "samples", "load", "device")
    )
    return read_again if read_again and rows > thresholds.KEPT_ROWS else lambda: evidence


def _measured(run: StoredRun, device: str, point: Counted, baseline: Account | None) -> Measured:
    median = point.trials[lower_median_index([run.trace(each).seconds for each in point.trials])]
    accounts = []
    disturbances: list[Finding] = []
    for trial in point.trials:
        evidence = _read(run, trial, device)
        accounts.append(account(evidence, baseline, point.work, lines=trial == median))
        stored = evidence.trace.info.findings
        disturbances += (each for each in stored if each.code == Code.BUSY_MACHINE)
        if trial == median:
            findings = tuple(trial_findings(evidence, accounts[-1]))
            again = None if len(run.trials) == 1 else partial(_read_again, run, trial, device)
            kept = _keeping(evidence, again)
    doubts = trust.doubts([*findings, *filter(None, [point.other_answer])])
    return Measured(
        point.workers,
        point.work,
        point.trials,
        accounts,
        findings,
        point.answer,
        doubts,
        kept,
        tuple(disturbances),
    )


def measure(run: StoredRun, series: int) -> list[Measured]:
    """The usable worker counts, with their accounts. The first is the baseline."""
    found: list[Measured] = []
    for point in counted(run, series):
        baseline = found[0].account if found else None
        found.append(_measured(run, run.info.series[series].device, point, baseline))
    noise = pooled_noise(each.seconds for each in found) if run.info.spec.max_repeats else None
    return [replace(each, noise=noise) for each in found]


def measure_ends(run: StoredRun, series: int) -> tuple[Measured, Measured]:
    """Only the baseline and the largest usable worker count."""
    counts, device = counted(run, series), run.info.series[series].device
    base = _measured(run, device, counts[0], None)
    return base, _measured(run, device, counts[-1], base.account)
