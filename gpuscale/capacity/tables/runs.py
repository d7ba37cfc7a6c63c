"""The numbers in each row of a table of timings, in plain units."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dask.utils import parse_bytes

from gpuscale.capacity.tables.cells import PER, SHORT_RATES, Cell, require_units
from gpuscale.capacity.tables.columns import PER_WORKER
from gpuscale.capacity.tables.rows import Rows
from gpuscale.capacity.tables.table import EMPTY
from gpuscale.core.errors import InputError

OTHER_CURRENCY = re.compile("€|eur|£|gbp")
ONE_UNIT = "write all throughputs in full, and in one unit."
_OF_A_RUN = re.compile(rf"{PER}(run|job)\b|\btotal\b|\b(run|job)(?= cost)")
_NOT_OF_TIME = re.compile(rf"us\$|\$|usd|dollars?|{OTHER_CURRENCY.pattern}|{_OF_A_RUN.pattern}")
_ALIKE, _UNLIKE = 1.03, 1.2
"""Ratios of the largest price to the smallest: what rounding explains, and what it does not."""
_NODE = "(node|machine|host|instance|server)"
_DEVIATION = re.compile(r"\b(std ?(dev)?|stdev|sd|standard deviation)\b")
_FAILED = (
    r"(oom|out.of.memory|dnf|error|timed?.?out|running|pending|skipped)\b.*"
    r"|.*(fail|crash|kill|cancel|abort|preempt).*"
)
_ENDED_WELL = r"ok|done|complete\w*|finished|succe\w+|pass(ed)?|true|yes"
_STATUS = r"(job |run )?(status|state|result|outcome)"
_UNTIMED = {
    _STATUS: _FAILED,
    r"(exit|return) ?(code|status)|rc": r".*[^0:.].*",
    r"success|succeeded|ok|passed|completed?|finished": r"false|no|0",
    r"error|exception|failure|failed": rf"(?!({'|'.join(EMPTY)}|false|no)$)[^\W\d].*",
    r"(is )?warm ?up": r"true|yes",
    r".*": r"warm[- ]?up",
}
"""By a column's header, the cells that mark a run that failed or a warm-up."""


@dataclass(slots=True)
class Run:
    """One row. Its values are for all its workers, and its cost for an hour."""

    workers: int
    values: dict[str, float] = field(default_factory=dict)
    cells: dict[str, Cell] = field(default_factory=dict)
    throughput_unit: str = ""
    deviation: float | None = None
    """As a share of the timing."""
    paid_by_run: bool = False


def _untimed(rows: Rows) -> Iterator[int]:
    for header in rows.others:
        texts = rows.other(header)
        marks = next(cells for each, cells in _UNTIMED.items() if re.fullmatch(each, header))
        if re.fullmatch(_STATUS, header) and any(re.fullmatch(_ENDED_WELL, t) for t in set(texts)):
            marks += f"|(?!({_ENDED_WELL})$).+"
        marked = set(filter(re.compile(marks).fullmatch, set(texts)))
        yield from (at for at, text in enumerate(texts) if text in marked)
    timings = (rows.texts(rows.columns.get(name)) for name in ("seconds", "throughput"))
    for at, both in enumerate(zip(*timings, strict=True)):
        if set(both) <= set(EMPTY) or any(re.fullmatch(_FAILED, text) for text in both):
            yield at


def per_node_header(rows: Rows) -> str | None:
    """That of a column of workers on each node, in a table that counts nodes."""
    headers = rows.others if re.search(_NODE, rows.header("workers")) else ()
    return next(
        (h for h in headers if re.fullmatch(rf"(n ?|num )?(gpu|worker)s{PER}{_NODE}", h)), None
    )


def deviation_header(rows: Rows) -> tuple[str, str]:
    """The timing that has a column for its standard deviation, and that column's header."""
    for name in (each for each in ("seconds", "throughput") if each in rows.columns):
        own = {*rows.header(name).split(), "mean", "avg", "average"}
        for header in filter(_DEVIATION.search, rows.others):
            if set(_DEVIATION.sub("", header).split()) <= own:
                return name, header
    return "", ""


def _workers(cell: Cell, per_node: str) -> int:
    count, unit = cell.number()
    if (
        count < 1
        or count % 1
        or not re.fullmatch(r"x?|(gpu|worker|node|rank|thread|core|cpu)s?", unit)
    ):
        raise cell.refuse("it should be a whole number from 1 up.")
    if not re.fullmatch(r"[1-9]\d{0,3}(\.0*)?", per_node):
        raise cell.refuse("its workers per node should be a number from 1 up.")
    return int(count * float(per_node))


