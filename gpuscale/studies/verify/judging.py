"""Has two forms take turns until their difference is settled, and says what that is."""

import socket
from collections.abc import Iterator
from statistics import median_low
from typing import Any, Literal, NamedTuple

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence import Evidence
from gpuscale.core.codes import Code
from gpuscale.core.finding import BUSY_MACHINE, STAND_IN, Finding
from gpuscale.core.units import plural
from gpuscale.remedies import RunContext
from gpuscale.report import trust
from gpuscale.report.answers import Sameness
from gpuscale.report.changes import compared_lines
from gpuscale.report.explain import explain
from gpuscale.report.results import Explanation
from gpuscale.report.wording.answers import name_of
from gpuscale.run.preflight import machine
from gpuscale.studies.verify import gate
from gpuscale.studies.verify.bench import Bench, Trials
from gpuscale.studies.verify.forms import Form
from gpuscale.studies.verify.results import TIME, USUAL_LIMIT, Gated, Side, Verification

LEAST_TURNS = 2
"""Of each form. One shows no noise, and may have run on cold caches."""


class Times(NamedTuple):
    clock: Literal["job", "process"]
    before: list[float]
    after: list[float]


def times_of(old: Trials, new: Trials) -> Times:
    """On the job's clock, unless that misses a part of the job or much of the difference."""
    if all((*old.job_seconds, *new.job_seconds)):
        before, after = old.seconds, new.seconds
        on_it = min(after) - min(before)
        off_it = min(new.wall_seconds) - min(old.wall_seconds) - on_it
        if abs(off_it) <= max(thresholds.OFF_THE_CLOCK, abs(on_it) / 2):
            return Times("job", before, after)
    return Times("process", old.wall_seconds, new.wall_seconds)


def judged(old: Trials, new: Trials, confidence: float = thresholds.CONFIDENCE) -> trust.Judged:
    _, *sides = times_of(old, new)
    before, after = trust.in_turn(sides, old.busy or new.busy)
    return trust.difference(before, after, changed=False, confidence=confidence)


def _same_work(bench: Bench, old: Trials, new: Trials) -> bool:
    """A job may read what looks like a document, or its own commit. That shows in its counts."""
    counts = gate.counts_gated(old.counts, new.counts, {"tasks": 0, "bytes_read": 0})
    return bench.same_code and all(each.before == each.after for each in counts if each.outcome)


def gated(bench: Bench, before: Form, after: Form) -> tuple[Gated, ...]:
    old, new, limits = bench.of(before), bench.of(after), bench.rules.fail_over
    _, *sides = times_of(old, new)
    limit, at_most = (
        limits.get(TIME, USUAL_LIMIT),
        judged(old, new, thresholds.PASS_CONFIDENCE).high,
    )
    outcome = gate.of_time(judged(old, new), at_most, limit, _same_work(bench, old, new))
    was, now = map(median_low, sides)
    # Where only counts are named, the time need not be shown to pass. It can still fail.
    waived = outcome == "inconclusive" and TIME not in limits
    time = Gated(name=TIME, before=was, after=now, limit=limit, outcome=None if waived else outcome)
    return time, *gate.counts_gated(old.counts, new.counts, limits)


def settled_answer(bench: Bench, before: Form, after: Form) -> Sameness:
    """One trial of the reference cannot show what varies by itself, so it gets a second."""
    if not bench.compared(before, after).same and len(bench.of(before)) < LEAST_TURNS:
        bench.run(before)
    return bench.compared(before, after)


def surely_wins(found: trust.Judged) -> bool:
    """Of many edits, each looked at after every turn, one may just seem faster. This asks for more."""
    return found.result == "faster" and (found.high or 1) < 1 / thresholds.LEAST_CHANGE


def _is_settled(bench: Bench, before: Form, after: Form) -> bool:
    """An edit of `fix` must surely win, where any other change must pass its limits."""
    if not bench.strict:
        return gate.is_settled(gated(bench, before, after))
    found = judged(bench.of(before), bench.of(after))
    return surely_wins(found) or found.result in ("slower", "same")


def take_turns(bench: Bench, before: Form, after: Form, reference: Form, most: int) -> None:
    """After one trial of each, in the order B A A B, which cancels a steady drift.

    It ends early if the answer is not that of the `reference`.
    """
    for turn in range(1, most):
        first, second = (after, before) if turn % 2 != bench.accepted_is_new else (before, after)
        if settled_answer(bench, reference, after).same is False:
            return
        if turn >= LEAST_TURNS and _is_settled(bench, before, after):
            return
        if not bench.has_time_for(first, second):
            return
        bench.run(first)
        bench.run(second)


def context_of(trials: Trials) -> tuple[Evidence, RunContext]:
    assert trials.trace
    evidence, ucx = Evidence(trials.trace), trials.trace.info.workers[0].speaks_ucx
    transport = "ucx" if ucx else "tcp"
    return evidence, RunContext(evidence.device, transport, cold=True, hardware=machine.hardware())


