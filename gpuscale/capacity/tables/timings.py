"""The table of timings that `plan` and `autoscale` take."""

import math
import re
import shlex
import statistics
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from gpuscale.capacity.cost.results import Measurement
from gpuscale.capacity.tables.costs import in_another_currency
from gpuscale.capacity.tables.demand import JOBS
from gpuscale.capacity.tables.headers import UnknownColumns, words
from gpuscale.capacity.tables.series import MAX_SERIES, series_of
from gpuscale.capacity.tables.sheets import Reading, Sheet
from gpuscale.capacity.tables.times import SECONDS
from gpuscale.capacity.tables.values import (
    TimedRow,
    column_of,
    deviations,
    timed_rows,
    workers_per_node,
)
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import MAYBE_WEAK, STAND_IN, Finding
from gpuscale.core.units import listed, worker_counts

_PER_TIME = rf" ?(?:/|per ) ?({'|'.join(SECONDS)})"
_PER_WORKER = r" ?(?:/|per ) ?(?:gpu|worker)"
TIMINGS = {
    "workers": r"(# ?|n ?|num ?|number of |no |nb |total )?(workers?|gpus?)( count)?$|world size$",
    "cost": r"(hourly |total |run |job )?(cost|price)|usd|\$",
    "throughput": rf"throughput|(?P<unit>[rq]p[smh]|[a-z]+{_PER_TIME}({_PER_WORKER})?)$",
    "seconds": r"(wall |run |elapsed |total |exec |execution |step |epoch |job )?(clock )?"
    r"(time|runtime|duration|elapsed)"
    r"|wall ?(clock|time)|(?P<unit>sec(ond)?s?|minutes|hours)",
    "startup": r"start ?up( time)?",
    "size": r"n ?bytes$|(data |dataset |input |problem )size\b|size$|(n ?|num |total )?(rows|bytes|samples)$"
    rf"|(size|rows|bytes|samples)(?={_PER_WORKER}$)",
}
_SAY_HOW = ("status", "scaling", "device", "stand in")
"""Columns of gpuscale's own CSV that say how the others are to be read."""
_HARDWARE = re.compile(r"(gpu|card|accelerator|instance|machine|hardware)( (type|name|model))?")
"""Series that differ only in such a column ran one job, and can be ranked against each other."""
_AGREE_WITHIN = {"cost": 1e-9, "size": 0.05}
_MORE_WORK = 1.5
"""A time x throughput this many times the smallest size's is more work, not a fixed cost."""


def _labels(sheet: Sheet, rows: list[TimedRow]) -> list[dict[str, str]]:
    """The size of the data tells series apart if it stays the same in each, or else grows alike."""
    columns = {words(name): column_of(sheet, name) for name in sheet.ignored}
    columns.setdefault("section", [sheet.sections.get(line, "") for line, _ in sheet.lines])
    if "size" in sheet.columns:
        header = words(sheet.header[sheet.columns["size"].index])
        columns[header] = [row.cells["size"].text for row in rows]
        columns[f"{header} for each worker"] = [
            f"{row.values.get('size', 0) / row.workers:.3g}" for row in rows
        ]
    return series_of([row.workers for row in rows], columns)


def _jobs_per_hour(throughput: float, unit: str) -> float | None:
    """None if it counts something else, such as rows."""
    found = re.fullmatch(rf"(?:{JOBS})?{_PER_TIME}", unit)
    return throughput * 3600 / SECONDS[found[1]] if found else None


def _medians(sheet: Sheet, repeats: list[TimedRow]) -> dict[str, float]:
    """Repeats have one cost, and about one size of data."""
    medians = {}
    for name in TIMINGS:
        if rows := [row for row in repeats if name in row.values]:
            medians[name] = statistics.median(row.values[name] for row in rows)
        exact = name in _AGREE_WITHIN and not (name == "cost" and repeats[0].paid_by_run)
        for row in rows if exact else ():
            if not math.isclose(
                row.values[name], rows[0].values[name], rel_tol=_AGREE_WITHIN[name]
            ):
                problem = (
                    f"an earlier row gives {row.workers} another {name}. Choose rows with --where."
                )
                raise sheet.refuse(row.cells[name], problem)
    return medians


