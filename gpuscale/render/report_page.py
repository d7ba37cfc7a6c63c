"""A sweep's report as one HTML page: the verdict first, then the evidence."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from gpuscale.analysis.account import account
from gpuscale.analysis.measured import Measured
from gpuscale.analysis.predict import QUICK_TASKS, predict_series
from gpuscale.model.causes import CAUSES, LABELS
from gpuscale.model.report import Point, PredictedSeries, Report, Series
from gpuscale.model.run import StoredRun
from gpuscale.render import report_view as view
from gpuscale.render import scaling_charts as charts
from gpuscale.render.blocks import Heading, Table, Text
from gpuscale.render.machine_view import check_blocks, topology_table
from gpuscale.render.pages import Part, page, result_parts
from gpuscale.render.words import MISSING, number, plural

SERIOUS = ("shared_gpu", "gpu_unused", "transport_fallback", "answer_differs")


def _groups(point: Point, series: Series) -> Iterator[Table]:
    rows = [
        (
            LABELS[share.kind],
            CAUSES[share.cause].phrase,
            number(share.seconds),
            ", ".join(f"{name} ({s:.2f})" for name, s in share.groups.items()) or MISSING,
        )
        for share in point.causes
        if share.seconds >= 0.02 * (point.seconds or 0)
    ]
    if rows:
        caption = f"Measured on {series.counted(point.workers)}: who lost the time"
        yield Table(caption, ("class", "cause", "seconds", "task groups (seconds)"), rows)


def _evidence(series: Series, run: StoredRun, points: list[Measured]) -> Iterator[Part]:
    last, trace = series.measured[-1], run.trace(points[-1].trial)
    baseline = points[0].account if len(points) > 1 else None
    books = account(trace, baseline, points[-1].work, charts.TIMELINE_BINS)
    title = (
        f"Timeline of the median trial: {plural(last.workers, 'worker')} over {series.transport}"
    )
    yield charts.timeline_chart(books, title, series)
    yield view.scaling_table(series)
    yield from _groups(last, series)
    yield view.detail_table(series)
    yield from view.hardware_tables(series)
    yield from (*charts.telemetry_chart(trace, series), *charts.roofline_chart(series))
    yield from charts.pair_chart(last, series)
    if len(run.info.hardware.gpus_of(last.devices)) > 1:
        index = {gpu.uuid: gpu.index for gpu in run.info.hardware.gpus}
        gpus = ", ".join(f"GPU{index.get(w.gpu_uuid, '?')}" for w in trace.info.workers)
        yield Text(f"Workers 1 to {last.workers} ran on {gpus}.")
        yield topology_table(run.info.hardware.topology)


def _forecast(run: StoredRun, index: int, points: list[Measured]) -> PredictedSeries | None:
    if len(points) < 2 or points[-1].account.inside["tasks"].sum() > QUICK_TASKS / 4:
        return None
    sizes = [points[-1].workers * factor for factor in (2, 4)]
    return predict_series(run, index, points, sizes)


def _parts(report: Report, run: StoredRun, measured: list[list[Measured]]) -> Iterator[Part]:
    yield Text(view.hardware_line(report))
    yield from view.answers_checked(report)
    for series in report.series:
        yield from view.conclusion(series)
        serious = (f for p in series.points for f in p.findings if f.code in SERIOUS)
        yield from (Text(text, "warning") for text in dict.fromkeys(map(str, serious)))
        if failed := [str(p.workers) for p in series.points if p.status in ("failed", "timeout")]:
            yield Text(f"It failed at {', '.join(failed)} worker(s); see below.", "warning")
    yield from view.run_notes(report)
    yield from view.transports_table(report)
    yield Text(view.GLOSSARY, "caption")
    for workload in dict.fromkeys(series.workload for series in report.series):
        yield Heading(workload)
        mine = [(i, s) for i, s in enumerate(report.series) if s.workload == workload]
        if scaled := [(i, s) for i, s in mine if len(s.measured) > 1]:
            forecasts = [_forecast(run, i, measured[i]) for i, _ in scaled]
            yield charts.speedup_chart([s for _, s in scaled], forecasts)
            yield from (charts.loss_chart(series) for _, series in scaled)
        for index, series in mine:
            if len(mine) > 1:
                yield Heading(series.title)
            if series.measured:
                yield from _evidence(series, run, measured[index])
            yield from view.problems(series)


def _appendix(report: Report) -> Iterator[Part]:
    yield Heading("Protocol and environment")
    yield Text(view.protocol_line(report))
    yield Text(f"Run {report.run} on {report.hardware.host}, started {report.created}.")
    yield Text(", ".join(f"{name} {version}" for name, version in report.versions.items()) + ".")
    yield from check_blocks(report.checks)


def report_page(
    report: Report, run: StoredRun, measured: list[list[Measured]], extras: Sequence[BaseModel] = ()
) -> str:
    """Every name and path shown comes from `report`, which may have been anonymized."""
    parts = list(_parts(report, run, measured))
    for extra in extras:
        title, more = result_parts(extra)
        parts += [Heading(title), *more]
    return page("gpuscale: scaling report", [*parts, *_appendix(report)])
