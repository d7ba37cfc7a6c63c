"""Starts a sweep's driver before the command's own imports, which then run beside the driver's.

Nothing here may import pandas or Dask's collections.
"""

import contextlib
import shutil
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from gpuscale.config.spec_files import load_spec
from gpuscale.core.errors import GpuscaleError
from gpuscale.run.driver.process import Drivers
from gpuscale.run.workloads.jobs import find_job, script_job


@contextlib.contextmanager
def start_driver_early(config: str | None, settings: Mapping[str, Any]) -> Iterator[Drivers | None]:
    """Only for CPU workers: no process may touch a GPU before its checks."""
    if "pandas" in sys.modules:  # There is nothing left to run beside it.
        yield None
        return
    with Drivers() as drivers:
        with contextlib.suppress(GpuscaleError):  # The sweep will say what is wrong.
            spec = load_spec(config, settings)
            on_cpu = spec.device == "cpu" or (
                spec.device == "auto" and not shutil.which("nvidia-smi")
            )
            if on_cpu and spec.cluster.local and spec.transport[0] == "tcp":
                job = script_job(spec) if spec.program else find_job(spec.workloads[0])
                drivers.get(spec, "cpu", "tcp", job.root)
        yield drivers
