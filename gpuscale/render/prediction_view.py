"""What `predict` says."""

from collections.abc import Iterator

from gpuscale.core.units import listed, plural
from gpuscale.core.words import MISSING, clipped, number, scaled
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.render.diagnosis_view import warning_blocks
from gpuscale.render.memory_view import MEMORY, size
from gpuscale.report.prediction_results import (
    DataGrowth,
    PredictedPoint,
    PredictedSeries,
    Prediction,
)

MOST_LINES = 6
FITS = {True: "yes", False: "no", None: "unsure"}
_SIZED_BY = {
    "given": "as you gave them",
    "read": "by the bytes that their tasks read",
    "made": "by the bytes that their first tasks made",
    "allocated": "by the bytes that their first tasks allocated",
    "partitions": "by their number of partitions",
}
_PARTITIONS = {
    "more": "more partitions of the same size",
    "larger": "the same number of partitions, each larger",
}


def _knee(series: PredictedSeries) -> str:
    if not series.trusted:
        return "No knee, where more workers stop paying, is named for an untrusted prediction."
    if series.knee is None:
        return "There is no knee: more workers keep paying, up to 1,024."
    return f"The knee is at {plural(series.knee, 'worker')}: doubling them gains under 25%."


def _changes(result: Prediction) -> list[str]:
    changes = [f"{result.data_scale or 1:g} times the data"] * (result.data_scale not in (None, 1))
    changes += [f"without {listed(list(result.without))}"] * bool(result.without)
    if result.link_bytes_per_second:
        changes.append(f"links of {scaled(result.link_bytes_per_second, 'B/s')}")
    changes += [plural(result.cores or 0, "core")] * bool(result.cores)
    return changes + [f"kernels {result.faster or 1:g} times as fast"] * bool(result.faster)


def _predicted(series: PredictedSeries, changes: list[str]) -> str:
    """The headline is about the largest worker count asked for."""
    title = ", ".join([series.title, *changes])
    if not series.points:
        return f"{title}: nothing can be predicted."
    last, known = series.points[-1], [p for p in series.points if p.measured_seconds][-1:]
    on = plural(last.workers, "worker")
    if last.measured_seconds and not changes:
        return f"{title}: {last.measured_seconds:.2f} s on {on}, as measured."
    if last.fits is False:
        return f"{title}: predicted to run out of memory on {on}."
    against = "".join(
        f", against {p.measured_seconds:.2f} s measured on {p.workers}" for p in known
    )
    return (
        f"{title}: predicted to take {last.seconds:.2f} s ({last.low:.2f} to {last.high:.2f}) on "
        f"{on}{against}.{' This prediction is not trusted.' * (not series.trusted)}"
    )


def _will_it_fit(series: PredictedSeries) -> Iterator[Text]:
    """Of the largest worker count asked for; and the fewest on which it fits."""
    if not (last := series.points[-1]).memory:
        yield from [
            Text("This run did not record memory, so whether it fits is not known.")
        ] * bool(series.data)
        return
    own, on = last.memory[0], plural(last.workers, "worker")
    limit = f" of {size(own.limit_bytes)}" * bool(own.limit_bytes)
    text = f"On {on}, the fullest is predicted to need {size(own.peak_bytes)}{limit} of {MEMORY[own.where]}"
    text += f", and to spill {size(own.spilled_bytes)}" * bool(
        own.spilled_bytes and own.fits is not False
    )
    larger = own.least_bytes_if_larger or 0
    if own.fits is False:
        text += (
            f". Of what cannot be spilled, most is at {own.file}:{own.line}." if own.file else "."
        )
    elif own.fits:
        text += ", so it fits."
    elif larger > own.peak_bytes:
        text += (
            f". If its partitions get larger instead, it needs {size(larger)}, so it may not fit."
        )
    else:
        text += ". That is too close to the limit to say that it fits." if own.limit_bytes else "."
    fitting = [point.workers for point in series.points if point.fits]
    if fitting and any(p.fits is False and p.workers < fitting[0] for p in series.points):
        text += f" Of these worker counts, the fewest on which it fits are {fitting[0]}."
    yield Text(text)


