"""Asks each topic for its remedy, and picks the earliest whose promise is close to the largest."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module

from gpuscale.analysis import thresholds
from gpuscale.analysis.remedies.overhead import NO_OVERHEAD
from gpuscale.analysis.remedies.rule import Effect, Problem, Remedy, Rule, RunContext
from gpuscale.analysis.remedies.table import TOPICS
from gpuscale.analysis.replay import WhatIf
from gpuscale.model.causes import Cause
from gpuscale.model.report import Advice, CauseShare
from gpuscale.model.verdicts import Verdict

CURED_TOGETHER = (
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
    """From each topic, the first rule that fires."""
    for topic in TOPICS:
        for rule in rules_of(topic):
            if problem.cause in rule.causes and (remedy := rule.propose(problem)):
                yield rule, remedy
                break


def _usual_effect(cause: Cause) -> Effect:
    if cause in NO_OVERHEAD.causes:
        return NO_OVERHEAD
    together = next((each for each in CURED_TOGETHER if cause in each), frozenset({cause}))
    return Effect(together, cause.phrase)


def _with_promise(problem: Problem, rule: Rule, remedy: Remedy, what_if: WhatIf) -> Advice:
    effect, seconds = remedy.effect or _usual_effect(problem.cause), problem.account.seconds
    gain = seconds - what_if.seconds_without(effect.causes, effect.splitting)
    if problem.cause in AGAINST_BASELINE and problem.cause in effect.causes:
        gain = max(gain, problem.share.seconds)
    return Advice(
        code=rule.code,
        cause=problem.cause,
        text=f"{remedy.text} With no time lost to {effect.phrase}, the run would be about "
        f"{gain:.2f} s shorter (it takes {seconds:.2f} s).",
        gain_seconds=gain,
        setting=remedy.setting,
        value=remedy.value,
    )


def advise(
    verdict: str, causes: Sequence[CauseShare], what_if: WhatIf, context: RunContext
) -> Advice | None:
    """The best remedy for the largest cause in the verdict's class.

    None for the verdicts `none` and `unknown`, and when no rule promises anything.
    """
    curable = (share for share in causes if share.seconds > 0 and Cause(share.cause).removable)
    leading = next((share for share in curable if verdict in (share.kind, Verdict.MIXED)), None)
    if leading is None:
        return None
    problem = Problem(leading, what_if.evidence, what_if.account, context)
    offers = [_with_promise(problem, *proposal, what_if) for proposal in proposals(problem)]
    largest = max((offer.gain_seconds or 0 for offer in offers), default=0)
    enough = max(thresholds.CLOSE_PROMISE * largest, thresholds.LEAST_GAIN)
    return next((offer for offer in offers if (offer.gain_seconds or 0) >= enough), None)
