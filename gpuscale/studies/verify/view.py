"""What `verify` says, and its charts."""

from collections.abc import Iterator

from gpuscale.core.sentences import option, sentence
from gpuscale.core.units import plural
from gpuscale.core.words import number
from gpuscale.render.blocks import Block, Text
from gpuscale.render.charts import Bar, Chart, bars_html, by_class, classes_in, plain_bar
from gpuscale.render.diagnosis_view import warning_blocks
from gpuscale.render.remedy_view import changed_lines
from gpuscale.studies.verify.comment import gate_table, outcome_sentence
from gpuscale.studies.verify.results import Verification

COMMENTED_LINES = 3
_RESULTS = {
    "faster": "is faster than",
    "slower": "is slower than",
    "same": "takes about as long as",
    "inconclusive": "was not shown to be faster or slower than",
}


def measured_on(result: Verification) -> str:
    counts = {side.workers for side in (result.before, result.after)}
    if len(counts) == 1 and (count := counts.pop()):
        return result.counted(count)
    return (
        "this machine, with no Dask cluster" if result.device == "unknown" else result.workers_kind
    )


def time_sentences(result: Verification) -> str:
    interval = f"{result.confidence:.0%}: {number(result.low)} to {number(result.high)}"
    old, new = len(result.before.seconds), len(result.after.seconds)
    uneven = f"{plural(old, 'trial')} of the old form and {new} of the new"
    turns = f"{plural(new, 'trial')} of each" if old == new else uneven
    walls = (f"{side.wall_seconds:.1f} s" for side in (result.before, result.after))
    whole = "With imports and the cluster's start, it is {} and {}.".format(*walls)
    return (
        f"Measured on {measured_on(result)}, in {turns}, in turn: {result.seconds_before:.2f} s "
        f"before and {result.seconds_after:.2f} s after, a ratio of {result.ratio:.2f} "
        f"({interval if result.low else 'too few or too noisy for an interval'}). "
        f"{whole if result.clock == 'job' else 'These times include imports and the start of any cluster.'}"
    )


def evidence_blocks(result: Verification) -> Iterator[Block]:
    for when, side in (("Before", result.before), ("After", result.after)):
        if side.account:
            yield Text(f"{when}: {' '.join(side.evidence[:2]) or 'No known remedy applies.'}")
    yield from changed_lines(result.lines, f"{measured_on(result)}, in each form's fastest trial")


def verification_blocks(result: Verification) -> Iterator[Block]:
    old, new = result.before.title, result.after.title
    answer = {True: "with the same answer", None: "and its answer was not compared"}
    yield Text(outcome_sentence(result), "lead")
    if result.same_answer is not False:
        yield Text(f"{new} {_RESULTS[result.result]} {old}, {answer[result.same_answer]}.")
    yield Text(result.answer)
    if result.first_difference:
        yield Text(f"The first difference is in {result.first_difference}.")
    yield Text(time_sentences(result))
    if result.outcome == "inconclusive" and result.gated[0].outcome == "inconclusive":
        counts = option("fail_over", "counts=10%")
        yield Text(sentence("Where times are noisy, limit only the counts, with ", counts, "."))
    yield from gate_table(result, measured_on(result))
    yield from changed_lines(result.lines, f"{measured_on(result)}, in each form's fastest trial")
    yield from warning_blocks(result)


def comment_blocks(result: Verification) -> Iterator[Block]:
    """For a pull request, whose readers may not be meant to see the job's data."""
    slower = sorted(result.lines, key=lambda each: each.before_seconds - each.after_seconds)
    lines = tuple(slower[:COMMENTED_LINES]) * (result.outcome != "pass")
    return verification_blocks(result.model_copy(update={"first_difference": None, "lines": lines}))


def verification_charts(result: Verification) -> Iterator[Chart]:
    sides = (("before", result.before), ("after", result.after))
    times = [
        plain_bar(f"{when}, trial {turn}", seconds, f"{seconds:.2f} s", when == "after")
        for when, side in sides
        for turn, seconds in enumerate(side.seconds, 1)
    ]
    measured = f"Measured on {measured_on(result)}"
    yield Chart("Each trial", f"{measured}. Shorter is better.", bars_html(times))
    bars = [
        Bar(when, by_class(side.account), f"{sum(filter(None, side.account.values())):.2f} s")
        for when, side in sides
        if side.account
    ]
    if bars:
        caption = f"{measured}, in each form's fastest trial."
        yield Chart("Where the time went", caption, bars_html(bars), classes_in(bars))
