"""What `doctor --log` says, and its charts."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from gpuscale.capacity.logs.results import Collective, LogDiagnosis, LoggedGpu
from gpuscale.core.units import duration, listed, plural
from gpuscale.core.words import MISSING, number, scaled
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.render.charts import Chart
from gpuscale.render.colors import MANY_LINES
from gpuscale.render.diagnosis_view import warning_blocks
from gpuscale.render.machine_view import check_blocks, topology_table
from gpuscale.render.plot import Axis, Plot

T = TypeVar("T")
MOST_ROWS = 64
MOST_SPARKS = 50
LEVELS = "▁▂▃▄▅▆▇█"
MEASURED = "Measured on GPUs"


def _mebibytes(size: float | None) -> str:
    return MISSING if size is None else f"{size / 2**20:,.0f}"


def _rate(rate: float | None) -> str:
    return scaled(rate, "B/s")


_COLUMNS: dict[str, Callable[[LoggedGpu], str]] = {
    "model": lambda gpu: ", ".join(filter(None, (gpu.name, "MIG on" * bool(gpu.mig)))) or MISSING,
    "samples": lambda gpu: f"{gpu.samples:,}" if gpu.samples else MISSING,
    "span": lambda gpu: duration(gpu.seconds) if gpu.seconds else MISSING,
    "busy": lambda gpu: number(gpu.utilization, ".1%"),
    "memory busy": lambda gpu: number(gpu.memory_utilization, ".1%"),
    "used MiB": lambda gpu: _mebibytes(gpu.peak_memory_bytes),
    "total MiB": lambda gpu: _mebibytes(gpu.memory_bytes),
    "temp C": lambda gpu: number(gpu.temperature_c, "d"),
    "power W": lambda gpu: number(gpu.power_watts, ".0f"),
    "SM MHz": lambda gpu: number(gpu.sm_clock_mhz, ".0f"),
    "throttled": lambda gpu: number(gpu.throttled_share or None, ".1%"),
    "PCIe sent": lambda gpu: _rate(gpu.pcie_sent_bytes_per_second),
    "PCIe received": lambda gpu: _rate(gpu.pcie_received_bytes_per_second),
    "NVLink sent": lambda gpu: _rate(gpu.nvlink_sent_bytes_per_second),
    "NVLink received": lambda gpu: _rate(gpu.nvlink_received_bytes_per_second),
}
_CHARTS = {
    "utilization": ("Utilisation", "% busy", 100),
    "memory_used_bytes": ("Memory in use", "GiB", 2**-30),
    "temperature_c": ("Temperature", "C", 1),
    "power_watts": ("Power", "W", 1),
    "pcie_sent_bytes_per_second": ("Sent over PCIe", "MB/s", 1e-6),
    "nvlink_sent_bytes_per_second": ("Sent over NVLink", "MB/s", 1e-6),
}


def _first(rows: Sequence[object]) -> str:
    return f". The first {MOST_ROWS} of {len(rows)}; the JSON has all" * (len(rows) > MOST_ROWS)


def _sparkline(values: Sequence[float | None]) -> str:
    step = -(-len(values) // MOST_SPARKS)
    runs = (
        [v for v in values[at : at + step] if v is not None] for at in range(0, len(values), step)
    )
    return "".join(LEVELS[round(sum(run) / len(run) * 7)] if run else "?" for run in runs)


def _gpu_tables(gpus: Sequence[LoggedGpu]) -> Iterator[Table]:
    shown = gpus[:MOST_ROWS]
    cells = {name: [cell(gpu) for gpu in shown] for name, cell in _COLUMNS.items()}
    if cells := {name: column for name, column in cells.items() if set(column) - {MISSING}}:
        yield Table(
            f"{MEASURED}: shares, clocks and rates are means, the rest the highest; - is unknown"
            + _first(gpus),
            ("", *cells),
            list(zip((gpu.title for gpu in shown), *cells.values(), strict=True)),
        )
    if sparks := [
        (gpu.title, _sparkline(gpu.history.values["utilization"]))
        for gpu in shown
        if gpu.history and "utilization" in gpu.history.values
    ]:
        yield Table(
            "Measured utilisation over the log, from 0 to 100%", ("", "start to end"), sparks
        )
    if slices := [
        (gpu.title, each.device, each.profile or MISSING, _mebibytes(each.memory_bytes))
        for gpu in shown
        for each in gpu.mig_slices
    ]:
        yield Table(plural(len(slices), "MIG slice"), ("", "device", "profile", "MiB"), slices)


def _run_name(run: Collective) -> str:
    on = f" on {plural(run.ranks, 'GPU')}" if run.ranks else ""
    return f"{run.operation or 'collective'}{on}"


def log_blocks(result: LogDiagnosis) -> Iterator[Block]:
    yield Text(result.summary, "lead")
    for status in ("failed", "warning"):
        yield from check_blocks([check for check in result.checks if check.status == status])
    for xid in result.xids[:MOST_ROWS]:
        yield Text(f"Xid {xid.code} on {xid.gpu}: {xid.meaning} {xid.action}")
        yield from [Text(xid.first or "", "code")] * bool(xid.first)
    yield from _gpu_tables(result.gpus)
    if result.topology.gpus > 1:
        yield topology_table(result.topology)
    rest = [check for check in result.checks if check.status in ("ok", "unknown")]
    yield from check_blocks([check for check in rest if check.name.endswith("bandwidth")])
    for status, opening in (("ok", "Passed"), ("unknown", "Not judged for lack of readings")):
        names = (c.name for c in rest if c.status == status and not c.name.endswith("bandwidth"))
        if text := listed(list(dict.fromkeys(names))):
            yield Text(f"{opening}: {text}.")
    for log in result.logs:
        versions = f"; driver {log.driver}" * bool(log.driver) + f", CUDA {log.cuda}" * bool(
            log.cuda
        )
        yield Text(f"Read from {log.source}: {listed(list(log.formats))}{versions}.", "caption")
    yield from (Text(str(note)) for note in result.findings if note.severity == "note")
    yield from warning_blocks(result)


def _in_turn(items: Sequence[T]) -> Iterator[tuple[str, list[tuple[T, str]]]]:
    """As many to a chart as there are colours, with words for the title if that takes several."""
    most, starts = len(MANY_LINES), range(0, len(items), len(MANY_LINES))
    for place, at in enumerate(starts, 1):
        part = f", {place} of {len(starts)}" * (len(starts) > 1)
        yield part, list(zip(items[at : at + most], MANY_LINES, strict=False))


def _lone(points: Sequence[tuple[float, float | None]]) -> Iterator[tuple[float, float, str]]:
    """The readings that have no neighbour, which a line does not show."""
    for _, run in groupby(points, lambda point: point[1] is None):
        (at, value), *more = run
        if value is not None and not more:
            yield at, value, f"{value:.3g}"


def _over_time(gpus: Sequence[LoggedGpu], key: str, unit: str) -> Iterator[Chart]:
    title, label, factor = _CHARTS[key]
    found = [(g, g.history) for g in gpus if g.history and g.history.unit == unit]
    found = [(gpu, history) for gpu, history in found if key in history.values]
    if not any(sum(v is not None for v in history.values[key]) > 1 for _, history in found):
        return
    half, caption = MOST_ROWS // 2, f"{MEASURED}."
    if len(found) > MOST_ROWS:
        caption += f" Of {len(found)} GPUs, the {half} least and the {half} most busy are shown."
        found.sort(key=lambda each: each[0].utilization or 0)
        del found[half:-half]
    span = max(history.at[-1] for _, history in found) * (unit == "seconds")
    name, per = ("hours", 3600) if span > 7200 else ("minutes", 60) if span > 300 else (unit, 1)
    for part, lines in _in_turn(found):
        plot = Plot(Axis(name), Axis(label, values=[100] if key == "utilization" else []))
        for (gpu, history), color in lines:
            times = [at / per for at in history.at]
            values = [value and value * factor for value in history.values[key]]
            plot.line(times, values, color, gpu.title)
            plot.marks(_lone(list(zip(times, values, strict=True))), color, "circle")
        yield Chart(title + part, caption, plot.html())


def log_charts(result: LogDiagnosis) -> Iterator[Chart]:
    for key in _CHARTS:
        for unit in ("seconds", "samples"):
            yield from _over_time(result.gpus, key, unit)
    ticks = {
        float(2**power): text
        for power, text in zip((0, 10, 20, 30), ("1 B", "1 KiB", "1 MiB", "1 GiB"), strict=True)
    }
    runs = [run for run in result.collectives if len(run.bytes_per_second) > 2]
    for part, lines in _in_turn(list(enumerate(runs[:MOST_ROWS], 1))):
        plot = Plot(Axis("message size", log=True, ticks=ticks), Axis("bus bandwidth, GB/s"))
        for (place, run), color in lines:
            rates = {size: rate / 1e9 for size, rate in run.bytes_per_second.items() if size}
            plot.line(rates, rates.values(), color, f"{place}. " * (len(runs) > 1) + _run_name(run))
        yield Chart(f"Bandwidth by message size{part}", f"{MEASURED}{_first(runs)}.", plot.html())
