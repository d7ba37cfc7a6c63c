"""The flags and variables that give a job file the workers that a run measured."""

import re
from collections.abc import Iterator

from gpuscale.core.run import RunInfo, SeriesPlan
from gpuscale.privacy.secrets import REDACTED
from gpuscale.run.clusters.environment import ucx_lanes

_OF_THE_MACHINE = re.compile(
    r"CUDA_(VISIBLE|MPS)_.*|UCX_(NET_DEVICES|TLS)|.*_(VERSION|CORETYPE|L2_SIZE)"
)


def swept_here(info: RunInfo) -> bool:
    """Whether gpuscale started the workers, and so knows how."""
    return info.spec.cluster.local and not info.once


def _has(info: RunInfo, library: str) -> bool:
    return any(name.split("-")[0] == library for name in info.versions)


def worker_flags(info: RunInfo, series: SeriesPlan) -> Iterator[str]:
    """For `dask cuda worker`: what `cuda_arguments` gave the sweep's cluster."""
    if series.device != "gpu" or not swept_here(info):
        return
    if memory := info.gpu_memory:
        yield from ("--device-memory-limit", str(memory.spill_limit_bytes or 0))
        if memory.pool_bytes and _has(info, "rmm"):
            yield from ("--rmm-pool-size", str(memory.pool_bytes))
            yield from ("--set-rmm-allocator-for-libs", "cupy") * _has(info, "cupy")
    yield from ["--enable-cudf-spill"] * info.spec.gpu.cudf_spill
    if series.transport != "tcp":
        yield "--enable-tcp-over-ucx"
        yield "--enable-nvlink" if series.transport == "nvlink" else "--disable-nvlink"
        yield "--enable-infiniband" if info.spec.ucx.infiniband else "--disable-infiniband"


def own_environment(info: RunInfo) -> dict[str, str]:
    """The user's variables that change performance, less secrets and what describes that machine."""
    return {
        name: value
        for name, value in info.environment.items()
        if name.isidentifier()
        and not (_OF_THE_MACHINE.fullmatch(name) or "/" in value or REDACTED in value)
    }


def cluster_environment(info: RunInfo, series: SeriesPlan) -> dict[str, str]:
    """What a sweep sets itself. The client and the scheduler need it as the workers do."""
    variables = {"DASK_DATAFRAME__SHUFFLE__METHOD": series.shuffle}
    if series.device == "gpu" and info.spec.gpu.cudf_spill:
        variables["CUDF_SPILL"] = "on"
    if series.transport != "tcp" and swept_here(info):
        variables["UCX_TLS"] = ucx_lanes(info.spec, series.device, series.transport)
        variables |= {"UCX_MM_ERROR_HANDLING": "y"} if info.spec.ucx.shared_memory else {}
    return variables


def unknown_workers(info: RunInfo | None, on_gpus: bool) -> list[str]:
    """A warning, if the file cannot start the workers that were measured."""
    if not on_gpus or (info and swept_here(info) and info.gpu_memory):
        return []
    return [
        f"The {'run' if info else 'table'} does not say how its workers were started, so these may "
        "differ in their RMM pool, spilling and UCX lanes. Add your own settings to the file."
    ]
