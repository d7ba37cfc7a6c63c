"""The table of timings that `plan` and `autoscale` take."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pandas as pd

from gpuscale.capacity.cost.results import Measurement
from gpuscale.capacity.tables.columns import TIMINGS, timing_columns
from gpuscale.capacity.tables.headers import read_table
from gpuscale.capacity.tables.rows import Rows, how_read
from gpuscale.capacity.tables.runs import (
    OTHER_CURRENCY,
    Run,
    deviation_header,
    per_node_header,
    runs_of,
)
from gpuscale.capacity.tables.series import measurements_of, series_of
from gpuscale.capacity.tables.table import Reading, flags, words
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import MAYBE_WEAK, STAND_IN, Finding
from gpuscale.core.sentences import (
    forms,
    option,
    sentence,
)
from gpuscale.core.units import listed, worker_counts

MAX_ROWS = 250_000
MAX_SERIES = 100
SUPERLINEAR = 1.1
"""An efficiency that the noise of timings does not explain."""
_SAY_HOW = ("status", "scaling", "device", "stand in")
"""Columns of gpuscale's own CSV that say how the others are to be read."""
_HARDWARE = re.compile(r"(gpu|card|accelerator|instance|machine|hardware)( (type|name|model))?")
"""Series that differ only in such a column ran one job, and can be ranked against each other."""
Timings = tuple[list[Measurement], list[Finding]]


def _stated_scaling(rows: Rows, at: int, scalings: list[str]) -> str | None:
    """By a column `scaling`; or, with no size of data, by a label, a title or the file's name."""
    if scalings[at]:
        return scalings[at] if scalings[at] in ("weak", "strong") else None
    line, row = rows.rows[at]
    labels = " ".join(f"{cell} scaling" for cell in row if cell in ("weak", "strong"))
    name = words(Path(rows.table.source).stem.lower()) * ("throughput" not in rows.columns)
    for text in (labels, rows.sections[line], name):
        if found := set(re.findall(r"\bweak(?= ?scaling|$)|strong", text)):
            return "weak" if found == {"weak"} and "size" not in rows.columns else None
    return None


def _no_faster(series: list[Measurement]) -> bool:
    """Whether at least four times the workers gain nothing, on what was read as the same work."""
    least, most = series[0], series[-1]
    gained = most.throughput > least.throughput
    return most.workers >= 4 * least.workers and most.work == 1 and not gained


def _superlinear(series: list[Measurement]) -> Iterator[Finding]:
    base = series[0]
    best = max(series, key=lambda each: each.throughput / each.workers)
    efficiency = best.throughput * base.workers / (base.throughput * best.workers)
    if efficiency > SUPERLINEAR:
        of_series = f" of {base.source}" * (base.source != "worker")
        yield how_read(
            f"The efficiency{of_series} is {efficiency:.0%} at {worker_counts([best.workers])}, "
            f"which is superlinear. The baseline, at {worker_counts([base.workers])}, was probably "
            "slowed by spilling or a cold start, and that makes every efficiency too high.",
            "Measure the baseline again, or leave its row out.",
        )


