"""Tasks that run in step on several workers and exchange data themselves, as XGBoost's do."""

import re

import numpy as np

from gpuscale.core.intervals import Ints, spans
from gpuscale.core.trace import Trace

_COLLECTIVE = re.compile(
    r"xgboost\.dask\S*:(do_train|dispatched_train)|lightgbm\.dask:_train_part|mpi4py[.:]"
    r"|torch\.distributed\.|torch\.nn\.parallel\.distributed:|cupyx\.distributed\."
)


def collectives(trace: Trace) -> list[Ints]:
    """The tasks of each, which overlap in time. On one worker it has a single task."""
    inside = np.flatnonzero([bool(_COLLECTIVE.search(each)) for each in trace["stacks"]["frames"]])
    if not len(inside):
        return []
    samples = trace["samples"]
    tasks = np.unique(samples["task"][samples["stack"].isin(inside) & (samples["task"] >= 0)])
    start, stop = (each[tasks] for each in spans(trace["tasks"]))
    later = np.flatnonzero(start[1:] >= np.maximum.accumulate(stop)[:-1]) + 1
    return np.split(tasks, later) if len(tasks) else []
