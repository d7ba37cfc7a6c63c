"""Work that only each worker's first task does, such as loading a model or compiling."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.sampled import task_samples
from gpuscale.core.intervals import Floats, Ints
from gpuscale.core.trace import Trace


class Setup(NamedTuple):
    tasks: Ints
    """The first of one group on each worker."""
    share: Floats
    """Of the time of each of them."""
    function: str
    """The outermost `module:function` that they run and the later ones do not."""
    later_seconds: float


def _slow_starts(trace: Trace) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The first tasks and the later ones, of each group whose first are slow on every worker."""
    tasks = trace["tasks"]
    tasks = tasks.assign(own=tasks["stop"] - tasks["start"] - tasks["core_wait"].fillna(0))
    firsts = tasks.drop_duplicates(["group", "worker"])
    quickest = firsts.groupby("group", observed=True)["own"].min()
    for group in quickest.index[quickest > thresholds.LONG_SECONDS]:
        first = firsts[firsts["group"] == group]
        later = tasks[tasks["group"] == group].drop(first.index)
        if len(later) < thresholds.LEAST_PEERS:
            continue
        slow = quickest[group] > thresholds.STRAGGLER * later["own"].median()
        larger = first["nbytes"].median() > thresholds.STRAGGLER * later["nbytes"].median()
        if slow and not larger:
            yield first, later


def setups(trace: Trace) -> list[Setup]:
    """Being slow is not enough, as a large partition is too: the stacks must show other work."""
    found = []
    for first, later in _slow_starts(trace):
        samples, stacks = task_samples(trace), trace["stacks"]["frames"]
        early, late = (samples[samples["task"].isin(each.index)] for each in (first, later))
        if len(late) < thresholds.LEAST_PEERS:
            continue
        # With threads, a worker's next tasks begin while its first still sets up.
        late = late[later["start"][late["task"]].to_numpy() >= first["stop"].min()]
        usual = {frame for each in late["stack"].unique() for frame in stacks[each].split(";")}
        new = {
            each: next((f for f in stacks[each].split(";")[:-1] if f not in usual), None)
            for each in early["stack"].unique()
        }
        early = early.assign(function=early["stack"].map(new))
        by_function = early.groupby("function")["seconds"].sum()
        unusual = early.dropna().groupby("task")["seconds"].sum().reindex(first.index, fill_value=0)
        share = (unusual / (first["stop"] - first["start"])).to_numpy()
        typical = float(later["own"].median())
        explained = share * first["own"] >= thresholds.MAJORITY * (first["own"] - typical)
        if usual and explained.all() and by_function.max() >= thresholds.MAJORITY * unusual.sum():
            function = str(by_function.idxmax())
            found.append(Setup(first.index.to_numpy(), np.minimum(share, 1), function, typical))
    return found
