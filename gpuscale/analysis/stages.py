"""The shape of the recorded graph: when tasks became ready, and why one may run alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuscale.analysis.intervals import Floats, Ints, spans
from gpuscale.model.trace import Trace

STRAGGLER = 2.0
"""A straggler takes more than this many times its peers' median."""
SHAPE_CAUSES = ("straggler", "few_partitions", "serial")


@dataclass(frozen=True, eq=False)
class Stages:
    """Per task. A stage is the tasks at one depth of one epoch."""

    ready: Floats
    epoch: Ints
    """A new epoch begins when the client submits work to a cluster that has none left."""
    width: Ints
    """Tasks in the same stage."""
    slowness: Floats
    """Duration over the median of its peers."""
    shape: Ints
    """Index into SHAPE_CAUSES: what to call the idle time of slots that wait for this task."""


def stages(trace: Trace, own_seconds: Floats, reads: Floats) -> Stages:
    tasks, edges = trace["tasks"], trace["edges"].sort_values("target", kind="stable")
    start, stop = spans(tasks)
    source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
    submitted = np.fmin(tasks["submitted"].to_numpy(), start)
    ready = submitted.copy()
    np.maximum.at(ready, target, stop[source])

    depths = [0] * len(tasks)
    for offset in range(0, len(source), 100_000):
        chunk = slice(offset, offset + 100_000)
        for before, after in zip(source[chunk].tolist(), target[chunk].tolist(), strict=True):
            depths[after] = max(depths[after], depths[before] + 1)
    depth = np.array(depths, dtype=int)
    finished = np.concatenate([[-np.inf], np.maximum.accumulate(stop)])[:-1]
    epoch = np.cumsum(np.minimum.accumulate(submitted[::-1])[::-1] > finished) - 1

    frame = pd.DataFrame({"epoch": epoch, "depth": depth, "own": own_seconds})
    frame["group"] = tasks["group"].cat.codes.to_numpy()
    stage = frame.groupby(["epoch", "depth"])["own"]
    peers = frame.groupby(["epoch", "depth", "group"])["own"]
    width = stage.transform("size").to_numpy()
    median = np.where(
        peers.transform("size") >= 3, peers.transform("median"), stage.transform("median")
    )
    slowness = own_seconds / np.maximum(median, 1e-3)
    # One partition passes through steps that differ; a serial chain repeats one.
    only_partition = (frame.assign(width=width).groupby("epoch")["width"].transform("max") == 1) & (
        frame.groupby(["epoch", "group"])["own"].transform("size") < 4
    )
    one_file = (depth == 0) & (reads > 0.2 * own_seconds)
    shape = np.select(
        [
            (width == 1) & ~only_partition.to_numpy() & ~one_file,
            (slowness > STRAGGLER) | (width >= 4 * trace.slots),
        ],
        [SHAPE_CAUSES.index("serial"), SHAPE_CAUSES.index("straggler")],
        SHAPE_CAUSES.index("few_partitions"),
    )
    return Stages(np.minimum(ready, start), epoch, width, slowness, shape)
