"""What `history` says, and its charts."""

from collections.abc import Callable, Iterator

from gpuscale.core.causes import LABELS, Kind
from gpuscale.core.units import duration, listed, money, plural
from gpuscale.core.words import MISSING, clipped, number, percent, scaled, where_they_differ
from gpuscale.render.blocks import Block, Heading, Link, Table, Text
from gpuscale.render.charts import Chart
from gpuscale.render.colors import LINES, MUTED, SLOW
from gpuscale.render.diagnosis_view import UNSEEN, warning_blocks
from gpuscale.render.plot import Axis, Plot
from gpuscale.render.remedy_view import changed_lines
from gpuscale.studies.history.results import Change, History, PastRun

LISTED_RUNS, LISTED_CHANGES, NAMED_DIFFERENCES = 15, 5, 6
Address = Callable[[str], str]
"""From a run's name to where a link to it leads."""


def _by(ratio: float) -> str:
    if ratio >= 1.5:
        return f"{ratio:.1f} times as long"
    return f"{abs(ratio - 1):.0%} {'longer' if ratio > 1 else 'less time'}"


def _headline(change: Change, job: str) -> str:
    times = f"{duration(change.after_seconds)} against {duration(change.before_seconds)}"
    by = f"{_by(change.ratio)} ({times})"
    if change.kind == "drift":
        span = f"From {change.earliest} to {change.latest}"
        return f"{span}, {job} came to take {by}, gradually and with no one step."
    if change.kind == "step":
        unsure = (
            f" The noise allows any run from {change.earliest} to {change.latest} as the first."
        )
        return f"Since {change.run}, {job} takes {by}." + unsure * (
            change.earliest != change.latest
        )
    if change.kind == "latest":
        return (
            f"The latest run, {change.run}, took {by}. One run cannot tell a step from a bad night."
        )
    return f"{change.run} alone took {by}."


def _difference(key: str, old: object, new: object) -> str:
    if key == "bytes_read":
        old, new = (scaled(each, "B") if isinstance(each, int) else MISSING for each in (old, new))
    kind, _, name = key.partition(".")
    if kind in ("code", "job"):
        return f"the code of {name}"
    was, now = (MISSING if each is None else str(each) for each in (old, new))
    was, now = where_they_differ(was, now, width=24)
    label = {"bytes_read": "the input", "hardware": f"the machine's {name}"}.get(kind, name or kind)
    return f"{label} ({was} to {now})"


def _what_else(change: Change) -> str:
    named = [_difference(key, *pair) for key, pair in change.differences.items()]
    if more := named[NAMED_DIFFERENCES:]:
        named[NAMED_DIFFERENCES:] = [plural(len(more), "other thing")]
    same = f"The {listed([*change.compared, 'number of tasks'])} were the same."
    unseen = [what for what, names in UNSEEN.items() if not names & set(change.compared)]
    return (
        (f"What else differed: {'; '.join(named)}." if named else same)
        + f" The runs do not record {' or '.join(unseen)}." * bool(unseen)
        + " Strings and secrets could not be compared across machines."
        * (not change.strings_compared)
        + " Other processes were using the machine in the slower run." * change.busy
    )


def _change_blocks(change: Change, job: str, style: str) -> Iterator[Block]:
    yield Text(_headline(change, job), style)
    moved = "the tasks' own work" if change.moved == Kind.USEFUL else LABELS.get(change.moved or "")
    if change.line_seconds:
        inside = f", in '{change.function}'," * bool(change.function)
        more = (
            f"{duration(abs(change.line_seconds))} {'more' if change.line_seconds > 0 else 'less'}"
        )
        where = f"{change.file}:{change.line}{inside}"
        yield Text(f"{where} takes {more}. The largest change is in {moved}.")
        yield from (Text(code, "code") for code in [change.code] if code)
    elif moved:
        yield Text(f"No one line has much of that. The largest change is in {moved}.")
    yield Text(_what_else(change))


def _opening(result: History) -> Iterator[Block]:
    job, last = f"'{result.workload}'", result.runs[-1]
    timed = sum(bool(each.seconds) for each in result.runs)
    if last.status != "ok":
        what = "failed" if last.status == "failed" else "did not finish"
        yield Text(f"The latest run, {last.name}, {what}.", "lead")
        yield from (Text(reason) for reason in [last.reason] if reason)
    if result.noise is None:
        too_few = f"{job} has {plural(timed, 'timed run')}, too few to tell a change from noise."
        yield Text(too_few, "lead")
        return
    news = [each for each in result.outliers if each.kind == "latest"] + [*result.changes[::-1]]
    for change in news[:LISTED_CHANGES]:
        yield from _change_blocks(change, job, "lead")
    if not result.changes:
        least = f"{result.least_change - 1:.0%} or more"
        none = f"{'Apart from that, no' if news else 'No'} lasting change of {least}"
        yield Text(f"{none} stands out in {timed:,} runs of {job}.", "lead")
    past = [each for each in result.outliers if each.kind == "outlier"]
    if named := [f"{each.run} ({_by(each.ratio)})" for each in past[-LISTED_CHANGES:]]:
        earlier = [plural(len(past) - len(named), "earlier run")] * (len(past) > len(named))
        yield Text(f"These stood out, but did not last: {listed([*earlier, *named])}.")
    yield Text(f"One run's time varies by about {result.noise:.0%}.{_growth(result)}")


