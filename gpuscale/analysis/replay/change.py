"""A change to a job, in the terms that the replay understands."""

from dataclasses import dataclass, field, replace

import numpy as np

from gpuscale.analysis.evidence.stages import Mask, SmallInts
from gpuscale.analysis.replay.model import ReplayModel
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Ints

Share = np.ndarray | float
WORK = ("cpu", "decode", "packing", "storage", "blocked", "shuffle", "spill")


@dataclass(frozen=True, eq=False)
class Change:
    """Arrays are per task. A share is the part that the change takes away."""

    causes: frozenset[Cause] = frozenset()
    """These go altogether."""
    spread: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    """Tasks that are split over all slots."""
    work: Share = 0.0
    """Share of all that a task does."""
    waiting: Share = 0.0
    """Share of what it spends blocked or in storage."""
    overhead: Share = 0.0
    """Share of Dask's cost for it, and of the bytes that its result moves."""
    together: Mask | bool = False
    """Tasks whose computations become one."""
    client: float = 0.0
    """Seconds of the client's work in which no task ran."""
    submitting: float = 0.0
    """Share of the client's work between the submissions of one computation."""
    threads: int = 1
    """Times as many threads on each worker. Only the replay can tell what they win."""
    added: float = 0.0
    """Seconds that the changed job spends on something new; or, if negative, saves outside the replay."""

    def __or__(self, other: "Change") -> "Change":
        """Both. They may take away the same time, so the larger share counts and not their sum."""
        shares = ("work", "waiting", "overhead", "client", "submitting", "threads")
        return Change(
            self.causes | other.causes,
            np.union1d(self.spread, other.spread),
            added=self.added + other.added,
            together=self.together | other.together,
            **{name: np.maximum(getattr(self, name), getattr(other, name)) for name in shares},
        )

    @property
    def edits_tasks(self) -> bool:
        parts = (self.work, self.waiting, self.overhead, self.together, self.submitting)
        return bool(len(self.spread)) or self.threads > 1 or any(map(np.any, parts))


def _joined(epoch: SmallInts, together: Mask) -> SmallInts:
    """Neighbouring epochs that both have such tasks become one."""
    has = np.bincount(epoch, together) > 0
    begins = np.append(True, ~(has[1:] & has[:-1]))
    return (np.cumsum(begins, dtype=np.int32) - 1)[epoch]


def edited(model: ReplayModel, change: Change) -> ReplayModel:
    """With the change's shares taken away. Its causes, spreading and seconds are left to the caller."""
    work = {name: getattr(model, name) * (1 - change.work) for name in WORK}
    for name in ("blocked", "storage"):
        work[name] = work[name] * (1 - change.waiting)
    together = np.broadcast_to(change.together, model.epoch.shape)
    return replace(
        model,
        threads=int(model.threads * change.threads),
        weight=model.weight * (1 - change.overhead),
        nbytes=model.nbytes * (1 - change.overhead),
        release=model.release * (1 - change.submitting),
        epoch=_joined(model.epoch, together),
        **work,
    )