def _basis(data: DataGrowth) -> Text:
    grows = f"More data is taken to come as {_PARTITIONS[data.partitions]}"
    if not data.sized_by:
        grows += ", which one run cannot show" if data.assumed else ", as the source has it"
        return Text(f"{grows}. Scans and shuffles grow with it, and small aggregates do not.")
    sizes = listed([f"{each:.3g}" for each in data.sizes])
    return Text(
        f"The runs' data is in the ratio {sizes}, {_SIZED_BY[data.sized_by]}. {grows}, as it did in them."
    )


def _faster_lines(series: PredictedSeries) -> Iterator[Text]:
    for line in [each for each in series.growth if each.faster_than_the_data][:2]:
        at = f"{line.file}:{line.line}" if line.file else "An operation with no line"
        what, power = max(
            ("time", line.power), ("memory", line.memory_power or 0), key=lambda p: p[1]
        )
        yield Text(
            f"{at} grows faster than the data: twice the data takes {2**power:.1f} times the {what}."
        )
        yield from [Text(clipped(line.code or "", 96), "code")] * bool(line.code)


def _growth_table(series: PredictedSeries) -> Iterator[Table]:
    rows = [
        (
            f"{each.file}:{each.line}" if each.file else "(no line)",
            number(each.seconds),
            number(2**each.power, ".1f"),
            number(None if each.memory_power is None else 2**each.memory_power, ".1f"),
            clipped(each.code or MISSING, 56),
        )
        for each in series.growth[:MOST_LINES]
    ]
    if rows:
        caption = f"Fitted to runs on {series.workers_kind}: by what factor each line grows on twice the data"
        yield Table(caption, ("line", "measured s", "time", "memory", "code"), rows)


def _memory_cells(point: PredictedPoint) -> tuple[str, ...]:
    return (size(point.peak_bytes), FITS[point.fits]) if point.memory else ()


def _prediction_table(series: PredictedSeries, changes: list[str]) -> Table:
    """A worker count that was measured as it is needs no prediction."""
    rows = [
        (
            p.workers,
            *(
                (number(p.seconds), f"{p.low:.2f}-{p.high:.2f}")
                if changes or not p.measured_seconds
                else (MISSING, MISSING)
            ),
            *_memory_cells(p),
            number(p.measured_seconds),
            number(
                p.measured_seconds and p.measured_seconds * (1 + series.replay_error[p.workers])
            ),
        )
        for p in series.points
    ]
    measured = "measured s" + ", unchanged" * bool(changes)
    what = f"{series.workers_kind}: {series.workload} over {series.transport}"
    caption = ", ".join([f"Predicted, not measured, for {what}", *changes])
    memory = ("peak memory", "fits") if series.points[0].memory else ()
    caption += "; where it does not fit, the time is with enough memory" * any(
        p.fits is False for p in series.points
    )
    return Table(
        caption, ("workers", "predicted s", "range", *memory, measured, "its replay s"), rows
    )


def prediction_blocks(result: Prediction) -> Iterator[Block]:
    changes = _changes(result)
    for series in result.series:
        yield Text(_predicted(series, changes), "lead")
        if series.points:
            yield from (*_will_it_fit(series), *_faster_lines(series))
            yield from [_basis(series.data)] if series.data else ()
        yield from warning_blocks(series)
        if series.points and (len(series.replay_error) > 1 or not series.data):
            yield Text(_knee(series))
        yield from [Text(series.next_run)] if series.next_run else ()
    if result.faster:
        yield Text(
            f"This is a what-if. The tasks' own computing is taken to be {result.faster:g} times as "
            "fast. Reading, transfers, set-up, the client and Dask's own work stay as measured, "
            "and no copy to or from a GPU is added.",
            "warning",
        )
    for series in (each for each in result.series if each.points):
        yield from (_prediction_table(series, changes), *_growth_table(series))
        errors = listed([f"{e:+.0%} at {workers}" for workers, e in series.replay_error.items()])
        yield Text(
            f"The replay's error on the measured worker counts: {errors}. The replay simulates the recorded "
            "tasks on other workers, and the predictions are corrected for that error."
        )
        yield Text(f"Limits seen: {'; '.join(series.limits)}.")
        if widened := list(dict.fromkeys(why for p in series.points for why in p.widened)):
            yield Text(f"Beyond what was measured the range is wider, because {listed(widened)}.")
    yield from warning_blocks(result)
