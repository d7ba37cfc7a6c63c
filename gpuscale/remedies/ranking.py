"""Asks the rules for their remedies, replays each change, and keeps those that are worth making."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.replay import Change, WhatIf
from gpuscale.analysis.results import CauseShare
from gpuscale.core.causes import Cause, Kind
from gpuscale.core.verdicts import Verdict
from gpuscale.remedies.results import Advice
from gpuscale.remedies.rule import Problem, Remedy, Rule, RunContext, Tier
from gpuscale.remedies.table import TOPICS

CURED_TOGETHER = (
    frozenset({Cause.DISPATCH, Cause.GRAPH}),
    frozenset({Cause.TRANSFER, Cause.SHUFFLE}),
    frozenset({Cause.SPILL, Cause.PAUSED}),
    frozenset({Cause.CORE_WAIT, Cause.SLOWDOWN}),
)
AGAINST_BASELINE = (Cause.SLOWDOWN, Cause.GRAPH_GROWTH)
"""These are in no single trial's account, so their loss is the least that removing them wins."""


@cache
def rules_of(topic: str) -> tuple[Rule, ...]:
    """In the order of their file, which runs from the particular to the general."""
    module = import_module(f"{__package__}.{topic}")
    return tuple(each for each in vars(module).values() if isinstance(each, Rule))


def proposals(problem: Problem) -> Iterator[tuple[Rule, Remedy]]:
    """From each topic, the first rule for the problem's cause that fires."""
    for topic in TOPICS:
        for rule in rules_of(topic):
            if (
                not rule.always
                and problem.cause in rule.causes
                and (remedy := rule.propose(problem))
            ):
                yield rule, remedy
                break


@dataclass(frozen=True, eq=False)
class _Offer:
    problem: Problem
    rule: Rule
    remedy: Remedy
    change: Change
    gain: float
    after_first: bool = False
    """Whether the gain is what is left once the first remedy has been applied."""

    @property
    def place(self) -> Place | None:
        """A setting or a larger machine is no line's doing."""
        remedy, by_line = self.remedy, self.problem.account.by_line
        if remedy.place or remedy.setting or self.rule.tier == Tier.MACHINE or not by_line:
            return remedy.place
        seconds = by_line.seconds[self.problem.cause].groupby(["file", "line"]).sum()
        file, line = seconds.idxmax()
        return Place(file, int(line)) if file and seconds.max() > 0 else None

    def advice(self, error: float) -> Advice:
        remedy, gain, seconds = self.remedy, self.gain, self.problem.account.seconds
        margin = seconds * (thresholds.PROMISE_MARGIN + min(error, 1) / 4)
        low = max(gain * (1 - thresholds.PROMISE_DOUBT[remedy.assumed]) - margin, 0)
        high, place = min(gain + margin, seconds), self.place
        saves = "After the first change, that saves" if self.after_first else "That saves"
        return Advice(
            code=self.rule.code,
            cause=self.problem.cause,
            text=f"{place}: " * bool(place) + f"{remedy.evidence} {remedy.advice} {saves} about "
            f"{gain:.2f} s of {seconds:.2f} s ({low:.2f} to {high:.2f}).",
            evidence=remedy.evidence,
            file=place.file if place else None,
            line=place.line if place else None,
            gain_seconds=gain,
            low=low,
            high=high,
            setting=remedy.setting,
            value=remedy.value,
        )