def _deviation(repeats: list[TimedRow]) -> float | None:
    values = [row.values.get("seconds") or row.values["throughput"] for row in repeats]
    return float(np.std(values, ddof=1) / np.mean(values)) if values[1:] else repeats[0].deviation


def _series(
    sheet: Sheet, name: str, rows: list[TimedRow], weak: bool | None, device: str
) -> Iterator[Measurement]:
    """`weak` is None if only the sizes of the table's data can say."""
    by_workers: dict[int, list[TimedRow]] = {}
    unit = next((row.unit for row in rows if row.unit), "")
    for row in rows:
        by_workers.setdefault(row.workers, []).append(row)
        if row.unit not in ("", unit):
            raise sheet.refuse(
                row.cells["throughput"], "write all throughputs in full, and in one unit."
            )
    sized, least = weak is None and all("size" in row.values for row in rows), min(by_workers)
    base = _medians(sheet, by_workers[least])
    for workers, repeats in sorted(by_workers.items()):
        median = base if workers == least else _medians(sheet, repeats)
        work = workers / least if weak else 1.0
        if sized and not math.isclose(
            median["size"],
            first := by_workers[least][0].values["size"],
            rel_tol=_AGREE_WITHIN["size"],
        ):
            work = median["size"] / first
        jobs = _jobs_per_hour(median.get("throughput", 0), unit)
        if weak is None and not sized and not jobs and {"seconds", "throughput"} <= median.keys():
            done = median["seconds"] * median["throughput"] / (base["seconds"] * base["throughput"])
            work = done if done > _MORE_WORK else 1.0
        throughput = median.get("throughput") or 3600 / median["seconds"]
        yield Measurement(
            source=name,
            device=device,
            workers=workers,
            seconds=median.get("seconds"),
            throughput=throughput * work if jobs or "throughput" not in median else throughput,
            cost_per_hour=median.get("cost"),
            startup_seconds=median.get("startup", 0.0),
            work=work,
            jobs_per_hour=jobs or (3600 / median["seconds"] if "seconds" in median else None),
            throughput_unit=unit,
            deviation=_deviation(repeats),
        )


def _no_faster(series: list[Measurement]) -> bool:
    """Whether at least four times the workers gain nothing, on what was read as the same work."""
    least, most = series[0], series[-1]
    return (
        most.workers >= 4 * least.workers and most.work == 1 and most.throughput <= least.throughput
    )


def _notes(
    sheet: Sheet,
    found: list[Measurement],
    labels: list[str],
    rows: list[TimedRow],
    spread: str | None,
) -> Iterator[Finding]:
    message = "Timings alone cannot say why efficiency is lost."
    yield Finding(code=Code.NO_CAUSE, message=message, fix="A sweep can.", severity="note")
    yield from sheet.findings()
    yield from [STAND_IN] * ("true" in column_of(sheet, "stand_in"))
    if labels:
        message = f"The rows are split into series by {listed(labels)}."
        yield Finding(
            code=Code.TABLE_READING,
            message=message,
            severity="note",
            fix=f"Choose one, as with {found[0].flags or '--where'}.",
        )
    if any(each.work != 1 for each in found):
        message = (
            "The data grows with the workers (weak scaling), so throughput counts the work done."
        )
        yield Finding(
            code=Code.TABLE_READING, message=message, fix="If it does not, give --scaling strong."
        )
    if any(_no_faster(list(series)) for _, series in groupby(found, lambda each: each.source)):
        yield MAYBE_WEAK
    if in_another_currency(sheet):
        message = (
            "The table's prices are not in dollars. They are not converted, though shown with $."
        )
        yield Finding(code=Code.TABLE_READING, message=message)
    unpriced = sorted({each.workers for each in found if each.cost_per_hour is None})
    if unpriced and any(each.cost_per_hour for each in found):
        message = f"The table has no cost for {worker_counts(unpriced[:20])}, so only --price can rank that."
        yield Finding(code=Code.TABLE_READING, message=message)
    if rows[0].paid_by_run:
        message = "Each cost was taken for that of a whole run."
        fix = "If it is of an hour, head the column 'cost per hour'."
        yield Finding(code=Code.TABLE_READING, message=message, fix=fix)
    if per_node := workers_per_node(sheet):
        message = f"The workers are the nodes times {per_node!r}, and --price is for one of them."
        yield Finding(code=Code.TABLE_READING, message=message)
    if len(rows) > len(found):
        message = (
            "Rows with the same number of workers are taken for repeats, and give their median."
        )
        yield Finding(code=Code.TABLE_READING, message=message, severity="note")
    used = {*_SAY_HOW, *labels, *map(words, (spread or "", per_node or "", *sheet.reading.where))}
    if ignored := [name for name in sheet.ignored if words(name) not in used]:
        message = f"These columns were not used: {', '.join(ignored)}."
        yield Finding(code=Code.IGNORED_COLUMNS, message=message)


