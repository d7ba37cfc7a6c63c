"""The tables of a sweep's report."""

from collections.abc import Iterator, Sequence
from typing import Any

from gpuscale.core.causes import CLASSES, LOSS_CLASSES, SHORT_LABELS
from gpuscale.core.codes import Code
from gpuscale.core.units import worker_counts
from gpuscale.core.words import MISSING, VISIBLE, efficiency_percent, number, percent, scaled
from gpuscale.render import bottleneck, code_view, gpu_view, rehearsal_view
from gpuscale.render.blocks import Block, Link, Table
from gpuscale.report.results import Point, Report, Series


def _workers(point: Point) -> str:
    return f"{point.workers}{'*' if point.oversubscribed else ''}"


def _one_count_table(series: Series) -> Table:
    """It is its own baseline, so it has no efficiency or loss: only where its time went."""
    (point,) = series.measured
    account = point.account or {}
    total = sum(account.values()) / (point.seconds or 1) or 1
    seconds = {SHORT_LABELS[name]: account[name] / total for name in CLASSES if name in account}
    row = (_workers(point), *map(number, (point.seconds, *seconds.values())))
    caption = f"Measured on {series.workers_kind}: seconds, and those in each class"
    caption += " (* more workers than cores)" * bool(point.oversubscribed)
    return Table(caption, ("workers", "time", *seconds), [row])


def scaling_table(series: Series, every_class: bool = True, verdict_first: bool = False) -> Table:
    """`verdict_first` is for a narrow screen, where the last columns are out of sight."""
    if series.rehearsal:
        return rehearsal_view.counts_table(series)
    if len(series.measured) == 1 and not series.once:
        return _one_count_table(series)
    points = series.points
    losses = {
        SHORT_LABELS[name]: [None if p.partial else p.loss.get(name) for p in points]
        for name in LOSS_CLASSES
    }
    columns: dict[str, list[str]] = {
        "workers": list(map(_workers, points)),
        "time": [number(p.seconds) for p in points],
        "speed-up": [number(p.speedup) for p in points],
        "efficiency": [efficiency_percent(p.efficiency) for p in points],
    }
    lost = {"lost": [number(None if p.partial else p.lost_seconds) for p in points]} | {
        name: list(map(number, seconds))
        for name, seconds in losses.items()
        if every_class or any(abs(each or 0) >= VISIBLE for each in seconds)
    }
    verdict = {"verdict": [p.verdict or f"({p.status})" for p in points]}
    columns |= verdict | lost if verdict_first else lost | verdict
    against = code_view.NOT_USEFUL if series.once else code_view.AGAINST_IDEAL
    caption = f"Measured on {series.workers_kind}: seconds, and those {against}"
    caption += " (* more workers than cores)" * any(p.oversubscribed for p in points)
    return Table(caption, list(columns), list(zip(*columns.values(), strict=True)))


def failure_anchor(series: Series, report: Report) -> str:
    return f"failure-{report.series.index(series) + 1}"


def _overview_verdict(series: Series, anchor: str) -> str | Link:
    """A failure at any worker count comes before the verdict on those that finished."""
    if failures := series.failures:
        what = "timed out" if all(each.status == "timeout" for each in failures) else "failed"
        text = f"{what} at {worker_counts([each.workers for each in failures])}"
        return Link(text, f"#{anchor}") if anchor else text
    if not series.measured:
        return f"({series.points[-1].status})"
    return str(series.measured[-1].verdict) if series.scaled or series.once else MISSING


def _overview_row(series: Series, transports: bool, anchor: str) -> dict[str, object]:
    last = (series.measured or series.points)[-1]
    row: dict[str, object] = {"job": series.workload + f" over {series.transport}" * transports}
    if series.device == "gpu":
        row |= zip(
            ("kernels", "largest other part"), gpu_view.overview_cells(last.gpu_time), strict=True
        )
    return row | {
        "verdict": _overview_verdict(series, anchor),
        "workers": last.workers,
        "time": number(last.seconds),
        "efficiency": efficiency_percent(last.efficiency if series.scaled else None),
    }


def that_ran(all_series: Sequence[Series]) -> list[Series]:
    """Those with a time first, and none that was wholly skipped, unless all were."""
    ran = [each for each in all_series if any(p.status != "skipped" for p in each.points)]
    return sorted(ran or all_series, key=lambda each: not each.measured)


