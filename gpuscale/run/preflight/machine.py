"""The hardware, versions and environment that a run is stored with."""

import contextlib
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
from functools import lru_cache
from importlib import metadata
from pathlib import Path

import gpuscale
from gpuscale.capture.probes.threads import usable_cores
from gpuscale.core.hardware import Hardware
from gpuscale.privacy.hidden import fingerprints
from gpuscale.privacy.secrets import Secrets
from gpuscale.run.preflight.limits import memory_limit
from gpuscale.run.preflight.nvml import read_gpus

_PACKAGES = re.compile(
    r"(dask|distributed|numpy|pandas|pyarrow|fsspec|bokeh|dask-cuda|cuda-bindings|cupy|dask-cudf"
    r"|cudf|rmm|libkvikio|ucxx|libucx|distributed-ucxx)(-cu\d+|-cuda\d+x)?"
)
_VARIABLES = re.compile(
    r"(CUDA|UCX|UCXPY|CUDF|LIBCUDF|CUPY|RMM|KVIKIO|RAPIDS|OMP|MKL|OPENBLAS|MALLOC)_\w+"
    r"|DASK_(DISTRIBUTED__(WORKER|SCHEDULER)|DATAFRAME|ARRAY|OPTIMIZATION)__\w+"
)


def packages() -> dict[str, str]:
    """Every installed package, with its version. Installing one changes its folder's date."""
    folders = (each for each in sys.path if os.path.isdir(each))
    return _packages(tuple((each, os.stat(each).st_mtime_ns) for each in folders))


@lru_cache(maxsize=1)
def _packages(dates: object) -> dict[str, str]:
    found: dict[str, str] = {}
    for package in metadata.distributions():
        fields = package.metadata
        found.setdefault((fields["Name"] or "").lower().replace("_", "-"), fields["Version"])
    return dict(sorted(found.items()))


def versions() -> dict[str, str]:
    """Of what bears on a measurement."""
    found = {name: version for name, version in packages().items() if _PACKAGES.fullmatch(name)}
    found |= {"gpuscale": gpuscale.__version__, "python": platform.python_version()}
    return dict(sorted(found.items()))


def _variables() -> dict[str, str]:
    return {k: v for k, v in sorted(os.environ.items()) if _VARIABLES.fullmatch(k)}


def environment() -> dict[str, str]:
    """Only variables that change performance, and never a secret."""
    return Secrets.here().distinct().redact(_variables())


def hidden_variables() -> dict[str, str]:
    """The fingerprints of what `environment` hides."""
    return fingerprints({"environment": _variables()}, {"environment": environment()})


def _cpu_name() -> str:
    with contextlib.suppress(OSError):
        if name := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return name[1]
    return platform.processor() or platform.machine()


def _nvidia_smi() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    try:
        return subprocess.run(["nvidia-smi"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None


def _gpudirect_storage() -> str:
    """KvikIO uses GPUDirect Storage only with its compatibility mode off and nvidia-fs loaded."""
    mode = os.environ.get("KVIKIO_COMPAT_MODE", "auto").lower()
    if mode in ("on", "true", "yes", "1"):
        return "not in use: KVIKIO_COMPAT_MODE is on"
    if not Path("/proc/driver/nvidia-fs").exists():
        return "not in use: the nvidia-fs driver is not loaded"
    return f"available: nvidia-fs is loaded, KVIKIO_COMPAT_MODE is {mode}"


def hardware() -> Hardware:
    return Hardware(
        host=socket.gethostname(),
        cpu=_cpu_name(),
        cores=usable_cores(),
        memory_bytes=memory_limit(),
        gpudirect_storage=_gpudirect_storage(),
        nvidia_smi=_nvidia_smi(),
        **read_gpus(),
    )
