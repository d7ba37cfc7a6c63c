"""The lines and steps of the user's code that lost the time."""

from collections.abc import Iterator, Sequence

from gpuscale.core.causes import LABELS
from gpuscale.core.units import listed, plural
from gpuscale.core.words import MISSING, VISIBLE, clipped, number
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.report.results import Explanation, Line, Point, Series, Step

TOP_LINES = 5
MOST_STEPS = 12
CODE_CHARACTERS = 64
LINE_COLUMNS = ("line", "time", "GPU", "lost", "largest loss", "code")
NO_LINE = "(no line)"
AGAINST_IDEAL, NOT_USEFUL = "lost against ideal", "not spent on useful work"
_LEFT_OUT = {
    "imports": "imports",
    "cluster": "starting and closing the cluster",
    "recording": "gpuscale's own set-up",
}


def where(line: Line) -> str:
    return f"{line.file}:{line.line}" if line.file else NO_LINE


def _code(line: Line, most: int = CODE_CHARACTERS) -> str:
    return clipped(line.code or MISSING, most)


def lost_to(line: Line) -> str:
    """The class that it lost most to."""
    if line.lost_seconds < VISIBLE:
        return MISSING
    return LABELS[max(line.loss, key=line.loss.__getitem__)]


def _row(line: Line) -> tuple[str, ...]:
    seconds = number(line.seconds), number(line.gpu_seconds), number(line.lost_seconds)
    return where(line), *seconds, lost_to(line), _code(line)


def _of_lines(caption: str, rows: list[tuple[str, ...]], lines: Sequence[Line]) -> Table:
    if all(line.gpu_seconds is None for line in lines):
        return _without(Table(caption, LINE_COLUMNS, rows), "GPU")
    return Table(f"{caption}; GPU is the time of a line's kernels", LINE_COLUMNS, rows)


def _lines_table(lines: Sequence[Line], measured: str, lost: str | None) -> Table:
    """The rows add up to the run, and so the time with no line is always shown, if there is any."""
    notable = [line for line in lines if max(line.seconds, line.lost_seconds) >= VISIBLE]
    top = notable[:TOP_LINES] + [line for line in notable[TOP_LINES:] if not line.file]
    rows = list(map(_row, top))
    if rest := [line for line in lines if line not in top]:
        names = ("seconds", "gpu_seconds", "lost_seconds")
        sums = (sum(getattr(line, name) or 0 for line in rest) for name in names)
        rows.append((plural(len(rest), "other"), *map(number, sums), MISSING, MISSING))
    caption = f"{measured}: seconds by line" + f", and those {lost}" * bool(lost)
    return _of_lines(caption, rows, lines)


def _steps_table(steps: Sequence[Step], measured: str) -> Table:
    longest = sorted(steps, key=lambda step: -step.seconds)[:MOST_STEPS]
    rows = [
        (
            step.name + f" ({step.count} times)" * (step.count > 1),
            where(step) if step.file else MISSING,
            number(step.seconds),
            number(step.lost_seconds),
            step.verdict,
            _code(step, CODE_CHARACTERS - 16),
        )
        for step in steps
        if step in longest and max(step.seconds, abs(step.lost_seconds)) >= VISIBLE
    ]
    which = f"the {MOST_STEPS} longest of {len(steps)} steps" if steps[MOST_STEPS:] else "the steps"
    columns = ("step", "line", "time", "lost", "verdict", "code")
    return Table(f"{measured}: {which}, in order", columns, rows)


def _without(table: Table, *names: str) -> Table:
    kept = [index for index, name in enumerate(table.columns) if name not in names]
    columns, *rows = ([row[index] for index in kept] for row in (table.columns, *table.rows))
    return Table(table.caption, list(map(str, columns)), rows)


def _tables(result: Point | Explanation, measured: str, lost: str | None) -> Iterator[Table]:
    """`lost` says what the loss is. With a sweep of one worker count, nothing is known of it."""
    unknown = () if lost else ("lost", "largest loss", "verdict")
    if len(result.steps) > 1:
        yield _without(_steps_table(result.steps, measured), *unknown)
    if result.lines:
        yield _without(_lines_table(result.lines, measured, lost), *unknown)


def _left_out(point: Point) -> Iterator[Text]:
    parts = [
        f"{seconds:.2f} s for {_LEFT_OUT.get(name, name)}"
        for name, seconds in point.left_out.items()
        if seconds >= 10 * VISIBLE
    ]
    if parts:
        yield Text(f"Not counted: {listed(parts)}.")


def _lost_as(series: Series) -> str | None:
    return (
        AGAINST_IDEAL if series.scaled else NOT_USEFUL if series.once or series.rehearsal else None
    )


def of_a_series(series: Series) -> Iterator[Block]:
    """At its largest worker count."""
    last = series.measured[-1]
    lost = _lost_as(series)
    yield from _left_out(last)
    yield from _tables(last, f"Measured on {series.counted(last.workers)}", lost)


def worst_lines(series: Series, most: int) -> Iterator[Table]:
    """At its largest worker count: those that lost a twentieth of what the worst did, or else the longest."""
    last = series.measured[-1]
    lost = _lost_as(series)
    least = max(VISIBLE, *(line.lost_seconds / 20 for line in last.lines)) if last.lines else 0
    lines = [line for line in last.lines if line.lost_seconds >= least]
    lines = lines or sorted(last.lines, key=lambda line: -line.seconds)
    launching = sorted(last.lines, key=lambda line: -(line.gpu_seconds or 0))[:1]
    launching = [each for each in launching if each.gpu_seconds and each not in lines[:most]]
    if rows := list(map(_row, lines[:most] + launching)):
        which = "lost most" if lost else "took longest"
        which += ", and the one with most GPU time" * bool(launching)
        caption = f"Measured on {series.counted(last.workers)}: the lines that {which}, in seconds"
        yield _without(_of_lines(caption, rows, lines), *(() if lost else ("lost", "largest loss")))


def of_one_run(result: Explanation) -> Iterator[Block]:
    yield from _tables(result, f"Measured on {result.counted(result.workers)}", NOT_USEFUL)


def of_partial_trials(series: Series) -> Iterator[Block]:
    for point in (each for each in series.points if each.partial):
        yield Text(
            f"Partial: at {plural(point.workers, 'worker')} the job did not finish, and this is only "
            f"its first {point.partial_seconds:.2f} s. {' '.join(point.evidence)}",
            "warning",
        )
        measured = f"Partial, measured on {series.counted(point.workers)}"
        yield from _tables(point, measured, NOT_USEFUL)