def _growth(result: History) -> str:
    if not (result.growth and result.sized_by):
        return ""
    sizes = [getattr(each.counts, result.sized_by) for each in result.runs if each.counts]
    unit = "B" if result.sized_by == "bytes_read" else "tasks"
    return (
        f" The time follows the size of the input, {scaled(sizes[0], unit)} at first and "
        f"{scaled(sizes[-1], unit)} now, and that is allowed for."
    )


def _runs_table(result: History, address: Address | None) -> Table:
    kinds = {each.run: each for each in (*result.outliers, *result.changes)}
    shown = result.runs if address else result.runs[-LISTED_RUNS:]
    rows = [
        {
            "run": Link(each.name, address(each.name)) if address else each.name,
            "created, UTC": each.created[:16].replace("T", " "),
            "time s": number(each.seconds),
            "workers": each.workers or MISSING,
            "cost": money(each.cost),
            "GPU share": percent(each.gpu_share),
            "tasks": f"{each.counts.tasks:,}" if each.counts else MISSING,
            "input": scaled(counts.get("bytes_read") or None, "B"),
            "peak memory": scaled(counts.get("peak_memory"), "B"),
            "commit": (each.commit or MISSING)[:7],
            "note": each.status if each.status != "ok" else change.kind if change else MISSING,
        }
        for each in shown
        for change, counts in [(kinds.get(each.name), dict(each.counts or ()))]
    ]
    columns = [name for name in rows[0] if any(row[name] != MISSING for row in rows)]
    which = f"the latest {len(shown)} of " * (len(shown) < len(result.runs))
    caption = f"Measured on {_kinds(result)}: {which}{plural(len(result.runs), 'run')}"
    return Table(caption, columns, [[row[name] for name in columns] for row in rows])


def _kinds(result: History) -> str:
    return listed(list(dict.fromkeys(each.workers_kind for each in result.runs)))


def history_blocks(result: History, address: Address | None = None) -> Iterator[Block]:
    """With `address`, they are for a page: every run is listed and linked, and every change."""
    yield from _opening(result)
    yield from warning_blocks(result)
    yield _runs_table(result, address)
    for change in result.changes[::-1] if address else ():
        yield Heading(f"The {change.kind} at {change.run}")
        yield from _change_blocks(change, f"'{result.workload}'", "plain")
        yield from changed_lines(change.lines, f"{_kinds(result)}, in a typical run of each side")
        pairs = change.differences.items()
        if rows := [(key, *where_they_differ(str(old), str(new))) for key, (old, new) in pairs]:
            yield Table("What differs", ("setting", "before", "after"), rows)


def _chart(
    result: History, address: Address, title: str, unit: str, of: Callable[[PastRun], float | None]
) -> Iterator[Chart]:
    known = [(n, each, value) for n, each in enumerate(result.runs) if (value := of(each))]
    if not known:
        return
    plot, changed = Plot(Axis("run"), Axis(unit)), {each.run for each in result.changes}
    every = -(-len(result.runs) // 4)
    plot.x.ticks = {n: clipped(r.name, 12) for n, r in enumerate(result.runs) if n % every == 0}
    plot.line([n for n, _, _ in known], [value for _, _, value in known], MUTED)
    if title == "Time" and result.noise is not None:
        usual = [each.usual_seconds for _, each, _ in known]
        plot.line([n for n, _, _ in known], usual, LINES[1], "usual time", "dashed")
    looks = {False: (LINES[0], "circle", ""), True: (SLOW, "triangle", "first after a change")}
    for marked, look in looks.items():
        own = [each for each in known if (each[1].name in changed) == marked]
        if own:
            points = [(n, value, f"{each.name}: {value:.3g} {unit}") for n, each, value in own]
            plot.marks(points, *look, [address(each.name) for _, each, _ in own])
    yield Chart(title, f"Measured on {_kinds(result)}. Each mark leads to its run.", plot.html())


def history_charts(result: History, address: Address) -> Iterator[Chart]:
    def spent(run: PastRun) -> float | None:
        return run.cost or (run.seconds or 0) * (run.workers or 0) / 60

    def peak(run: PastRun) -> float | None:
        return (run.counts.peak_memory or 0) / 1e9 if run.counts else None

    yield from _chart(result, address, "Time", "seconds", lambda run: run.seconds)
    yield from _chart(
        result, address, "Cost", "dollars" if result.price else "worker-minutes", spent
    )
    yield from _chart(
        result, address, "GPU share", "% of the time in kernels", lambda r: 100 * (r.gpu_share or 0)
    )
    yield from _chart(result, address, "Peak memory", "GB on the fullest worker", peak)
