"""What planning takes from a sweep's report."""

from gpuscale.model.codes import Code
from gpuscale.model.errors import InputError
from gpuscale.model.finding import Finding
from gpuscale.model.planning import Measurement
from gpuscale.model.report import Report, Series

_MISLEADING = {
    Code.SHARED_GPU,
    Code.GPU_UNUSED,
    Code.TRANSPORT_FALLBACK,
    Code.OVERSUBSCRIBED,
    Code.NOISY,
    Code.SHORT,
}
_MISLEADING |= {Code.STAND_IN, Code.NVLINK_ERRORS, Code.ANSWER_DIFFERS, Code.SIZE_CHANGED}


def chosen_series(report: Report, workload: str | None) -> list[Series]:
    """The series of that workload, or of the first that has a time. Some may only have failures."""
    named = [s for s in report.series if workload in (None, s.workload)]
    timed = {s.workload for s in named if s.measured}
    series = [s for s in named if s.workload in timed and (s.measured or s.failures)]
    if failed := not series and next((s for s in named if s.failures), None):
        raise InputError(f"{report.run} has no time to price: {failed.title} {failed.failures[0]}")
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
            jobs_per_hour=3600 / point.seconds,
            startup_seconds=(point.startup_seconds or 0)
            + max((point.cold_seconds or 0) - point.seconds, 0),
            data_bytes=point.data.uncompressed_bytes if point.data else None,
        )
        for point in series.measured
        if point.seconds
    ]


def warnings(series: Series) -> list[Finding]:
    """The warnings that should follow a measurement into a plan."""
    found = (f for p in series.measured for f in p.findings)
    kept = dict.fromkeys(f for f in found if f.code in _MISLEADING or f.severity == "unsound")
    return [
        *(each.finding(series.title, "That size is left out.") for each in series.failures),
        *kept,
    ]
