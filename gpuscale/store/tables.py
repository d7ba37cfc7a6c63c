"""The two tables that users type: timings for `plan`, and demand for `autoscale`."""

import re
import statistics
from datetime import UTC, datetime
from pathlib import Path

from gpuscale.model.codes import Code
from gpuscale.model.errors import InputError
from gpuscale.model.finding import Finding
from gpuscale.model.planning import Demand, Measurement
from gpuscale.store.sheets import MAX_BYTES, Cell, Sheet
from gpuscale.store.text import read_text

_SECONDS = {
    name: seconds
    for names, seconds in (
        ("ms msec millisecond milliseconds", 1e-3),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours hourly", 3600),
        ("d day days", 86400),
    )
    for name in names.split()
}
TIMINGS = {
    "workers": r"(# ?|n |num |number of |no )?(workers?|gpus?)( count)?$",
    "seconds": r"(wall |run |elapsed |total )?(time|runtime|duration|elapsed)|seconds?|secs?",
    "throughput": r"throughput",
    "cost": r"(hourly )?(cost|price)|usd|\$",
}
DEMAND = {
    "time": r"timestamp|datetime|time|seconds?|t$",
    "rate": r"(arrival )?rate|demand|rps|(jobs|requests)(?= ?(per|/))",
}
_CURRENCY = re.compile(r"us\$|\$|usd|dollars?|€|eur|£|gbp")
_EMPTY = ("", "-", "n/a", "na", "null", "none", "nan")


def _per(sheet: Sheet, cell: Cell, unit: str, default: float) -> float:
    """The seconds in a unit such as `min`, `in ms`, `/h` or `per hour`."""
    word = re.sub(r"^(/|per\b|in\b)", "", unit.strip()).strip(" .")
    if word and word not in _SECONDS:
        raise sheet.refuse(cell, f"its unit {unit.strip()!r} is not one of time (ms, s, min, h).")
    return _SECONDS.get(word, default)


def _seconds(sheet: Sheet, cell: Cell) -> float:
    if clock := re.fullmatch(r"(\d{1,4}):(\d\d):(\d\d(?:\.\d+)?)", cell.text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
    parts = re.fullmatch(r"(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:(\d+(?:\.\d+)?) ?s)?", cell.text)
    if parts and sum(map(bool, parts.groups())) > 1:
        return sum(float(p or 0) * s for p, s in zip(parts.groups(), (3600, 60, 1), strict=True))
    if ":" in cell.text:
        raise sheet.refuse(cell, "that is ambiguous. Write seconds, or h:mm:ss.")
    value, unit = sheet.number(cell)
    return value * _per(sheet, cell, unit or cell.header_unit, 1)


def _cost(sheet: Sheet, cell: Cell) -> float:
    value, unit = sheet.number(cell)
    hours = [
        _per(sheet, cell, rest, 3600) / 3600
        for each in (unit, cell.header_unit)
        if (rest := _CURRENCY.sub("", each).strip().removesuffix("in"))
    ]
    return value / (hours[0] if hours else 1)


def _throughput(sheet: Sheet, cell: Cell, units: set[str]) -> float:
    value, unit = sheet.number(cell)
    units.update([unit] if unit else [])
    if len(units) > 1 or re.match(r"[kmg]\b|%", unit):
        raise sheet.refuse(cell, "write all throughputs in full, and in one unit.")
    return value


def parse_timings(
    text: str, source: str, decimal: str | None = None
) -> tuple[list[Measurement], list[Finding]]:
    """Repeated sizes give their median."""
    sheet = Sheet(text, source, TIMINGS, decimal)
    if "workers" not in sheet.columns or not {"seconds", "throughput"} & set(sheet.columns):
        raise InputError(
            f"{source} needs the columns workers (or gpus), and seconds or throughput."
        )
    units: set[str] = set()
    sizes: dict[int, dict[str, list[float]]] = {}
    for row in sheet.rows:
        workers, unit = sheet.number(row["workers"])
        if workers < 1 or workers % 1 or not re.fullmatch(r"x?|gpus?|workers?", unit):
            raise sheet.refuse(row["workers"], "it should be a whole number from 1 up.")
        values = sizes.setdefault(int(workers), {})
        for name, cell in row.items():
            if name == "workers" or (name == "cost" and cell.text in _EMPTY):
                continue
            if name == "throughput":
                value = _throughput(sheet, cell, units)
            else:
                value = (_seconds if name == "seconds" else _cost)(sheet, cell)
            if value <= 0:
                raise sheet.refuse(cell, "it should be above zero.")
            if name == "cost" and values.get(name, [value]) != [value] * len(values.get(name, [0])):
                raise sheet.refuse(cell, f"an earlier row gives {int(workers)} another cost.")
            values.setdefault(name, []).append(value)
    measurements = []
    for workers, values in sorted(sizes.items()):
        medians = {name: statistics.median(each) for name, each in values.items()}
        measurements.append(
            Measurement(
                source="worker",
                device="unknown",
                workers=workers,
                seconds=medians.get("seconds"),
                throughput=medians.get("throughput") or 3600 / medians["seconds"],
                cost_per_hour=medians.get("cost"),
            )
        )
    message = "Timings alone cannot say why efficiency is lost."
    findings = [Finding(code=Code.NO_CAUSE, message=message, fix="A sweep can.", severity="note")]
    if sheet.ignored:
        message = f"These columns were not used: {', '.join(sheet.ignored)}."
        findings.append(Finding(code=Code.IGNORED_COLUMNS, message=message))
    return measurements, findings


def _instant(sheet: Sheet, cell: Cell) -> float:
    if not re.match(r"\d{1,4}[-/.]\d+[-/.]\d+|.*[a-z]{3}.* \d{4}", cell.text):
        return _seconds(sheet, cell)
    try:
        moment = datetime.fromisoformat(cell.text.upper())
    except ValueError:
        raise sheet.refuse(cell, "write dates as 2026-01-31 09:00, or give seconds.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_demand(text: str, source: str, decimal: str | None = None) -> Demand:
    """Each rate holds until the next row; the last, for as long as the one before it."""
    sheet = Sheet(text, source, DEMAND, decimal)
    points = {}
    for row in sheet.rows:
        time, (rate, unit) = _instant(sheet, row["time"]), sheet.number(row["rate"])
        if rate < 0 or time in points:
            raise sheet.refuse(row["rate"], "give each time once, with a rate of 0 or more.")
        unit = re.sub(r"^(jobs?|req(uests?)?)", "", unit or row["rate"].header_unit)
        points[time] = rate / _per(sheet, row["rate"], unit, 1)
    if len(points) < 2:
        raise InputError(f"{source} needs at least two rows, to show how long a rate holds.")
    times = sorted(points)
    if 30_000 < times[0] < 70_000 and times[1] - times[0] <= 1 and not sheet.columns["time"][1]:
        problem = "that may be a spreadsheet's date. Write 2026-01-31 09:00, or seconds from 0."
        raise sheet.refuse(sheet.rows[0]["time"], problem)
    edges = [*times, 2 * times[-1] - times[-2]]
    return Demand(
        name=Path(source).name,
        times=tuple(time - times[0] for time in edges),
        rates=tuple(points[time] for time in times),
    )


def read_timings(path: str | Path, decimal: str | None) -> tuple[list[Measurement], list[Finding]]:
    return parse_timings(read_text(path, "table", MAX_BYTES), str(path), decimal)


def read_demand(path: str | Path, decimal: str | None) -> Demand:
    return parse_demand(read_text(path, "demand table", MAX_BYTES), str(path), decimal)
