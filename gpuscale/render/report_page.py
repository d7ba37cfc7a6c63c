"""A sweep's report as one HTML page: the verdict first, then the evidence."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from gpuscale.model.causes import CAUSES, LABELS
from gpuscale.model.codes import Code
from gpuscale.model.exhibits import Exhibits
from gpuscale.model.hardware import Hardware
from gpuscale.model.report import Point, Report, Series
from gpuscale.model.units import plural, worker_counts
from gpuscale.render import report_view as view
from gpuscale.render import scaling_charts as charts
from gpuscale.render.blocks import Heading, Table, Text
from gpuscale.render.listings import listing_parts
from gpuscale.render.machine_view import check_blocks, topology_table
from gpuscale.render.pages import Part, page, result_parts
from gpuscale.render.words import MISSING, number

SERIOUS = (Code.SHARED_GPU, Code.GPU_UNUSED, Code.TRANSPORT_FALLBACK, Code.ANSWER_DIFFERS)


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


def _evidence(series: Series, exhibits: Exhibits, hardware: Hardware) -> Iterator[Part]:
    last = series.measured[-1]
    yield from listing_parts(exhibits.listings, last.lines, series.counted(last.workers))
    trial = "the run" if series.once else "the median trial"
    title = f"Timeline of {trial}: {plural(last.workers, 'worker')} over {series.transport}"
    yield charts.timeline_chart(exhibits.timeline, title, series)
    yield view.scaling_table(series)
    yield from _groups(last, series)
    yield from view.details(series)
    yield from view.hardware_tables(series)
    yield from charts.telemetry_chart(exhibits.utilization, len(exhibits.gpus), series)
    yield from charts.roofline_chart(series)
    yield from charts.pair_chart(last, series)
    if len(hardware.gpus_of(last.devices)) > 1:
        gpus = ", ".join(f"GPU{'?' if index is None else index}" for index in exhibits.gpus)
        yield Text(f"Workers 1 to {last.workers} ran on {gpus}.")
        yield topology_table(hardware.topology)


def _parts(
    report: Report, hardware: Hardware, exhibits: Sequence[Exhibits | None]
) -> Iterator[Part]:
    yield Text(view.hardware_line(report))
    yield from view.answers_checked(report)
    for series in report.series:
        yield from view.conclusion(series)
        serious = (f for p in series.points for f in p.findings if f.code in SERIOUS)
        yield from (Text(text, "warning") for text in dict.fromkeys(map(str, serious)))
        if failed := [failure.workers for failure in series.failures]:
            yield Text(f"It failed at {worker_counts(failed)}; see below.", "warning")
    yield from view.run_notes(report)
    yield from view.transports_table(report)
    yield Text(view.GLOSSARY, "caption")
    for workload in dict.fromkeys(series.workload for series in report.series):
        yield Heading(workload)
        mine = [
            (s, e) for s, e in zip(report.series, exhibits, strict=True) if s.workload == workload
        ]
        if scaled := [(s, e.forecast) for s, e in mine if e and len(s.measured) > 1]:
            yield charts.speedup_chart(*zip(*scaled, strict=True))
            yield from (charts.loss_chart(series) for series, _ in scaled)
        for series, shown in mine:
            if len(mine) > 1:
                yield Heading(series.title)
            if shown:
                yield from _evidence(series, shown, hardware)
            yield from view.problems(series)


def _appendix(report: Report) -> Iterator[Part]:
    yield Heading("Protocol and environment")
    yield Text(view.protocol_line(report))
    yield Text(f"Run {report.run} on {report.hardware.host}, started {report.created}.")
    yield Text(", ".join(f"{name} {version}" for name, version in report.versions.items()) + ".")
    yield from check_blocks(report.checks)


def report_page(
    report: Report,
    hardware: Hardware,
    exhibits: Sequence[Exhibits | None],
    extras: Sequence[BaseModel] = (),
) -> str:
    """Every name and path shown comes from `report`, which may have been anonymized.

    `hardware` is the run's own, whose GPU ids are matched but not shown. Each series has its exhibits.
    """
    parts = list(_parts(report, hardware, exhibits))
    for extra in extras:
        title, more = result_parts(extra)
        parts += [Heading(title), *more]
    return page("gpuscale: scaling report", [*parts, *_appendix(report)])