class _Ranking:
    def __init__(self, what_if: WhatIf, context: RunContext) -> None:
        self.what_if, self.context, self.account = what_if, context, what_if.account
        self.least = max(thresholds.LEAST_GAIN, thresholds.LEAST_GAIN_SHARE * self.account.seconds)

    def problem(self, share: CauseShare) -> Problem:
        return Problem(share, self.what_if.evidence, self.account, self.context)

    def booked(self, cause: Cause) -> CauseShare:
        """All of the trial's time under that cause, whether or not the baseline has it too."""
        seconds = self.account.causes[cause] / self.account.slots
        return CauseShare(cause=cause, kind=cause.kind, seconds=seconds, groups={})

    def gain(self, change: Change) -> float:
        return self.account.seconds - self.what_if.seconds_after(change)

    def offer(self, problem: Problem, rule: Rule, remedy: Remedy) -> _Offer:
        alike = (each for each in CURED_TOGETHER if problem.cause in each)
        change = remedy.change or Change(next(alike, frozenset({problem.cause})))
        gain = self.gain(change)
        # Spilling also blocks the event loop, which the replay does not follow.
        at_least_its_loss = problem.cause in AGAINST_BASELINE or problem.cause.kind == Kind.MEMORY
        if at_least_its_loss and not remedy.change:
            gain = max(gain, problem.share.seconds)
        return _Offer(problem, rule, remedy, change, gain)

    def for_waste(self, least: float) -> Iterator[_Offer]:
        for rule in (rule for topic in TOPICS for rule in rules_of(topic) if rule.always):
            problem = self.problem(self.booked(rule.causes[0]))
            if remedy := rule.propose(problem):
                offer = self.offer(problem, rule, remedy)
                if offer.gain >= (self.least if problem.cause.kind == Kind.MEMORY else least):
                    yield offer

    def for_cause(self, share: CauseShare) -> _Offer | None:
        """The earliest whose promise is close to the largest."""
        problem = self.problem(share)
        offers = [self.offer(problem, *proposal) for proposal in proposals(problem)]
        largest = max((offer.gain for offer in offers), default=0)
        enough = max(thresholds.CLOSE_PROMISE * largest, self.least)
        return next((offer for offer in offers if offer.gain >= enough), None)

    def left_after(self, first: _Offer, offer: _Offer) -> float:
        if offer.problem.cause in AGAINST_BASELINE:  # The replay cannot tell what they share.
            return min(offer.gain, self.account.seconds - first.gain)
        return min(self.gain(first.change | offer.change) - first.gain, offer.gain)

    def ordered(self, offers: list[_Offer]) -> list[_Offer]:
        """Two remedies for the same seconds are one, so each must still gain after the first."""
        best = max(offer.gain for offer in offers if offer.rule.tier == offers[0].rule.tier)
        first = next(offer for offer in offers if offer.gain >= thresholds.SAME_PROMISE * best)
        left = {offer: self.left_after(first, offer) for offer in offers if offer is not first}
        kept = [offer for offer in left if left[offer] >= self.least]
        if any(left[offer] > first.gain for offer in kept):
            return sorted([first, *kept], key=lambda offer: -offer.gain)
        later = (
            replace(offer, gain=left[offer], after_first=True) if offer.gain > first.gain else offer
            for offer in kept
        )
        return [first, *sorted(later, key=lambda offer: -offer.gain)]


def remedies(
    verdict: str, causes: Sequence[CauseShare], what_if: WhatIf, context: RunContext
) -> tuple[Advice, ...]:
    """Largest gain first. `causes` are of the loss, largest first; the evidence must be sound."""
    if not len(what_if.evidence.start):
        return ()
    ranking = _Ranking(what_if, context)
    asked = [ranking.booked(Cause.SPILL), ranking.booked(Cause.PAUSED)]
    asked = [share for share in asked if share.seconds >= ranking.least]
    if verdict not in (Verdict.NONE, Verdict.UNKNOWN):
        curable = [share for share in causes if share.seconds > 0 and Cause(share.cause).removable]
        leading = [share for share in curable if verdict in (share.kind, Verdict.MIXED)][:1]
        asked = [*leading, *(share for share in curable if share.seconds >= ranking.least), *asked]
    offers = [
        *ranking.for_waste(max(ranking.least, thresholds.WASTE_SHARE * what_if.account.seconds))
    ]
    offers += filter(None, map(ranking.for_cause, {s.cause: s for s in asked[::-1]}.values()))
    by_rule = {offer.rule: offer for offer in sorted(offers, key=lambda offer: offer.gain)}
    order = [rule for topic in TOPICS for rule in rules_of(topic) if rule in by_rule]
    offers = [by_rule[rule] for rule in sorted(order, key=lambda rule: rule.tier)]
    return tuple(offer.advice(what_if.error) for offer in offers and ranking.ordered(offers))


def advise(
    verdict: str, causes: Sequence[CauseShare], what_if: WhatIf, context: RunContext
) -> Advice | None:
    """The first of the remedies."""
    return next(iter(remedies(verdict, causes, what_if, context)), None)
