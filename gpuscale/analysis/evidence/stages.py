"""The shape of the recorded graph: when tasks became ready, and why one may run alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpuscale.analysis import thresholds
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, spans
from gpuscale.core.trace import Trace

SHAPE_CAUSES = (Cause.STRAGGLER, Cause.FEW_PARTITIONS, Cause.SERIAL)
Mask = NDArray[np.bool_]
SmallInts = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Graph:
    """Per task. A stage is the tasks at one depth of one epoch."""

    ready: Floats
    epoch: SmallInts
    """A new epoch begins when the client submits work to a cluster that has none left."""
    stage: SmallInts
    width: SmallInts
    """Tasks in the same stage."""


@dataclass(frozen=True, eq=False)
class Stages:
    """Per task: how it compares with the others of its stage."""

    slowness: Floats
    """Its time over the median of its peers."""
    outlasts: Mask
    """Whether it runs on long after most of its stage: a straggler, or one of a few slow tasks."""
    shape: dict[Cause, Mask]
    """What to call the idle time of slots that wait for it: one of SHAPE_CAUSES."""


def _depths(trace: Trace) -> SmallInts:
    edges = trace["edges"].sort_values("target", kind="stable")
    source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
    depths = [0] * len(trace["tasks"])
    for offset in range(0, len(source), 100_000):
        chunk = slice(offset, offset + 100_000)
        for before, after in zip(source[chunk].tolist(), target[chunk].tolist(), strict=True):
            if depths[after] <= depths[before]:
                depths[after] = depths[before] + 1
    return np.array(depths, dtype=np.int32)


def _numbered(outer: np.ndarray, inner: np.ndarray) -> SmallInts:
    """A number for each distinct pair."""
    pairs = outer.astype(np.int64) * (int(inner.max(initial=0)) + 1) + inner
    return pd.factorize(pairs)[0].astype(np.int32)


def _sizes(numbers: SmallInts) -> SmallInts:
    return np.bincount(numbers).astype(np.int32)[numbers]


def _medians(values: Floats, numbers: SmallInts) -> Floats:
    return pd.Series(values).groupby(numbers).median().to_numpy()[numbers]


def graph_of(trace: Trace) -> Graph:
    tasks, edges = trace["tasks"], trace["edges"]
    start, stop = spans(tasks)
    submitted = np.fmin(tasks["submitted"].to_numpy(), start)
    ready = submitted.copy()
    np.maximum.at(ready, edges["target"].to_numpy(), stop[edges["source"].to_numpy()])
    finished = np.concatenate([[-np.inf], np.maximum.accumulate(stop)])[:-1]
    begins = np.minimum.accumulate(submitted[::-1])[::-1] > finished
    epoch = np.cumsum(begins, dtype=np.int32) - 1
    stage = _numbered(epoch, _depths(trace))
    return Graph(np.minimum(ready, start), epoch, stage, _sizes(stage))


def stages_of(trace: Trace, graph: Graph, own_seconds: Floats, reads: Floats) -> Stages:
    """A task's peers are those of its group in its stage, or the whole stage if they are too few."""
    group = trace["tasks"]["group"].cat.codes.to_numpy()
    peers = _numbered(graph.stage, group)
    of_stage = _medians(own_seconds, graph.stage)
    enough = _sizes(peers) >= thresholds.LEAST_PEERS
    median = np.where(enough, _medians(own_seconds, peers), of_stage)
    slowness = own_seconds / np.maximum(median, thresholds.LEAST_MEDIAN)

    # Short tasks beside a slow group do not make it wide: they are gone while it still runs.
    apart = median > thresholds.STRAGGLER * np.maximum(of_stage, thresholds.LEAST_MEDIAN)
    wide = np.where(apart, _sizes(peers), graph.width) >= thresholds.TASKS_PER_SLOT * trace.slots

    never_parallel = np.bincount(graph.epoch, graph.width > 1)[graph.epoch] == 0
    repeated = _sizes(_numbered(graph.epoch, group)) >= thresholds.SERIAL_REPEATS
    one_file = reads > thresholds.READING_SHARE * own_seconds
    one_file[trace["edges"]["target"].to_numpy()] = False
    serial = (graph.width == 1) & (repeated | ~never_parallel) & ~one_file
    straggler = ~serial & ((slowness > thresholds.STRAGGLER) | wide)
    masks = (straggler, ~serial & ~straggler, serial)
    few_and_slow = apart & (_sizes(peers) < trace.slots) & ~trace["tasks"]["pinned"].to_numpy()
    outlasts = (slowness > thresholds.STRAGGLER) | few_and_slow
    return Stages(slowness, outlasts, dict(zip(SHAPE_CAUSES, masks, strict=True)))
