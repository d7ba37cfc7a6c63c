"""Tells, in NCCL's kernels, the wait for a peer from the exchange of data."""

import numpy as np
import pandas as pd

from gpuscale.core.intervals import Floats, spans


def waits_for_peers(rows: pd.DataFrame) -> Floats:
    """For each row of the `device` table, the seconds at its start in which a peer was still to come.

    A collective's kernels end together, and the last to arrive has only the exchange to do. So a
    kernel waited for as long as it outlasted its shortest partner. Its partner on another GPU is the
    kernel of that name which overlaps it and ends nearest to it. Durations need no exact clock.
    """
    waits = np.zeros(len(rows))
    chosen = np.flatnonzero((rows["kind"] == "collective") & (rows["count"] == 1))
    kernels = rows.iloc[chosen].set_axis(chosen).sort_values("stop")
    for _, named in kernels.groupby("name", observed=True):
        start, stop = spans(named)
        shortest = stop - start
        for _, peer in named.groupby("worker"):
            began, ended = spans(peer)
            nearest = np.searchsorted((ended[1:] + ended[:-1]) / 2, stop)
            began, ended = began[nearest], ended[nearest]
            partner = (began < stop) & (ended > start)
            shortest = np.where(partner, np.minimum(shortest, ended - began), shortest)
        waits[named.index] = stop - start - shortest
    return waits
