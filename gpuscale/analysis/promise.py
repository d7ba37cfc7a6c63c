"""The time that a run would take with a cause removed."""

from gpuscale.analysis.account import Account
from gpuscale.analysis.intervals import spans
from gpuscale.analysis.predict import QUICK_TASKS
from gpuscale.analysis.replay import fit_capacities, replay
from gpuscale.analysis.replay_model import Model, build_model, without
from gpuscale.analysis.stages import SHAPE_CAUSES
from gpuscale.model.causes import causes_of
from gpuscale.model.trace import Trace

# The replay knows these only as part of the tasks, so they come off as the account has them.
_NOT_REPLAYED = frozenset({"graph_growth", "unexplained"})
MOST_OVERSHOOT = 1.5
"""A replay this much slower than the run has a fault of its own, whose cure must not be promised."""


class Promises:
    """Replays where the graph is known, small and fits the run; otherwise takes the cause's account share."""

    def __init__(
        self, trace: Trace, account: Account, base: tuple[Trace, Account] | None = None
    ) -> None:
        self.trace, self.account = trace, account
        self.model: Model | None = None
        if not trace.info.stream_only and 0 < len(trace["tasks"]) <= QUICK_TASKS:
            self.model = fit_capacities(build_model(trace, account, *(base or (trace, account))))
            self.replayed = replay(self.model, self.model.workers).seconds
            if self.replayed > MOST_OVERSHOOT * account.seconds:
                self.model = None

    def seconds_without(self, causes: frozenset[str]) -> float:
        account, model = self.account, self.model
        booked = sum(account.causes[cause] for cause in causes) / account.slots
        if model is None or causes <= _NOT_REPLAYED:
            start, stop = spans(self.trace["tasks"])
            only_idle = causes <= causes_of("scheduling") or self.trace.info.stream_only
            splits = any(account.causes[cause] > 0 for cause in causes & set(SHAPE_CAUSES))
            longest = float((stop - start).max(initial=0)) if only_idle and not splits else 0.0
            return min(max(account.seconds - booked, longest), account.seconds)
        changed = replay(without(model, causes, account.slots), model.workers).seconds
        # Time that the replay misses is put down to the cause, as far as the account has it there.
        missed = account.seconds - self.replayed
        if missed > 0:
            lost = account.seconds - account.classes["useful"] / account.slots
            changed += missed * (1 - min(booked / lost, 1)) if lost > 0 else missed
        else:
            changed *= account.seconds / self.replayed
        return min(changed, account.seconds)