def kind_of_workers(trials: Trials) -> dict[str, Any]:
    """As the fields of OnWorkers."""
    if not trials.trace:
        return {"device": "unknown", "stand_in": False}
    device, workers = Evidence(trials.trace).device, trials.trace.info.workers
    return {"device": device, "stand_in": device == "gpu" and any(w.stand_in for w in workers)}


def _explained(trials: Trials) -> Explanation | None:
    return explain(*context_of(trials)) if trials.trace else None


def _side(form: Form, trials: Trials, seconds: list[float], found: Explanation | None) -> Side:
    side = Side(
        title=form.title, seconds=tuple(seconds), wall_seconds=median_low(trials.wall_seconds)
    )
    if not found:
        return side
    account = {name: each and each / found.mean_slots for name, each in found.account.items()}
    seen = tuple(f"{r.file}:{r.line}: " * bool(r.file) + r.evidence for r in found.remedies)
    return side.model_copy(update={"workers": found.workers, "account": account, "evidence": seen})


def unseen_by_workers(form: Form, trials: Trials) -> str | None:
    """A module that the form changes, and that workers imported which cannot have got its source."""
    if not ((raw := trials.recorded.raw) and trials.trace and (outputs := trials.recorded.outputs)):
        return None
    hosts = {worker.host for worker in trials.trace.info.workers}
    if trials.recorded.made_cluster and hosts <= {None, socket.gethostname()}:
        return None
    theirs = {name for events in raw.workers.values() for name in events["modules"]} - {"__main__"}
    return next((n for n in sorted(theirs) if form.changes(outputs.modules.get(n, ""))), None)


def _findings(after: Form, old: Trials, new: Trials) -> Iterator[Finding]:
    if old.busy or new.busy:
        yield BUSY_MACHINE
    if stale := new.left_beside:
        yield Finding(
            code=Code.STALE_OUTPUT,
            message=f"{after.title} leaves {plural(len(stale), 'file')} of the other form's output "
            f"among its own, such as {stale[0]}. They are no part of the answer that was compared.",
            fix="Remove the old output before you change over, or have the job overwrite it whole.",
        )


def verification(bench: Bench, before: Form, after: Form) -> Verification:
    """Of the trials so far. A job that gives another answer is neither faster nor slower."""
    old, new = bench.of(before), bench.of(after)
    answer, times, found = bench.compared(before, after), times_of(old, new), judged(old, new)
    if uploads := old.uploads | new.uploads:
        answer = _uncompared(answer, remote_store(uploads))
    if module := unseen_by_workers(before, old) or unseen_by_workers(after, new):
        answer = _uncompared(answer, f"the cluster's workers have their own copy of '{module}'")
    if not bench.strict and (prepared := old.prepared ^ new.prepared):
        # An edit of `fix` is kept only for its gain, so never in code that no longer runs.
        answer = _uncompared(
            answer,
            f"only the first trial wrote {min(prepared)}, so the other form never made it. Remove "
            "it with --before-each COMMAND or, if it is only input, verify again",
        )
    places = ((each, new.place_of(each) or old.place_of(each)) for each in answer.differing)
    place = next((f"{name_of(each)}: {where}" for each, where in places if where), None)
    was, now = _explained(old), _explained(new)
    lines = (
        compared_lines(was.lines, now.lines, (old.trace, new.trace))
        if was and now and old.trace and new.trace
        else ()
    )
    workers, checks = kind_of_workers(new if new.trace else old), gated(bench, before, after)
    return Verification(
        **workers,
        same_answer=answer.same,
        answer=answer.sentence,
        first_difference=place,
        result="inconclusive" if answer.same is False or module else found.result,
        ratio=found.ratio,
        low=found.low,
        high=found.high,
        confidence=thresholds.CONFIDENCE,
        seconds_before=median_low(times.before),
        seconds_after=median_low(times.after),
        clock=times.clock,
        before=_side(before, old, times.before, was),
        after=_side(after, new, times.after, now),
        lines=tuple(lines),
        fail_over=bench.rules.fail_over.get(TIME, USUAL_LIMIT),
        gated=tuple(map(_unsure, checks)) if answer.same is False or module else checks,
        same_code=_same_work(bench, old, new),
        findings=(*[STAND_IN] * workers["stand_in"], *_findings(after, old, new)),
    )


def _unsure(each: Gated) -> Gated:
    return each.model_copy(update={"outcome": each.outcome and "inconclusive"})


def remote_store(uploads: set[str]) -> str:
    return f"the job writes to a remote store, through {min(uploads)}"


def not_compared(why: str) -> str:
    return f"The answer was not compared, because {why}."


def _uncompared(answer: Sameness, why: str) -> Sameness:
    """A difference that was seen stands."""
    return answer if answer.same is False else Sameness(None, not_compared(why))
