"""The same job with causes taken away, and the time that it would then take."""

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
from gpuscale.analysis.intervals import Ints
from gpuscale.analysis.replay.fitting import build_model, fit_capacities
from gpuscale.analysis.replay.links import Link
from gpuscale.analysis.replay.model import ReplayModel
from gpuscale.analysis.replay.simulation import replay
from gpuscale.model.causes import Cause, Kind, causes_of
from gpuscale.model.trace import Trace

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
    Cause.CORE_WAIT: lambda m: replace(m, cores=math.inf),
    Cause.SLOWDOWN: lambda m: replace(
        m, capacity={name: tasks for name, tasks in m.capacity.items() if name != "blocked"}
    ),
}
"""For the causes that the simulation has a resource for. Others in tasks or on the client need none."""
_DEMANDS = ("cpu", "decode", "packing", "storage", "blocked", "shuffle", "spill", "weight")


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
        home=np.where(copies[old] > 1, -1, model.home[old]),
        rank=np.where(copies[old] > 1, -1, model.rank[old]),
        **{name: getattr(model, name)[old] * share for name in _DEMANDS},
    )


def without(model: ReplayModel, causes: frozenset[Cause], slots: int) -> ReplayModel:
    """The same job with these causes taken away, baseline share and all."""
    for cause in causes & REMOVALS.keys():
        model = REMOVALS[cause](model)
    left = 1 - sum(share for cause, share in model.shares.items() if cause in causes)
    client = {cause: seconds for cause, seconds in model.client.items() if cause not in causes}
    model = replace(model, cpu=model.cpu * left, blocked=model.blocked * left, client=client)
    rows = [model.splittable[cause] for cause in SHAPE_CAUSES if cause in causes]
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

    def _by_account(self, causes: frozenset[Cause]) -> float:
        """Removing idle time alone cannot make the run shorter than its longest task."""
        account, evidence = self.account, self.evidence
        only_idle = causes <= causes_of(Kind.SCHEDULING) or evidence.trace.info.stream_only
        splits = any(account.causes[cause] > 0 for cause in causes.intersection(SHAPE_CAUSES))
        longest = float(evidence.duration.max(initial=0)) if only_idle and not splits else 0.0
        return min(max(account.seconds - self._booked(causes), longest), account.seconds)

    def seconds_without(
        self, causes: frozenset[Cause], splitting: Mapping[Cause, Ints] | None = None
    ) -> float:
        """`splitting` names further tasks that removing a cause of the graph's shape would split."""
        if self._replayed is None:
            return self._by_account(causes)
        account, (model, replayed) = self.account, self._replayed
        known = causes & {*REMOVALS, *SHAPE_CAUSES, *model.shares, *model.client}
        if not known:
            return self._by_account(causes)
        more = {c: np.union1d(model.splittable[c], rows) for c, rows in (splitting or {}).items()}
        model = replace(model, splittable=model.splittable | more)
        changed = replay(without(model, known, account.slots), model.workers).seconds
        # Time that the replay misses is put down to the cause, as far as the account has it there.
        missed = account.seconds - replayed
        if missed > 0:
            lost = account.seconds - account.classes[Kind.USEFUL] / account.slots
            changed += missed * (1 - min(self._booked(known) / lost, 1)) if lost > 0 else missed
        else:
            changed *= account.seconds / replayed
        return min(max(changed - self._booked(causes - known), 0), account.seconds)
