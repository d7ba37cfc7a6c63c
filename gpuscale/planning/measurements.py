"""What planning takes from a sweep's report."""

from gpuscale.model.errors import InputError
from gpuscale.model.finding import Finding
from gpuscale.model.planning import Measurement
from gpuscale.model.report import Report, Series

_MISLEADING = {"shared_gpu", "gpu_unused", "transport_fallback", "oversubscribed", "noisy", "short"}
_MISLEADING |= {"stand_in", "nvlink_errors"}


def chosen_series(report: Report, workload: str | None) -> list[Series]:
    series = [s for s in report.series if s.measured and workload in (None, s.workload)]
    if not series:
        names = ", ".join(dict.fromkeys(s.workload for s in report.series if s.measured))
        raise InputError(
            f"{report.run} has no such measurement. It measured: {names or 'nothing'}."
        )
    if series[0].scaling == "weak":
        raise InputError(f"{report.run} is weak scaling, so its sizes ran different jobs.")
    return series


def measurements_of(report: Report, series: Series, label: str) -> list[Measurement]:
    """Start-up is the cluster's, and what the first run takes beyond a warm one."""
    gpus = {(gpu.name, gpu.memory_bytes, gpu.mig) for gpu in report.gpus_used}
    device, memory = series.device, None
    if len(gpus) == 1:
        ((name, memory, mig),) = gpus
        device = f"{name}{' MIG' * bool(mig)}"
    if series.stand_in and "stand-in" not in device.lower():
        device = f"stand-in {device}"
    return [
        Measurement(
            source=label,
            device=device,
            gpu_memory_bytes=memory,
            transport=series.transport,
            workers=point.workers,
            seconds=point.seconds,
            throughput=3600 / point.seconds,
            startup_seconds=(point.startup_seconds or 0)
            + max((point.cold_seconds or 0) - point.seconds, 0),
            data_bytes=point.data.uncompressed_bytes if point.data else None,
        )
        for point in series.measured
        if point.seconds
    ]


def doubts(series: Series) -> list[Finding]:
    """The warnings that should follow a measurement into a plan."""
    found = (f for p in series.measured for f in p.findings)
    return list(dict.fromkeys(f for f in found if f.code in _MISLEADING or f.severity == "unsound"))
