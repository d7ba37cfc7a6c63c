"""What `layout` says, and its charts."""

from collections.abc import Iterator

from gpuscale.core.causes import CAUSES, LABELS
from gpuscale.core.sentences import (
    forms,
    sentence,
)
from gpuscale.core.units import listed
from gpuscale.core.words import number, scaled
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.render.charts import Bar, Chart, bars_html, by_class, classes_in
from gpuscale.render.diagnosis_view import warning_blocks
from gpuscale.studies.layout.results import LayoutResult, LayoutStudy


def _why_slower(result: LayoutResult) -> str:
    kind = max(result.behind, key=result.behind.__getitem__)
    return (
        f"{result.name} ({result.page_cache}) is {sum(result.behind.values()):.2f} s behind, "
        f"{result.behind[kind]:.2f} s of it in the class {LABELS[kind]}; the largest single cause "
        f"is {CAUSES[str(result.cause)].phrase}."
    )


def _lead(study: LayoutStudy) -> str:
    slower = {result.name for result in study.results if result.measurably_slower}
    unsure = {result.name for result in study.results if result.inconclusive}
    rivals = [name for name in study.layouts if name not in slower and name != study.winner]
    # The winner over all caches may be behind in one, and then it is the one that was compared.
    doubted = [name for name in rivals if unsure & {name, study.winner}]
    tied = [name for name in rivals if name not in doubted]
    lead = f"The fastest layout for {study.workload} {'in these trials was' if doubted else 'is'} "
    lead += study.winner + (
        f", with no measurable difference from {listed(tied)}." if tied else "."
    )
    if doubted:
        lead += f" The trials are too few or too noisy to say whether it beats {listed(doubted)}."
    return lead


def layout_blocks(study: LayoutStudy) -> Iterator[Block]:
    yield Text(_lead(study), "lead")
    yield from (Text(_why_slower(result)) for result in study.results if result.measurably_slower)
    yield Table(
        f"Measured on {study.counted(study.workers)}; ranks in brackets. "
        "I/O loss is lost scaling, so it is zero in a study of one worker count",
        (
            "layout",
            "cache",
            "files",
            "size",
            "seconds",
            "first task s",
            "steady rows/s",
            "I/O loss s",
        ),
        [
            (
                r.name,
                r.page_cache,
                r.files,
                scaled(r.bytes, "B"),
                f"{r.seconds:.2f} ({r.ranks['seconds']})",
                f"{r.first_task_seconds:.2f} ({r.ranks['first_task_seconds']})",
                f"{scaled(r.steady_rows_per_second)} ({r.ranks['steady_rows_per_second']})",
                f"{number(r.io_lost_seconds)} ({r.ranks['io_lost_seconds']})",
            )
            for r in study.results
        ],
    )
    yield from warning_blocks(study)
    if study.rewritten:
        yield Text(f"The same rows, checked, are in that layout at {study.rewritten}.")
    else:
        settings = study.layouts[study.winner].model_dump(exclude_none=True)
        flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in settings.items())
        how = forms(
            f"gpuscale snapshot rewrite DATA --out NEW {flags}",
            'call layout again with rewrite="NEW".',
        )
        yield Text(sentence("To store data that way: ", how))


def layout_charts(study: LayoutStudy) -> Iterator[Chart]:
    for cache in dict.fromkeys(result.page_cache for result in study.results):
        results = [each for each in study.results if each.page_cache == cache]
        bars = [
            Bar(each.name, by_class(each.behind), f"{number(sum(each.behind.values()))} s behind")
            for each in results
        ]
        yield Chart(
            f"Seconds behind the fastest layout, {cache} cache",
            f"Measured on {study.workers_kind}. The fastest is on top, with no bar.",
            bars_html(bars, at_least=results[0].seconds),
            classes_in(bars),
        )