def overview_table(report: Report, linked: bool = False) -> Table:
    """A row for each series that ran. `linked` is for a page that has the failures' anchors."""
    transports = len({series.transport for series in report.series}) > 1
    rows = [
        _overview_row(series, transports, failure_anchor(series, report) * linked)
        for series in that_ran(report.series)
    ]
    columns = [name for name in rows[0] if any(row[name] != MISSING for row in rows)]
    caption = f"Measured on {report.series[0].workers_kind}: each job at its largest worker count"
    caption += " that finished" * any(series.failures for series in report.series)
    return Table(caption, columns, [[row[name] for name in columns] for row in rows])


def detail_table(series: Series) -> Table:
    points = series.measured

    def milliseconds(value: float | None) -> str:
        return number(value and value * 1e3, ".1f" if value and value < 0.01 else ".0f")

    columns: dict[str, list[Any]] = {
        "workers": [_workers(p) for p in points],
        "spread": [percent(p.spread) for p in points],
        "speed-up, 95%": [
            f"{p.speedup_low:.2f}-{p.speedup_high:.2f}" if p.speedup_low else MISSING
            for p in points
        ],
        points[0].throughput_unit or "": [scaled(p.throughput) for p in points],
        "task p50/p95 ms": [
            f"{milliseconds(p.task_p50_seconds)}/{milliseconds(p.task_p95_seconds)}" for p in points
        ],
        "start-up s": [number(p.startup_seconds, ".1f") for p in points],
        "cold s": [number(p.cold_seconds) for p in points],
        "bottleneck": [p.bottleneck for p in points],
    }
    if not any(p.speedup_low for p in points):
        del columns["speed-up, 95%"]
    if any(p.unsynced_seconds for p in points):
        columns["unsynced s"] = [number(p.unsynced_seconds) for p in points]
    if series.transport != "tcp":
        columns["carried by"] = [p.transport_used or MISSING for p in points]
    caption = f"Measured on {series.workers_kind}: repeats, tasks and first runs"
    return Table(caption, list(columns), list(zip(*columns.values(), strict=True)))


def details(series: Series) -> Iterator[Block]:
    """One run has no repeats to tell of."""
    if series.rehearsal:
        yield from rehearsal_view.workers_table(series)
    elif not series.once:
        yield from (detail_table(series), bottleneck.in_a_sweep(series))


def hardware_tables(series: Series) -> Iterator[Table]:
    where = f"Measured on {series.workers_kind}"
    usage = [
        (
            p.workers,
            percent(p.gpu.utilization),
            scaled(p.gpu.peak_memory_bytes, "B"),
            scaled(p.gpu.reserved_memory_bytes, "B"),
            scaled(p.gpu.pcie_bytes_per_second, "B/s"),
            scaled(p.gpu.nvlink_bytes, "B"),
            scaled(p.gpu.energy_joules, "J"),
        )
        for p in series.measured
        if p.gpu
    ]
    if usage:
        columns = ("workers", "utilisation", "peak memory", "reserved", "PCIe", "NVLink", "energy")
        yield Table(f"{where}: GPU use during the median trial", columns, usage)
    rates = [
        (
            p.workers,
            each.resource,
            scaled(each.achieved, each.unit),
            scaled(each.ceiling, each.unit),
            percent(each.achieved / each.ceiling),
        )
        for p in series.measured
        for each in p.achieved
    ]
    if rates:
        heads = ("workers", "resource", "achieved", "ceiling", "share")
        yield Table(f"{where}: each worker against the calibrated ceilings", heads, rates)


def transports_table(report: Report) -> Iterator[Table]:
    transports = list(dict.fromkeys(series.transport for series in report.series))
    if len(transports) > 1 and len({each.transport for each in that_ran(report.series)}) > 1:
        rows: dict[tuple[str, int], list[str]] = {}
        for series in report.series:
            for p in series.points:
                wrong = any(finding.code == Code.TRANSPORT_FALLBACK for finding in p.findings)
                cell = number(p.seconds) + f" (ran over {p.transport_used})" * wrong
                rows.setdefault((series.workload, p.workers), []).append(cell)
        caption = f"Measured on {report.series[0].workers_kind}: seconds by transport"
        yield Table(
            caption, ("workload", "workers", *transports), [(*k, *v) for k, v in rows.items()]
        )