def _notes(
    rows: Rows, runs: list[Run], found: list[Measurement], split_by: list[str]
) -> Iterator[Finding]:
    message = "Timings alone cannot say why efficiency is lost."
    yield Finding(code=Code.NO_CAUSE, message=message, fix="A sweep can.", severity="note")
    yield from [STAND_IN] * ("true" in rows.other("stand in"))
    if split_by:
        fix = f"Choose one, as with {found[0].flags or '--where COLUMN=VALUE'}."
        yield how_read(f"The rows are split into series by {listed(split_by)}.", fix, "note")
    if any(each.work != 1 for each in found):
        message = (
            "The data grows with the workers (weak scaling), so throughput counts the work done."
        )
        yield how_read(message, sentence("If it does not, give ", option("scaling", "strong"), "."))
    every = [list(series) for _, series in groupby(found, lambda each: each.source)]
    if any(map(_no_faster, every)):
        yield MAYBE_WEAK
    for series in every:
        yield from _superlinear(series)
    if any(OTHER_CURRENCY.search(f"{rows.header('cost')} {c.text}") for c in rows.cells("cost")):
        yield how_read(
            "The table's prices are not in dollars. They are not converted, though shown with $."
        )
    unpriced = sorted({each.workers for each in found if each.cost_per_hour is None})
    if unpriced and any(each.cost_per_hour for each in found):
        counts = worker_counts(unpriced[:20])
        yield how_read(
            sentence(
                f"The table has no cost for {counts}, so only ", option("price"), " can rank that."
            )
        )
    if any(run.paid_by_run for run in runs):
        fix = "If it is of an hour, head the column 'cost per hour'."
        yield how_read("Each cost was taken for that of a whole run.", fix)
    if per_node := per_node_header(rows):
        yield how_read(
            sentence(
                f"The workers are the nodes times {per_node!r}, and ",
                option("price"),
                " is for one of them.",
            )
        )
    if len(runs) > len(found):
        message = "Rows of one worker count are taken for repeats, and give their median."
        yield how_read(message, severity="note")
    yield from rows.findings({*_SAY_HOW, *split_by, per_node or "", deviation_header(rows)[1]})


def _timings(rows: Rows, scaling: str | None, column: dict[str, str], room: int) -> Timings:
    """`column` has the header of these timings, if there are others too. `room` is for series."""
    runs = runs_of(rows)
    members = series_of(rows, runs)
    split_by = [header for header, _ in next(iter(members))]
    if len(members) > room:
        raise InputError(
            f"By {listed(split_by)}, {rows.table.source} has more than the limit of {MAX_SERIES} "
            "series. Choose some with --where COLUMN=VALUE."
        )
    counted = f"{rows.header('workers')} {rows.texts(rows.key)[0]} {per_node_header(rows)}"
    scalings, devices, found = rows.other("scaling"), rows.other("device"), list[Measurement]()
    for label, places in members.items():
        names = [v if v[:1].isalpha() else f"{k} {v or 'empty'}" for k, v in label]
        where = {k: v for k, v in label if k in map(words, rows.table.header)}
        kinds = {devices[at] for at in places}
        of_series = {
            "source": ", ".join([*column.values(), *names]) or "worker",
            "device": kinds.pop() if kinds in ({"cpu"}, {"gpu"}) else "unknown",
            "flags": f"{flags('--column', column)} {flags('--where', where)}".strip(),
            "of_gpus": "gpu" in counted,
            "of_hardware": bool(label) and all(map(_HARDWARE.fullmatch, split_by)),
        }
        stated = scaling or _stated_scaling(rows, places[0], scalings)
        series = measurements_of([runs[at] for at in places], stated)
        found += (each.model_copy(update=of_series) for each in series)
    notes = _notes(rows, runs, found, split_by)
    return found, [each for each in notes if not (column and each.code == Code.IGNORED_COLUMNS)]


def read_timings(
    source: str | Path | pd.DataFrame, reading: Reading, scaling: str | None = None
) -> Timings:
    """Several columns of timings are a series each. Raises InputError, with flags where they help."""
    if scaling not in (None, "strong", "weak"):
        raise InputError(f"scaling is {scaling!r}, but should be strong or weak.")
    table = read_table(source, TIMINGS, reading, MAX_ROWS)
    choices, usual = timing_columns(table)
    kind, room = list(choices[0])[1], MAX_SERIES // len(choices)
    headers = [table.header[columns[kind]] for columns in choices]
    found, findings = list[Measurement](), list[Finding]()
    for columns, header in zip(choices, headers, strict=True):
        column = {kind: header} if choices[1:] else {}
        measured, notes = _timings(Rows(table, columns), scaling, column, room)
        found += measured
        findings += notes
    if not usual:
        message = (
            f"{table.header[choices[0]['workers']]!r} was taken for the worker count, and "
            f"{listed(list(map(repr, headers)))} for the {'time' if kind == 'seconds' else kind}."
        )
        findings.append(
            how_read(
                message,
                sentence(
                    "Choose others with ",
                    forms("--column NAME=HEADER", "columns={NAME: HEADER}"),
                    ".",
                ),
            )
        )
    return found, list({each.message: each for each in findings}.values())
