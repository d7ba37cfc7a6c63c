"""The environment of the process that starts one topology. UCX reads it only once."""

import os
from pathlib import Path

from gpuscale.core.spec import Spec
from gpuscale.run.clusters import loopback

VERBOSE = "GPUSCALE_VERBOSE"
"""Set for a driver whose cluster is to log all that it does, and not only its warnings."""


def ucx_lanes(spec: Spec, device: str, transport: str) -> str:
    """UCX_TLS is always set, since an inherited value would beat Dask-CUDA's flags."""
    lanes = ["tcp"]
    lanes += ["sm"] * spec.ucx.shared_memory + ["rc"] * spec.ucx.infiniband
    lanes += ["cuda_copy"] * (device == "gpu") + ["cuda_ipc"] * (transport == "nvlink")
    return ",".join(lanes)


def topology_environment(
    spec: Spec, device: str, transport: str, client_gpu: str, scratch: Path
) -> dict[str, str]:
    """Variables to lay over the user's own. `client_gpu` is the one device that it sees, if any."""
    variables = {"RAPIDS_NO_INITIALIZE": "1", "PYTHONUNBUFFERED": "1"}
    if not spec.cluster.local:
        return variables
    # Dask-CUDA gives each GPU worker its own. CPU workers inherit this one, and so see none.
    variables["CUDA_VISIBLE_DEVICES"] = client_gpu
    if device == "gpu":
        variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # NVML's order, which the topology uses.
    else:  # Or Dask would poll GPU 0, which raises in a container that has one MIG instance.
        variables["DASK_DISTRIBUTED__DIAGNOSTICS__NVML"] = "False"
    if transport != "tcp":
        variables |= {
            "UCX_TLS": ucx_lanes(spec, device, transport),
            "UCX_PROTO_INFO": "y",
            "UCX_LOG_LEVEL": "info",
            "UCX_LOG_FILE": str(scratch / "ucx.%p.log"),
            "UCX_WARN_UNUSED_ENV_VARS": "n",
        }
        variables |= {} if spec.expose_ucx else loopback.VARIABLES
        if spec.ucx.shared_memory:  # Without it UCX falls back to TCP, in silence.
            variables["UCX_MM_ERROR_HANDLING"] = os.environ.get("UCX_MM_ERROR_HANDLING", "y")
    return variables
