"""Before renting: whether a machine is healthy, and whether a model fits."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gpuscale.api.results import Finished
from gpuscale.capacity.logs import results as logs
from gpuscale.capacity.sizing import results as sizing
from gpuscale.capacity.sizing.estimate import estimate
from gpuscale.capacity.sizing.results import SizeRequest
from gpuscale.config.settings import validated
from gpuscale.core.errors import InputError
from gpuscale.core.spec import as_rate
from gpuscale.run.preflight.topology import read_topology


class LogDiagnosis(Finished, logs.LogDiagnosis):
    """What a machine's logs show, and its checks. `passed` is false if one of them failed."""

    def to_frame(self) -> pd.DataFrame:
        """One row for each GPU."""
        return pd.DataFrame(gpu.model_dump(exclude={"history"}) for gpu in self.gpus)


class Sizing(Finished, sizing.Sizing):
    """Estimates of what a model needs. `figures` gives the formula behind each."""

    def to_frame(self) -> pd.DataFrame:
        """One row for each figure."""
        return pd.DataFrame(figure.model_dump() for figure in self.figures)


def read_logs(
    *logs: str | Path,
    fields: str | Sequence[str] = (),
    link: str | float | None = None,
    topo: str | Path | None = None,
) -> LogDiagnosis:
    """Say what a GPU machine's logs show, and what is wrong with it. It needs no GPU.

    - `logs`: files with the output of nvidia-smi, dcgmi dmon, dcgm-exporter or nccl-tests, or
      kernel logs.
    - `fields`: those of a `--query-gpu` CSV that has no header, in their order.
    - `link`: the rate of an all-reduce's slowest link, such as `"400Gbit/s"`.
    - `topo`: a saved `nvidia-smi topo -m`.

    Raises InputError for a file in which nothing is recognised.

        assert gpuscale.read_logs("gpus.csv", "kernel.log").passed
    """
    from gpuscale.capacity.logs.diagnosis import (
        diagnose_logs,  # Here, to keep a sweep's start short.
    )

    if not logs or not all(isinstance(each, str | Path) for each in logs):
        raise InputError("read_logs needs the paths of one or more files, each as an argument.")
    if isinstance(fields, str):
        fields = re.findall(r"[\w.]+", re.sub(r"\[.*?\]|^.*--query-gpu| --.*", "", fields))
    rate = None if link is None else as_rate(link, "link")
    saved = read_topology(topo) if topo else None
    found = diagnose_logs(list(map(str, logs)), fields, rate, saved)
    return LogDiagnosis._of(found, tuple(map(str, logs)))._reading(*logs, topo)


def size(parameters: str | float, **settings: Any) -> Sizing:
    """Estimate a transformer's memory, sharding, GPU-hours and cost, from formulas alone.

    - `parameters`: their number, such as `"7B"`.
    - `settings`: tokens, precision, optimizer, batch, sequence, gpu, gpus, sustained_tflops, price,
      inference, recompute, master_copy, and the shape: layers, hidden, heads, kv_heads, vocabulary.

    Raises InputError for bad input.

        gpuscale.size("7B", tokens="1T", gpu="H100", gpus=64, price=4.5).cost
    """
    request = validated(SizeRequest, {"parameters": parameters} | settings, "size")
    return Sizing._of(estimate(request))
