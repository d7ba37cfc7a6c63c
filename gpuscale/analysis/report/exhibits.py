"""What a page draws besides the report: timelines, GPU telemetry and the predicted speed-up."""

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account, account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.report.predict import predict_series
from gpuscale.analysis.report.selection import Measured
from gpuscale.model.exhibits import TIMELINE_BINS, Exhibits, Listing, Timeline
from gpuscale.model.report import PredictedSeries
from gpuscale.model.run import StoredRun
from gpuscale.model.trace import Trace


def timeline_of(evidence: Evidence, baseline: Account | None = None, work: float = 1.0) -> Timeline:
    drawn = account(evidence, baseline, work, TIMELINE_BINS)
    assert drawn.timeline is not None and drawn.occupied is not None
    return Timeline(drawn.seconds, drawn.timeline, drawn.occupied)


def listings_of(trace: Trace) -> tuple[Listing, ...]:
    files = trace["files"].itertuples(index=False)
    return tuple(Listing(file=file, source=text) for file, text in files)


def _forecast(run: StoredRun, series: int, points: list[Measured]) -> PredictedSeries | None:
    if len(points) < 2 or points[-1].tasks > thresholds.FORECAST_TASKS:
        return None
    return predict_series(run, series, points, [points[-1].workers * factor for factor in (2, 4)])


def exhibits_of(run: StoredRun, series: int, points: list[Measured]) -> Exhibits | None:
    """For the largest size that counts. None if no size does."""
    if not points:
        return None
    evidence = points[-1].evidence()
    index = {gpu.uuid: gpu.index for gpu in run.info.hardware.gpus}
    return Exhibits(
        timeline=timeline_of(evidence, points[0].account if points[1:] else None, points[-1].work),
        utilization=evidence.trace["telemetry"][["worker", "time", "utilization"]].dropna(),
        gpus=tuple(index.get(worker.gpu_uuid) for worker in evidence.trace.info.workers),
        forecast=_forecast(run, series, points),
        listings=listings_of(evidence.trace),
    )
