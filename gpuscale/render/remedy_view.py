"""Remedies, and what came of them."""

from collections.abc import Iterator, Sequence

from gpuscale.core.codes import Code
from gpuscale.core.sentences import (
    forms,
    paragraph,
    sentence,
)
from gpuscale.core.units import listed, plural
from gpuscale.core.verdicts import Verdict
from gpuscale.core.words import MISSING, number
from gpuscale.remedies.results import Advice
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.report.results import ComparedLine, ComparedPoint, Explanation, Point, Tuning

MOST_LINES = 8
NO_REMEDY = "No known remedy applies, or would save enough time."
TUNE = sentence(forms("`gpuscale tune`", "`gpuscale.tune(run)`"), " can try it.")


def what_follows(remedy: Advice) -> str:
    """Its text after the line and the evidence: the change, its saving, and what it does to the answer."""
    return remedy.text.partition(remedy.evidence)[2].strip()


def with_tune(remedy: Advice, can_tune: bool) -> str:
    return paragraph([remedy.text, TUNE if remedy.setting and can_tune else ""])


def remedy_blocks(result: Point | Explanation, can_tune: bool = False) -> Iterator[Text]:
    for place, remedy in enumerate(result.remedies):
        yield Text(
            paragraph(["Also:" if place else "Next:", with_tune(remedy, can_tune)]), "remedy"
        )
    unasked = any(
        finding.code in (Code.SIZE_CHANGED, Code.REHEARSAL) for finding in result.findings
    )
    if not (result.remedies or unasked) and result.verdict not in (
        None,
        Verdict.NONE,
        Verdict.UNKNOWN,
    ):
        yield Text(NO_REMEDY)


def change_blocks(point: ComparedPoint, where: str) -> Iterator[Block]:
    if point.promises:
        yield Table(
            f"Savings estimated from the first run, and measured in the second, on {where}",
            ("remedy", "line", "estimated s", "range", "saved s", "result"),
            [
                (
                    each.remedy.code,
                    f"{each.remedy.file}:{each.remedy.line}" if each.remedy.file else MISSING,
                    number(each.remedy.gain_seconds),
                    f"{number(each.remedy.low)}-{number(each.remedy.high)}",
                    number(each.won_seconds),
                    each.result,
                )
                for each in point.promises
            ],
        )
    yield from changed_lines(point.lines, where)


def changed_lines(lines: Sequence[ComparedLine], where: str) -> Iterator[Table]:
    largest = sorted(lines, key=lambda each: -abs(each.before_seconds - each.after_seconds))
    rows = [
        (
            f"{each.file}:{each.line or 'new'}",
            each.line_after or MISSING,
            number(each.before_seconds),
            number(each.after_seconds),
            (each.after_seconds > each.before_seconds and each.code_after) or each.code or MISSING,
        )
        for each in lines
        if each in largest[:MOST_LINES]
    ]
    if rows:
        caption = f"Measured on {where}: the lines whose seconds changed"
        yield Table(caption, ("line", "line now", "before s", "after s", "code"), rows)


def step_blocks(result: Tuning) -> Iterator[Block]:
    if not result.steps:
        return
    yield Table(
        f"Each change on top of those kept before it: {result.series.title}",
        ("change", "estimated saving s", "measured saving s", "result", "kept"),
        [
            (
                f"{step.setting}={step.value}",
                number(step.promised_seconds),
                number(step.measured_seconds),
                step.result,
                "yes" if step.kept else "no",
            )
            for step in result.steps
        ],
    )
    if result.untried:
        yield Text(f"The budget did not last for {listed(list(result.untried))}.", "warning")
    kept = listed([f"{setting}={value}" for setting, value in result.settings.items()])
    use = f"Use {kept}" if kept else "Keep the settings as they were"
    yield Text(
        f"{use} on {plural(result.workers, 'worker')}. The config is {result.config_file}.", "lead"
    )
