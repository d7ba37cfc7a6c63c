"""What a worker's other threads did for its tasks' reading, as against for anything else."""

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.core.intervals import Floats, Ints, overlap, ratio, spans
from gpuscale.core.trace import Trace

COUNTERS = ("helper_cpu", "helper_wait")


def _steady_rate(times: Floats, spent: Floats, start: Floats, stop: Floats) -> float:
    """Seconds a second that the helpers spend while their worker, once begun, runs no task."""
    widths = np.diff(times)
    idle = overlap(times[:-1], times[1:], start, stop) == 0
    idle &= (times[:-1] > start.min(initial=np.inf)) & (widths > thresholds.LEAST_LOAD_INTERVAL)
    rates = spent[idle] / widths[idle]
    return float(np.quantile(rates, thresholds.STEADY_QUANTILE)) if len(rates) else 0.0


def load_for_reading(trace: Trace, task: Ints, time: Floats, aided: np.ndarray) -> pd.DataFrame:
    """The `load` table, less the helpers' time that cannot have been for a read.

    That is what they spend also when no task runs, and what they spend while every sample shows
    something else. `task` and `time` are the samples; `aided` marks those in a read with helpers.
    """
    load, tasks = trace["load"].copy(), trace["tasks"]
    start, stop = spans(tasks)
    worker = tasks["worker"].to_numpy()
    for index, rows in load.groupby("worker"):
        times, here, sampled = rows["time"].to_numpy(), worker == index, worker[task] == index
        spent = np.diff(rows[list(COUNTERS)].to_numpy(), axis=0)
        total = spent.sum(axis=1)
        if not total.any():
            continue
        steady = _steady_rate(times, total, start[here], stop[here]) * np.diff(times)
        kept = ratio(np.maximum(total - steady, 0), total)
        seen, reading = (np.histogram(time[mask], times)[0] for mask in (sampled, sampled & aided))
        kept[(seen > 0) & (reading == 0)] = 0
        totals = np.cumsum(spent * kept[:, None], axis=0)
        load.loc[rows.index, list(COUNTERS)] = np.vstack([np.zeros(len(COUNTERS)), totals])
    return load
