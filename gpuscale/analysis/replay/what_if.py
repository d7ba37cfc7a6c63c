"""The same job after a change, and the time that it would then take."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.stages import SHAPE_CAUSES
from gpuscale.analysis.replay.change import WORK, Change, edited
from gpuscale.analysis.replay.fitting import build_model, fit_capacities
from gpuscale.analysis.replay.links import Link
from gpuscale.analysis.replay.model import ReplayModel
from gpuscale.analysis.replay.simulation import replay
from gpuscale.core.causes import Cause, Kind, causes_of
from gpuscale.core.intervals import Ints
from gpuscale.core.trace import Trace

REMOVALS: dict[Cause, Callable[[ReplayModel], ReplayModel]] = {
    Cause.STORAGE: lambda m: replace(m, storage=0 * m.storage),
    Cause.DECODE: lambda m: replace(m, decode=0 * m.decode),
    Cause.SERIALIZATION: lambda m: replace(m, packing=0 * m.packing),
    Cause.SHUFFLE: lambda m: replace(m, shuffle=0 * m.shuffle),
    Cause.SPILL: lambda m: replace(m, spill=0 * m.spill),
    Cause.PAUSED: lambda m: replace(m, spill=0 * m.spill),
    Cause.TRANSFER: lambda m: replace(m, link=Link(m.link.latency)),
    Cause.DISPATCH: lambda m: replace(m, gap=0.0, worker_cpu=0.0, scheduler_cpu=0.0),
    Cause.GRAPH: lambda m: replace(m, release=0 * m.release),
    Cause.IMBALANCE: lambda m: replace(m, home=0 * m.home - 1, rank=0 * m.rank - 1),
    Cause.SETUP: lambda m: replace(m, setups=[(0.0, 0.0)] * len(m.setups)),
    Cause.CORE_WAIT: lambda m: replace(m, cores=math.inf),
    Cause.SLOWDOWN: lambda m: replace(
        m, capacity={name: tasks for name, tasks in m.capacity.items() if name != "blocked"}
    ),
}
"""For the causes that the simulation has a resource for. Others in tasks or on the client need none."""


def _split(model: ReplayModel, rows: Ints, slots: int) -> ReplayModel:
    """Spread each of these tasks evenly: its pieces run side by side, and it only joins them."""
    copies = np.ones(len(model.cpu), dtype=int)
    copies[rows] = slots + 1
    old = np.repeat(np.arange(len(copies)), copies)
    last = np.cumsum(copies) - 1
    share = np.where(copies[old] > 1, 1 / slots, 1.0)
    share[last[rows]] = 0
    nbytes = model.nbytes[old] * (copies[old] == 1)
    inputs: list[list[int]] = []
    for task, (first, end) in enumerate(pairwise([0, *(last + 1)])):
        needs = [int(last[each]) for each in model.inputs[task]]
        if end - first > 1:
            nbytes[needs] /= slots
            inputs += [needs] * slots + [list(range(first, end - 1))]
        else:
            inputs.append(needs)
    return replace(
        model,
        inputs=inputs,
        nbytes=nbytes,
        epoch=model.epoch[old],
        release=model.release[old],
        setup_of=model.setup_of[old],
        home=np.where(copies[old] > 1, -1, model.home[old]),
        rank=np.where(copies[old] > 1, -1, model.rank[old]),
        **{name: getattr(model, name)[old] * share for name in (*WORK, "weight")},
    )


def without(
    model: ReplayModel, causes: frozenset[Cause], slots: int, spread: Ints | None = None
) -> ReplayModel:
    """The same job with these causes taken away, baseline share and all, and these tasks spread."""
    for cause in causes & REMOVALS.keys():
        model = REMOVALS[cause](model)
    left = 1 - sum(share for cause, share in model.shares.items() if cause in causes)
    client = {cause: seconds for cause, seconds in model.client.items() if cause not in causes}
    model = replace(model, cpu=model.cpu * left, blocked=model.blocked * left, client=client)
    rows = [model.splittable[cause] for cause in SHAPE_CAUSES if cause in causes]
    rows += [spread] if spread is not None and len(spread) else []
    return _split(model, np.unique(np.concatenate(rows)), slots) if rows else model


class WhatIf:
    """Answers by replay where the graph is known, small and fits the run; else from the account."""

    def __init__(
        self,
        trace: Trace | Evidence,
        account: Account,
        base: tuple[Trace | Evidence, Account] | None = None,
    ) -> None:
        self.evidence, self.account = Evidence.of(trace), account
        self.base = base or (self.evidence, account)

    @cached_property
    def _replayed(self) -> tuple[ReplayModel, float] | None:
        """The model, and the time that it gives for the run as it was."""
        tasks = len(self.evidence.start)
        if self.evidence.trace.info.stream_only or not 0 < tasks <= thresholds.QUICK_TASKS:
            return None
        model = fit_capacities(build_model(self.evidence, self.account, *self.base))
        seconds = replay(model, model.workers).seconds
        too_slow = seconds > thresholds.MOST_OVERSHOOT * self.account.seconds
        return None if too_slow else (model, seconds)

    def _booked(self, causes: frozenset[Cause]) -> float:
        return sum(self.account.causes[cause] for cause in causes) / self.account.slots

    def _without_booked(self, causes: frozenset[Cause]) -> float:
        """Removing idle time alone cannot make the run shorter than its longest task."""
        account, evidence = self.account, self.evidence
        only_idle = causes <= causes_of(Kind.SCHEDULING) or evidence.trace.info.stream_only
        splits = any(account.causes[cause] > 0 for cause in causes.intersection(SHAPE_CAUSES))
        longest = float(evidence.duration.max(initial=0)) if only_idle and not splits else 0.0
        return min(max(account.seconds - self._booked(causes), longest), account.seconds)

    def _by_account(self, change: Change) -> float:
        """What is saved inside tasks counts as if it were spread evenly."""
        evidence, account = self.evidence, self.account
        off_cpu = evidence.duration - evidence.trace["tasks"]["cpu"].fillna(0).to_numpy()
        saved = np.maximum(change.work * evidence.duration, change.waiting * off_cpu).sum()
        if Cause.DISPATCH not in change.causes:
            saved += np.mean(change.overhead) * account.causes[Cause.DISPATCH]
        if np.any(change.together):  # The slots that waited for each round can run the next.
            idle = np.sum(account.waited_for * change.together) + account.causes[Cause.DISPATCH]
            saved += idle * thresholds.NEARLY_ALL * np.mean(change.together)
        elif len(change.spread):
            saved += account.waited_for[change.spread].sum() * change.causes.isdisjoint(
                SHAPE_CAUSES
            )
        causes = (
            change.causes.difference(SHAPE_CAUSES) if np.any(change.together) else change.causes
        )
        return self._without_booked(causes) - float(saved) / account.slots

    def _by_replay(self, change: Change, model: ReplayModel, replayed: float) -> float:
        account, client = self.account, sum(model.client.values())
        durations = self.evidence.duration
        known = change.causes & {*REMOVALS, *SHAPE_CAUSES, *model.shares, *model.client}
        if not (known or change.edits_tasks):
            return self._without_booked(change.causes)

        def on_the_cluster(job: ReplayModel) -> float:
            return replay(job, job.workers).seconds - sum(job.client.values())

        after = without(edited(model, change), known, round(account.slots), change.spread)
        seconds, missed = on_the_cluster(after), account.seconds - replayed
        if missed <= 0:
            seconds *= max(account.seconds - client, 0) / max(
                replayed - client, thresholds.ROUNDING
            )
        else:
            # Time that the replay misses goes with the work that the change takes away, and with
            # its causes as far as the account has it there.
            lost = account.seconds - account.classes[Kind.USEFUL] / account.slots
            left = 1 - min(self._booked(known) / lost, 1) if lost > 0 else 1.0
            if change.edits_tasks:
                shorter = seconds / max(replayed - client, thresholds.ROUNDING)
                # Waits for a core that it misses are for helper threads, which follow the work.
                crowded = min(self._booked(frozenset({Cause.CORE_WAIT})) / missed, 1)
                work = 1 - np.sum(change.work * durations) / max(
                    durations.sum(), thresholds.ROUNDING
                )
                left = min(left, shorter + crowded * min(work - shorter, 0))
            seconds += missed * left
        return seconds + sum(after.client.values()) - self._booked(change.causes - known)

    def seconds_after(self, change: Change) -> float:
        """The time of the changed job. It is never taken to be longer than the run."""
        replayed = self._replayed
        seconds = self._by_replay(change, *replayed) if replayed else self._by_account(change)
        gone = sum(s for cause, s in self.account.client.items() if cause in change.causes)
        seconds += change.added - max(
            min(change.client, sum(self.account.client.values()) - gone), 0
        )
        least, trace = 0.0, self.evidence.trace
        if trace.info.cores and not change.causes:  # What is left to compute still needs cores.
            least = (trace["tasks"]["cpu"].fillna(0) * (1 - change.work)).sum() / trace.info.cores
        return min(max(float(seconds), float(least)), self.account.seconds)

    def seconds_without(
        self, causes: frozenset[Cause], splitting: Mapping[Cause, Ints] | None = None
    ) -> float:
        """`splitting` names further tasks that removing a cause of the graph's shape would split."""
        spread = np.concatenate([Change().spread, *(splitting or {}).values()])
        return self.seconds_after(Change(causes, spread))

    @property
    def error(self) -> float:
        """By what share the replay misses the run as it was."""
        if self._replayed is None:
            return thresholds.TRUSTED_ERROR
        return abs(self._replayed[1] / self.account.seconds - 1)
