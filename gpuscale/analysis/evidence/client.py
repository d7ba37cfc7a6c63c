"""What the client was doing at each moment of a trial."""

import numpy as np
import pandas as pd

from gpuscale.analysis.evidence.frames import TASK_ACTIVITIES, Activity, client_activity
from gpuscale.analysis.evidence.inside import marked
from gpuscale.core.causes import Cause, Kind
from gpuscale.core.trace import CLIENT, Trace

_ON_THE_CLIENT: dict[Activity, Cause] = {
    Kind.IO: Cause.LISTING,
    Cause.TRANSFER: Cause.GATHER,
    Cause.SPILL: Cause.SPILL,
    Cause.COMPUTE: Cause.SERIAL,
}
"""What a marked region means there."""


def client_phases(trace: Trace) -> pd.DataFrame:
    """Consecutive intervals over the whole trial: start, stop, cause, working."""
    samples = trace["samples"]
    samples = samples[samples["task"] == CLIENT].sort_values("time")
    time = samples["time"].to_numpy()
    if not len(time):
        cause = Cause.DISPATCH if trace.info.stream_only else Cause.UNEXPLAINED
        whole = {"start": [0.0], "stop": [trace.seconds], "cause": [cause], "working": [False]}
        return pd.DataFrame(whole)
    stacks = trace["stacks"]["frames"]
    known = {stack: client_activity(stacks.iloc[stack]) for stack in samples["stack"].unique()}
    regions = marked(trace, samples["task"].to_numpy(), time)
    phases = pd.DataFrame(
        [
            (_ON_THE_CLIENT[TASK_ACTIVITIES[region]], True) if region >= 0 else known[stack]
            for stack, region in zip(samples["stack"], regions, strict=True)
        ],
        columns=["cause", "working"],
    )
    phases["start"] = np.concatenate([[0.0], (time[1:] + time[:-1]) / 2])
    kind = phases[["cause", "working"]]
    phases = phases[(kind != kind.shift()).any(axis=1)]
    return phases.assign(stop=np.append(phases["start"].to_numpy()[1:], trace.seconds))
