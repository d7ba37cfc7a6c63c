"""Which trials a worker count gets, and on which clusters."""

from collections.abc import Iterator, Sequence
from typing import Any

from gpuscale.core.run import Trial
from gpuscale.core.spec import Spec

STEP = 2
"""Timed trials on each cluster of a sweep that stops early. Fewer would show no noise."""
MOST_REPEATS = 6
MOST_REPEATS_IN_A_BUDGET = 12


def with_default_protocol(values: dict[str, Any], resumed: Spec | None = None) -> dict[str, Any]:
    """Unless `repeats` is given, a sweep begins with few trials and adds what its verdict needs."""
    if "repeats" in values:
        return values
    if resumed:
        return resumed.model_dump(include={"repeats", "max_repeats", "rounds"}) | values
    rounds = str(values.get("rounds", 1))
    least = max(STEP, int(rounds) if rounds.isdecimal() else 1)
    most = MOST_REPEATS_IN_A_BUDGET if values.get("budget") else MOST_REPEATS
    return {"repeats": least, "max_repeats": max(most, least), "rounds": 1} | values


def planned(spec: Spec, done: Sequence[Trial] = ()) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each round of one worker count, with the kinds of the trials that it still lacks."""
    rounds = min(spec.rounds, spec.repeats)
    for turn in range(rounds):
        had = [trial.kind for trial in done if trial.round == turn]
        wanted = len(range(turn, spec.repeats, rounds))
        kinds = ["timed"] * (wanted - had.count("timed"))
        kinds += ["unsynced"] * (wanted * spec.time_unsynced - had.count("unsynced"))
        if kinds:
            kinds += ["dask_report"] * (spec.performance_report and turn == rounds - 1)
            yield turn, ("warmup",) * spec.warmup + tuple(kinds)


def further(spec: Spec, timed: int) -> tuple[str, ...]:
    """The trials of one more cluster, for a worker count that has so many timed. Empty at the limit."""
    more = min(STEP, (spec.max_repeats or 0) - timed)
    return ("warmup",) * spec.warmup + ("timed",) * more if more > 0 else ()


def most_further(spec: Spec, timed: int = 0) -> int:
    """How many trials a worker count can get beyond those planned, and the timed ones that it has."""
    counts = range(max(spec.repeats, timed), spec.max_repeats or 0, STEP)
    return sum(len(further(spec, count)) for count in counts)
