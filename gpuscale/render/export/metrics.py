"""Efficiency and loss as Prometheus metrics. What was not measured has no sample."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gpuscale.core.hardware import OnWorkers
from gpuscale.core.words import printable
from gpuscale.report.results import Point, Report

METRICS = {
    "efficiency_ratio": "Speed-up over the ideal one; with no baseline, the useful share of the time.",
    "speedup_ratio": "Speed against that of the smallest worker count.",
    "duration_seconds": "Time of one run of the job.",
    "lost_seconds": "Seconds of the run that were lost, by class.",
    "failed": "1 if the job failed or timed out at this worker count.",
    "unsound": "1 if the time cannot be trusted. Efficiency and loss are then left out.",
    "answer_differs": "1 if the job gave another answer than at its smallest worker count.",
    "finished_timestamp_seconds": "When the sweep ended.",
    "live_rounds": "Rounds that the live session has run.",
}
Sample = tuple[str, dict[str, str], float | None]


def labels_of(workload: str, on: OnWorkers, mode: str) -> dict[str, str]:
    device = "stand-in" if on.stand_in else on.device
    return {"workload": printable(workload), "device": device, "mode": mode}


def _of_point(point: Point, labels: dict[str, str]) -> Iterator[Sample]:
    yield "failed", labels, float(point.status != "ok")
    if point.status != "ok":
        return
    yield "unsound", labels, float(bool(point.doubts))
    if point.same_answer is not None:
        yield "answer_differs", labels, float(not point.same_answer)
    yield "duration_seconds", labels, point.seconds
    if not point.doubts:
        yield "speedup_ratio", labels, point.speedup
        yield "efficiency_ratio", labels, point.efficiency
        yield from (("lost_seconds", labels | {"class": k}, s) for k, s in point.loss.items())


def report_samples(report: Report) -> Iterator[Sample]:
    """No label names the run, so that tonight's sweep continues the lines of last night's."""
    finished = datetime.fromisoformat(report.finished).timestamp() if report.finished else None
    for series in report.series:
        mode = "rehearsal" if series.rehearsal else "once" if series.once else "sweep"
        labels = labels_of(series.workload, series, mode)
        labels["transport"] = series.transport
        yield "finished_timestamp_seconds", labels, finished
        for point in (each for each in series.points if each.status != "skipped"):
            yield from _of_point(point, labels | {"workers": str(point.workers)})


class _Samples(Collector):
    def __init__(self, samples: Callable[[], Iterable[Sample]]) -> None:
        self.samples = samples

    def collect(self) -> Iterable[Metric]:
        families = {
            key: GaugeMetricFamily(f"gpuscale_{key}", text) for key, text in METRICS.items()
        }
        for key, labels, value in self.samples():
            if value is not None:
                families[key].add_sample(families[key].name, labels, value)
        return [family for family in families.values() if family.samples]


def registry_of(samples: Callable[[], Iterable[Sample]]) -> CollectorRegistry:
    """`samples` is asked again at each scrape."""
    registry = CollectorRegistry()
    registry.register(_Samples(samples))
    return registry


def metrics_text(samples: Iterable[Sample]) -> str:
    return generate_latest(registry_of(lambda: samples)).decode()
