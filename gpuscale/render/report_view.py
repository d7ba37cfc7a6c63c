"""What a sweep's report says, whatever the medium."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from gpuscale.core.causes import CLASSES, LABELS, LOSS_CLASSES, SHORT_LABELS
from gpuscale.core.codes import Code
from gpuscale.core.units import listed, plural, worker_counts
from gpuscale.core.verdicts import Verdict
from gpuscale.core.words import MISSING, VISIBLE, efficiency_percent, number, percent, scaled
from gpuscale.render import bottleneck, code_view, gpu_view, rehearsal_view
from gpuscale.render.answers import how_many_workers, how_sure, short_of_cores
from gpuscale.render.blocks import Block, Heading, Link, Table, Text
from gpuscale.render.notices import not_run, notices
from gpuscale.render.remedy_view import remedy_blocks
from gpuscale.report.results import Point, Report, ScalingExplanation, Series

GLOSSARY = (
    "I/O is reading and writing storage. Communication (comm) is waiting for data from other "
    "workers, or copying between host and GPU. Scheduling (sched) is idle time: stragglers, too few "
    "partitions, serial steps, gaps between tasks, a GPU that waits for the host. Memory is spilling "
    "or allocating. Contention (contend) is waiting for a CPU core, or the same tasks running slower. "
    "Unexplained (unexpl) is what the evidence does not cover. Cold is the first trial on a fresh "
    "cluster."
)
VERDICTS: dict[str, str] = {verdict.value: verdict.meaning for verdict in Verdict}


def hardware_line(report: Report) -> str:
    hardware, series = report.hardware, report.series[0]
    gpus = Counter(name for gpu in report.gpus_used for name in gpu.device_names)
    host = f"{plural(hardware.cores, 'core')} ({hardware.cpu}), {hardware.memory_bytes / 2**30:.0f} GiB"
    if gpus:
        cards = listed([f"{count} x {name}" for name, count in gpus.items()])
        return f"Measured on {series.workers_kind}: {cards}; {host}."
    if series.device == "gpu":
        return f"Measured on the {series.workers_kind} of another cluster."
    return f"Measured on CPU workers, not GPUs: {host}."


def protocol_line(report: Report) -> str:
    config = report.config
    if all(series.once for series in report.series):
        return "One run, with no warm-up and no baseline."
    cache = {
        "warm": "warm (the data was read before the first trial)",
        "cold": "cold (the data was dropped from it before each trial)",
    }[config["page_cache"]]
    clusters = plural(min(config["rounds"], config["repeats"]), "fresh cluster")
    repeats = plural(config["repeats"], "repeat")
    most = max(len(p.trial_seconds) for series in report.series for p in series.points)
    if most > config["repeats"]:
        repeats = f"{config['repeats']} to {most} repeats, as each worker count needed,"
        clusters = "fresh clusters"
    clusters += ", shared by the workloads" * config["share_clusters"]
    if config["cluster"]["address"] or config["cluster"]["scheduler_file"]:
        clusters = "an existing cluster"
    how = {"quick": "by its sizes, times and footers", "full": "by a full hash"}[
        config["data_check"]
    ]
    kind = f"{config['scaling'].capitalize()} scaling"
    kind = "A rehearsal" if report.series[0].rehearsal else kind
    checked = f" The data was checked {how}." * bool(config["data"])
    return (
        f"{kind}. Each time is the lower median of "
        f"{repeats} on {clusters}, after "
        f"{plural(config['warmup'], 'warm-up')} on each. Shuffle: {report.series[0].shuffle}. "
        f"Page cache: {cache}.{checked}"
    )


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
        return Link(text, anchor) if anchor else text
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


def problems(series: Series) -> Iterator[Block]:
    """Worker counts that did not run, then warnings."""
    yield from not_run(series, tracebacks=True)
    yield from (notice.block for notice in notices([series], with_doubts=True))


def crowding(report: Report) -> Iterator[Text]:
    crowded = sorted({p.workers for s in report.series for p in s.measured if p.oversubscribed})
    if crowded:
        threads = report.config["threads"]
        cores = "too few cores"
        if all(finding.code != Code.FOREIGN_CLUSTER for finding in report.findings):
            cores = plural(report.hardware.cores, "core")
        yield Text(
            f"{listed([str(count) for count in crowded])} workers"
            + f" of {threads} threads" * (threads > 1)
            + f" share {cores}: they are oversubscribed, so a job that computes on the CPU shows "
            "this machine's limit there, not how it would scale on a larger one.",
            "warning",
        )


def _scaling(series: Series, point: Point) -> str:
    verdict = str(point.verdict)
    cause = VERDICTS.get(verdict) or f"the scaling is lost to {LABELS[verdict]}"
    gain = "work done in a second" if series.scaling == "weak" else "speed"
    return (
        f"{point.workers} workers give {point.speedup:.2f} times the {gain} of "
        f"{series.measured[0].workers} ({efficiency_percent(point.efficiency)} efficiency); {cause}."
    )


def headline(series: Series) -> str:
    if not series.measured:
        partial = any(point.partial for point in series.points)
        return f"{series.title}: {'no trial finished' if partial else 'nothing was measured'}."
    first, last = series.measured[0], series.measured[-1]
    if series.rehearsal:
        return rehearsal_view.headline(series)
    if series.once:
        return (
            f"{series.title}: {last.seconds:.2f} s on {plural(last.workers, 'worker')}. "
            f"Verdict: {last.verdict}. {last.evidence[0]}"
        )
    if wrong := [point.workers for point in series.measured if point.same_answer is False]:
        return (
            f"{series.title} gave another answer at {worker_counts(wrong)}, so its speed there "
            "does not count."
        )
    if first is last:
        return (
            f"{series.title}: {last.seconds:.2f} s on {plural(last.workers, 'worker')}. "
            "Only this worker count ran, so nothing is known of scaling."
        )
    return f"{series.title}: {_scaling(series, last)}"


def opening(series: Series, several: bool = False) -> Iterator[Text]:
    """`several` says that the result has other series too."""
    yield from gpu_view.opening(series, several)
    yield Text(headline(series), "lead")


def conclusion(series: Series, several: bool = False) -> Iterator[Block]:
    yield from opening(series, several)
    yield from not_run(series, tracebacks=True)
    if series.measured:
        last = series.measured[-1]
        if series.once:
            yield from map(Text, last.evidence[1:])
        elif series.scaled:
            yield from map(Text, (how_many_workers(series), how_sure(series)))
            roomy = [point for point in series.measured[1:] if not point.oversubscribed]
            if short_of_cores(last) and roomy:
                yield Text(f"With a core each, {_scaling(series, roomy[-1])}")
            if last.verdict != Verdict.NONE:
                yield Text(f"At {last.workers} workers: {' '.join(last.evidence)}")
        yield from (
            Text(each) for each in [series.answer] if each and series.same_answer is not False
        )
        yield from gpu_view.kernels_table(last.gpu_time, series)
        yield from gpu_view.tables(last.gpu_time, series)
        yield scaling_table(series)
        yield from code_view.of_a_series(series)
        yield from remedy_blocks(last, can_tune=not series.once and series.device != "unknown")
    yield from code_view.of_partial_trials(series)


def own_note(report: Report) -> Iterator[Text]:
    if note := report.config.get("note"):
        yield Text(note)


def run_notes(report: Report, crowded: bool = True) -> Iterator[Text]:
    yield from crowding(report) if crowded else ()
    for finding in dict.fromkeys(f for f in report.findings if f.code != Code.ANSWERS_CHECKED):
        yield Text(str(finding), "plain" if finding.severity == "note" else "warning")
    for each in report.criteria:
        if each.result != "passed":
            outcome = "is inconclusive" if each.passed else "FAILED"
            yield Text(f"Criterion {each.name} {outcome}: {each.detail}.", "warning")
    if report.criteria and all(each.result == "passed" for each in report.criteria):
        yield Text(f"All {len(report.criteria)} criteria passed.")


def answers_checked(report: Report) -> Iterator[Text]:
    """With the series that failed, since a run that checks its answers has many."""
    for finding in report.findings:
        if finding.code == Code.ANSWERS_CHECKED:
            yield Text(str(finding), "lead")
            for series in report.series:
                if failed := series.failures:
                    counts = listed([str(point.workers) for point in failed])
                    yield Text(f"{series.title} failed at {counts}: {failed[0].reason}", "warning")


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


def report_blocks(report: Report) -> Iterator[Block]:
    """Everything. `brief` has what fits one screen."""
    several = len(report.series) > 1
    yield from gpu_view.overall(report.series) if several else ()
    yield from answers_checked(report)
    for series in sorted(report.series, key=lambda each: not each.measured):
        yield from conclusion(series, several)
        if series.measured:
            yield from (*details(series), *hardware_tables(series))
    yield Heading("Notes and protocol")
    yield from transports_table(report)
    yield from own_note(report)
    yield from run_notes(report)
    yield from (notice.block for notice in notices(report.series))
    yield from map(Text, (hardware_line(report), protocol_line(report), GLOSSARY))
    yield Text(f"Run {report.run}")


def sources_line(result: ScalingExplanation) -> Text:
    return Text(
        f"From {listed(list(result.sources))}. A time runs from a report's first task to its last, "
        "and every worker count is taken to have worked on the same data."
    )


def scaling_explanation_blocks(result: ScalingExplanation) -> Iterator[Block]:
    yield from conclusion(result.series[0])
    yield sources_line(result)
    yield from (notice.block for notice in notices(result.series))
    yield from (Text(warning, "warning") for warning in result.warnings)
