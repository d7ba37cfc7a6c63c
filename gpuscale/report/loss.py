"""The loss against the baseline, by cause, and the classic scaling figures."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.results import CauseShare
from gpuscale.core.causes import LOSS_CLASSES, ON_HOST, Cause, Kind, by_class, causes_of


@dataclass(frozen=True, eq=False)
class Loss:
    """In seconds of the run. The causes sum to `seconds`."""

    seconds: float
    efficiency: float
    speedup: float
    causes: dict[str, float]
    groups: pd.DataFrame
    by_line: pd.DataFrame | None = None

    @property
    def classes(self) -> dict[str, float]:
        return by_class(self.causes, LOSS_CLASSES)


def _name_extra_work(table: pd.DataFrame, changed: np.ndarray, calls: np.ndarray) -> pd.Series:
    """Tasks' own work beyond the baseline's is a loss. Moves it, and returns how each cause changed.

    `calls` are the rows of work outside tasks. Every worker runs it, so more of it is a part that
    was not divided among them.
    """
    seconds, column = table.to_numpy(float, copy=True), table.columns.get_loc
    before = seconds.sum(axis=0)

    def move(cause: Cause, to: Cause, rows: np.ndarray) -> None:
        seconds[rows, column(to)] += seconds[rows, column(cause)]
        seconds[rows, column(cause)] = 0.0

    for cause in sorted({*causes_of(Kind.USEFUL), *ON_HOST}):
        move(cause, Cause.SERIAL, calls)
        move(cause, Cause.GRAPH_GROWTH, changed)
        move(cause, Cause.SLOWDOWN, ~changed)
    # Decoding the same bytes more slowly is computing for longer; faster storage would not help.
    move(Cause.DECODE, Cause.SLOWDOWN, ~changed)
    table.iloc[:] = seconds
    return pd.Series(seconds.sum(axis=0) - before, table.columns)


def one_for_each_worker(*accounts: Account) -> list[str]:
    """The groups that have as many tasks as workers at each worker count. They are no graph that grew."""
    groups = (each.inside.index[each.inside["tasks"] == len(each.busy)] for each in accounts)
    return sorted(set.intersection(*map(set, groups)))


def loss(now: Account, baseline: Account, work: float = 1.0) -> Loss:
    """`work` is 1 for strong scaling, and the ratio of slots for weak scaling."""
    causes: dict[str, float] = {
        cause: (now.causes[cause] - baseline.causes[cause] * work) / now.slots for cause in Cause
    }
    groups = now.groups.sub(baseline.groups * work, fill_value=0) / now.slots

    counts = now.inside["tasks"].reindex(groups.index, fill_value=0)
    before = baseline.inside["tasks"].reindex(groups.index, fill_value=0) * work
    shared = ~groups.index.isin(one_for_each_worker(now, baseline))
    graph_grew = counts[shared].sum() > thresholds.GROWTH * before[shared].sum()
    changed = ((counts > thresholds.GROWTH * before) | (counts == 0)) & graph_grew & shared

    calls = (counts == 0) & (before == 0)  # They give no result, and so count as no tasks.

    for name, change in _name_extra_work(groups, changed.to_numpy(), calls.to_numpy()).items():
        causes[name] += float(change)
    for name in sorted(causes_of(Kind.USEFUL)):  # What is left is the work of a GPU for no task.
        causes[Cause.SLOWDOWN] += causes[name]
        causes[name] = 0.0
    by_line = None
    if now.by_line and baseline.by_line:
        by_line = now.by_line.seconds.sub(baseline.by_line.seconds * work, fill_value=0) / now.slots
        _name_extra_work(
            by_line, *(by_line.index.isin(groups.index[m], "group") for m in (changed, calls))
        )

    lost = now.seconds - baseline.seconds * work * baseline.slots / now.slots
    efficiency = 1 - lost / now.seconds
    return Loss(lost, efficiency, efficiency * now.slots / baseline.slots, causes, groups, by_line)


def overhead_by_line(account: Account) -> pd.DataFrame | None:
    """With no baseline, all that is not useful work counts as lost."""
    if account.by_line is None:
        return None
    return account.by_line.seconds * [cause.kind != Kind.USEFUL for cause in Cause] / account.slots


def shares(causes: dict[str, float], groups: pd.DataFrame, least: float) -> tuple[CauseShare, ...]:
    """The causes that matter, largest first, each with its leading task groups."""
    return tuple(
        CauseShare(
            cause=cause,
            kind=Cause(cause).kind,
            seconds=seconds,
            groups={
                str(name): float(value)
                for name, value in groups[cause].nlargest(5).items()
                if value > max(thresholds.LISTED_GROUP * seconds, 0)
            },
        )
        for cause, seconds in sorted(causes.items(), key=lambda item: -item[1])
        if abs(seconds) > least
    )


def pop_factors(now: Account, baseline: Account, work: float) -> dict[str, float] | None:
    """The POP efficiencies. The ideal network is the run less its communication."""
    busiest = float(now.busy.max())
    if busiest <= 0:
        return None
    ideal = max(busiest, now.seconds - now.classes[Kind.COMMUNICATION] / now.slots)
    computed = float(now.busy.mean()) * now.slots
    return {
        "load_balance": float(now.busy.mean()) / busiest,
        "serialization": busiest / ideal,
        "transfer": ideal / now.seconds,
        "computation_scaling": float(baseline.busy.mean()) * baseline.slots * work / computed,
    }


def karp_flatt(speedup: float, times_the_slots: float) -> float | None:
    """The serial fraction that would explain this speed-up under Amdahl's law."""
    if times_the_slots <= 1:
        return None
    return (1 / speedup - 1 / times_the_slots) / (1 - 1 / times_the_slots)
