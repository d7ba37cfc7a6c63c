"""From the logs of devices, CUPTI's or a profiler's, to a trace's `device` table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpuscale.core.trace import NO_FRAME, NO_TASK, table


def device_table(log: Mapping[str, Any], worker: int, zero: float) -> pd.DataFrame:
    """Of one `DeviceLog.finish`, with no task and no line yet."""
    label = np.array(log["label"]).astype(int)
    kinds, names = (pd.Categorical([each[part] for each in log["labels"]]) for part in (0, 1))
    return pd.DataFrame(
        {"kind": kinds[label], "name": names[label]}
        | {name: np.array(log[name]) - zero for name in ("launched", "start", "stop")}
        | {
            name: np.array(log[name])
            for name in ("seconds", "uncovered", "count", "nbytes", "pinned")
        }
    ).assign(worker=worker, task=NO_TASK, frame=NO_FRAME)


def joined(tables: Iterable[pd.DataFrame], seconds: float) -> pd.DataFrame:
    """Without what lies outside the trial, such as the probe's own calls."""
    parts = [rows[(rows["stop"] > 0) & (rows["start"] < seconds)] for rows in tables]
    if not (parts := [rows for rows in parts if len(rows)]):
        return table("device")
    texts = {
        name: pd.api.types.union_categoricals([rows[name] for rows in parts])
        for name in ("kind", "name")
    }
    numbers = pd.concat([rows.drop(columns=list(texts)) for rows in parts], ignore_index=True)
    return table("device", numbers.assign(**texts))