def _named_scaling(sheet: Sheet, index: int) -> str:
    """`weak` if a row's label, its title or else the file's name says so, and no size of data can."""
    line, row = sheet.lines[index]
    labels = " ".join(f"{cell} scaling" for cell in row if re.fullmatch("weak|strong", cell))
    name = words(Path(sheet.source).stem.lower()) * ("throughput" not in sheet.columns)
    for text in (labels, sheet.sections.get(line, ""), name):
        if found := set(re.findall(r"\bweak(?= ?scaling|$)|strong", text)):
            return "weak" * (found == {"weak"} and "size" not in sheet.columns)
    return ""


def timings_of(sheet: Sheet, scaling: str | None = None) -> tuple[list[Measurement], list[Finding]]:
    """`scaling` is `strong` or `weak`. By default a column of that name says, or the data's size."""
    if "workers" not in sheet.columns or not {"seconds", "throughput"} & set(sheet.columns):
        raise UnknownColumns(
            f"{sheet.source} needs the columns workers (or gpus), and seconds or throughput. "
            "Name yours, as with --column workers=HEADER."
        )
    counts = sheet.values(sheet.columns["workers"].index)
    if counts and all(re.match("[a-z][a-z0-9]", count) for count in counts):
        raise UnknownColumns(
            f"In {sheet.source}, the column of workers holds names, such as {counts[0][:40]!r}. "
            "Name the one that counts them, as with --column workers=HEADER."
        )
    rows = timed_rows(sheet)
    spread, shares = deviations(sheet, rows)
    rows = [row._replace(deviation=share) for row, share in zip(rows, shares, strict=True)]
    counted = (
        sheet.header[sheet.key],
        rows[0].cells["workers"].text,
        workers_per_node(sheet) or "",
    )
    of_gpus = any("gpu" in text for text in counted)
    labels, members = _labels(sheet, rows), dict[str, list[int]]()
    for index, label in enumerate(labels):
        name = ", ".join(v if v[:1].isalpha() else f"{k} {v or 'empty'}" for k, v in label.items())
        members.setdefault(name or "worker", []).append(index)
    if len(members) > MAX_SERIES:
        raise InputError(
            f"By {listed(list(labels[0]))}, {sheet.source} has more than the limit of {MAX_SERIES} "
            "series. Choose some with --where."
        )
    scalings, devices, found = (
        column_of(sheet, "scaling"),
        column_of(sheet, "device"),
        list[Measurement](),
    )
    for name, indices in members.items():
        weak = {"weak": True, "strong": False}.get(
            scaling or scalings[indices[0]] or _named_scaling(sheet, indices[0])
        )
        kinds = {devices[index] for index in indices}
        device = kinds.pop() if kinds in ({"cpu"}, {"gpu"}) else "unknown"
        pairs = labels[indices[0]].items()
        chosen = [f"{key}={value}" for key, value in pairs if sheet.index_of(key) is not None]
        known = {"of_gpus": of_gpus, "flags": " ".join(f"--where {shlex.quote(e)}" for e in chosen)}
        known["of_hardware"] = bool(pairs) and all(_HARDWARE.fullmatch(key) for key, _ in pairs)
        series = _series(sheet, name, [rows[index] for index in indices], weak, device)
        found += (each.model_copy(update=known) for each in series)
    return found, list(_notes(sheet, found, list(labels[0]), rows, spread))


def parse_timings(
    text: str, source: str, decimal: str | None = None
) -> tuple[list[Measurement], list[Finding]]:
    return timings_of(Sheet(text, source, TIMINGS, decimal))


def read_timings(path: str | Path, decimal: str | None) -> tuple[list[Measurement], list[Finding]]:
    return timings_of(Sheet.of_file(path, "table", TIMINGS, Reading(decimal)))