def _throughput(cell: Cell, workers: int) -> tuple[float, str]:
    value, unit = cell.number()
    if re.match(r"[kmg]\b|%", unit):
        raise cell.refuse(ONE_UNIT)
    unit, of_one = re.subn(PER_WORKER, "", unit or cell.unit)
    unit = unit.strip().removeprefix("in ")
    return value * (workers if of_one else 1), SHORT_RATES.get(unit, unit)


def _size(cell: Cell, workers: int) -> float | None:
    """None for a name such as `small`, which may still tell series apart."""
    try:
        value, unit = cell.number()
        value *= parse_bytes(f"1{unit.removesuffix('rows')}")
    except (InputError, ValueError):
        if re.fullmatch(r"[\d.,]+", cell.text):
            raise
        return None
    return value * (workers if re.search(PER_WORKER, cell.unit) else 1) if value > 0 else None


def _cost_unit(cell: Cell) -> tuple[str, bool]:
    """The unit of time, if there is one, and whether the cost is that of one worker."""
    for each in (cell.number()[1], cell.unit):
        rest, of_one = re.subn(PER_WORKER, "", _NOT_OF_TIME.sub("", each))
        if (rest := rest.strip().removesuffix("in")) or of_one:
            return rest, bool(of_one)
    return "", False


def _add(run: Run, cell: Cell) -> None:
    value: float | None = None
    if cell.column == "seconds" or (cell.column == "startup" and cell.text not in EMPTY):
        value = cell.seconds()
    elif cell.column == "startup":
        value = 0
    elif cell.column == "throughput":
        value, run.throughput_unit = _throughput(cell, run.workers)
    elif cell.column == "size":
        value = _size(cell, run.workers)
    elif cell.text not in EMPTY:
        unit, of_one = _cost_unit(cell)
        value = cell.number()[0] * run.workers**of_one * 3600 / cell.seconds_in(unit, 3600)
    if value is not None:
        if value < 0 or (value == 0 and cell.column != "startup"):
            raise cell.refuse("it should be above zero, or empty if it was not measured.")
        run.values[cell.column], run.cells[cell.column] = value, cell


def _are_costs_of_runs(header: str, runs: Sequence[Run]) -> bool:
    """A bare `cost` is, only if it is one price for a worker-hour in every row, and not otherwise."""
    if any(_cost_unit(run.cells["cost"])[0] for run in runs):
        return False
    timed = "seconds" in runs[0].values
    if _OF_A_RUN.search(f"{header} {runs[0].cells['cost'].text}"):
        if not timed:
            raise runs[0].cells["cost"].refuse("a run's cost needs its time. Add a seconds column.")
        return True
    if "hour" in header or not timed:
        return False
    hourly = [run.values["cost"] / run.workers for run in runs]
    prices = [each / run.values["seconds"] for each, run in zip(hourly, runs, strict=True)]
    return max(prices) < _ALIKE * min(prices) and max(hourly) > _UNLIKE * min(hourly)


def _require_durations(rows: Rows, runs: list[Run]) -> None:
    """A column headed `time` may say when each run was made."""
    require_units([run.cells["seconds"] for run in runs])
    cell, times = runs[0].cells["seconds"], [run.values["seconds"] for run in runs]
    of_day = ":" in cell.text and "throughput" in rows.columns and times[1:]
    if rows.header("seconds") == "time" and (
        min(times) > 1e9 or (of_day and times == sorted(times))
    ):
        raise cell.refuse("that may be when it ran. Head the column timestamp, or else runtime.")


def runs_of(rows: Rows) -> list[Run]:
    """Runs that failed or have no time are left out, here and in `rows`."""
    rows.leave_out(set(_untimed(rows)))
    if not rows.rows:
        raise InputError(f"No row of {rows.table.source} has a time. {next(rows.findings())}")
    per_node = rows.other(header) if (header := per_node_header(rows)) else ["1"] * len(rows.rows)
    runs = list(map(Run, map(_workers, rows.cells("workers"), per_node)))
    for name in list(rows.columns)[1:]:
        for run, cell in zip(runs, rows.cells(name), strict=True):
            _add(run, cell)
    if "seconds" in rows.columns:
        _require_durations(rows, runs)
    priced = [run for run in runs if "cost" in run.values]
    for run in priced if priced and _are_costs_of_runs(rows.header("cost"), priced) else ():
        run.values["cost"] *= 3600 / run.values["seconds"]
        run.paid_by_run = True
    timing, header = deviation_header(rows)
    for run, cell, text in zip(runs, rows.cells(timing), rows.other(header), strict=False):
        with contextlib.suppress(InputError):
            (mean, unit), (spread, its_unit) = cell.number(), cell._replace(text=text).number()
            run.deviation = abs(spread) / mean if unit == its_unit else None
    return runs
